package notify

import (
	"fmt"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

// lateNotifications returns one notification for each day on which some node will miss its deadline. So a
// fleet that is late is announced once, and one node that has long been late does not hide the next.
func lateNotifications(status protocol.Status) map[string]Notification {
	zone := status.Zone()
	byDay := map[string][]protocol.NodeStatus{}
	for _, node := range status.Nodes {
		if node.Late {
			day := node.Deadline.In(zone).Format(time.DateOnly)
			byDay[day] = append(byDay[day], node)
		}
	}
	found := map[string]Notification{}
	for day, nodes := range byDay {
		first, notification := nodes[0], Notification{Kind: protocol.NotifyLate}
		for _, node := range nodes {
			notification.addNode(node.Name)
		}
		notification.Text = fmt.Sprintf("The forecast shows %s missing patchWithin, such as %s (%s), whose deadline is %s; see `kubectl rota plan`. %s",
			phrase.Count(len(nodes), "node"), first.Name, first.Reason, phrase.Time(first.Deadline, zone), status.Summary)
		found["late "+day] = notification
	}
	return found
}
