package notify

import (
	"fmt"

	"github.com/rota/rota/internal/protocol"
)

// notUpdatingNotifications returns one notification for each of UpdatesFailing and NoUpdateSource,
// however many nodes share it. Its key changes once half of the fleet is affected, so it is then
// announced again. Otherwise one node that has long been failing would hide an outage of the update
// server.
func notUpdatingNotifications(status protocol.Status) map[string]Notification {
	notifications, counts := map[protocol.Reason]Notification{}, map[protocol.Reason]int{}
	for _, node := range status.Nodes {
		condition, ok := node.NotUpdating()
		if !ok {
			continue
		}
		notification, known := notifications[condition.Reason]
		if !known {
			notification = Notification{Kind: protocol.NotifyNotUpdating, Reason: condition.Reason, Text: node.Name + ": " + condition.Message}
		}
		notification.addNode(node.Name)
		notifications[condition.Reason] = notification
		counts[condition.Reason]++
	}
	found := map[string]Notification{}
	for reason, notification := range notifications {
		key := string(reason)
		if 2*counts[reason] >= len(status.Nodes) {
			key += " on half of the fleet"
		}
		notification.Text = fmt.Sprintf("Updates may not be reaching %d of %d nodes. %s", counts[reason], len(status.Nodes), notification.Text)
		found[key] = notification
	}
	return found
}
