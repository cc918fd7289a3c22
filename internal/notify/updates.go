package notify

import (
	"fmt"

	"github.com/rota/rota/internal/protocol"
)

// notUpdating gives one notice for each of UpdatesFailing and NoUpdateSource,
// however many nodes share it. It gives another once that is half of the fleet,
// so that one node that has long been failing does not hide an outage of the update server.
func notUpdating(status protocol.Status) map[string]Notification {
	notices, counts := map[protocol.Reason]Notification{}, map[protocol.Reason]int{}
	for _, node := range status.Nodes {
		obstacle, ok := node.NotUpdating()
		if !ok {
			continue
		}
		notice, known := notices[obstacle.Reason]
		if !known {
			notice = Notification{Kind: NotUpdating, Reason: obstacle.Reason, Text: node.Name + ": " + obstacle.Message}
		}
		if len(notice.Nodes) < maxNodes {
			notice.Nodes = append(notice.Nodes, node.Name)
		}
		notices[obstacle.Reason] = notice
		counts[obstacle.Reason]++
	}
	found := map[string]Notification{}
	for reason, notice := range notices {
		key := string(reason)
		if 2*counts[reason] >= len(status.Nodes) {
			key += " on half of the fleet"
		}
		notice.Text = fmt.Sprintf("Updates may not be reaching %d of %d nodes. %s", counts[reason], len(status.Nodes), notice.Text)
		found[key] = notice
	}
	return found
}
