// Package notify tells people when a roll starts, ends or needs them. Due
// decides what to say, with no I/O and no clock, and a Dispatcher delivers it.
package notify

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// Notification is one message, and the body of a webhook.
type Notification struct {
	Kind protocol.NotificationKind `json:"kind"`
	// Cluster is the policy's clusterName.
	Cluster string          `json:"cluster,omitempty"`
	Time    time.Time       `json:"time"`
	Reason  protocol.Reason `json:"reason,omitempty"`
	Nodes   []string        `json:"nodes,omitempty"`
	// Text has the JSON name that most chat services' incoming webhooks expect.
	Text string `json:"text"`

	test string
}

const (
	// announceDelay is how long a halt must last before it is announced, if its reason often clears
	// by itself, as a silent agent does.
	announceDelay = 30 * time.Second
	maxNodes      = 20
)

// addNode names a node in the notification, unless that already names as many as it may.
func (n *Notification) addNode(name string) {
	if len(n.Nodes) < maxNodes {
		n.Nodes = append(n.Nodes, name)
	}
}

// Memory is what Due carries from one call to the next. Only Notified is stored.
type Memory struct {
	protocol.Notified
	firstSeen map[string]time.Time
}

// Due returns the notifications for what is new in a status, and the memory for the next call. test
// is the value of rota/test-notify. wake is when to call again even if nothing changes.
func Due(memory Memory, status protocol.Status, test string, now time.Time) (notifications []Notification, next Memory, wake time.Time) {
	stoppedBy := func(reason protocol.Reason) bool {
		return slices.ContainsFunc(status.Blockers, func(o protocol.Condition) bool { return o.Reason == reason })
	}
	next = Memory{Notified: protocol.Notified{Test: memory.Test, Updates: memory.Updates}, firstSeen: map[string]time.Time{}}
	current := haltNotifications(status)
	maps.Copy(current, notUpdatingNotifications(status))
	maps.Copy(current, lateNotifications(status))
	switch {
	case stoppedBy(protocol.APIUnavailable):
		// A coordinator that cannot watch the cluster does not know what has begun or ended, so
		// keep what was announced. A missing permission is the only thing that it can still
		// announce.
		next.Roll, next.Quiet, next.Halts = memory.Roll, memory.Quiet, slices.Clone(memory.Halts)
		maps.Copy(next.firstSeen, memory.firstSeen)
		maps.DeleteFunc(current, func(key string, _ Notification) bool { return key != string(protocol.MissingPermission) })
	case stoppedBy(protocol.InvalidState) && status.Roll == nil: // the roll is on the Lease, which cannot be read
		next.Roll, next.Quiet = memory.Roll, memory.Quiet
	default:
		notifications = rollNotifications(memory.Notified, &next.Notified, status, now)
	}

	for _, key := range slices.Sorted(maps.Keys(current)) {
		since, seen := memory.firstSeen[key]
		if !seen {
			since = now
		}
		next.firstSeen[key] = since
		switch announceAt := since.Add(announceDelay); {
		case slices.Contains(memory.Halts, key):
		case current[key].Reason.Is(protocol.Definite) || current[key].Kind == protocol.NotifyLate || !now.Before(announceAt):
			notifications = append(notifications, current[key])
		default:
			if wake.IsZero() || announceAt.Before(wake) {
				wake = announceAt
			}
			continue
		}
		next.Halts = append(next.Halts, key)
	}
	next.Halts = slices.Compact(slices.Sorted(slices.Values(next.Halts)))

	if test != "" && test != memory.Test {
		next.Test, notifications = test, append(notifications, Notification{Kind: protocol.NotifyTest, Text: "This is a test message.", test: test})
	}
	for i := range notifications {
		n := &notifications[i]
		n.Time, n.Cluster, n.Text = now.UTC().Truncate(time.Second), status.ClusterName, escapeChatMarkup("Rota"+protocol.Parenthesize(status.ClusterName)+": "+n.Text)
	}
	return notifications, next, wake
}

// haltNotifications returns one notification for each reason that needs a person, however many
// nodes share it. The map's keys are stored in rota/notified, so that each is announced once.
func haltNotifications(status protocol.Status) map[string]Notification {
	found := map[string]Notification{}
	for _, release := range status.Blocked[:min(len(status.Blocked), maxNodes)] {
		notification, because := Notification{Kind: protocol.NotifyHalted, Reason: protocol.VersionBlocked}, ""
		if evidence := status.EvidenceAgainst(release); evidence != nil {
			notification.Nodes, because = []string{evidence.Node}, ", because "+evidence.String()
		}
		notification.Text = fmt.Sprintf("Version %s is blocked%s; no node reboots into it until `kubectl rota unblock %s`.", release, because, release.InShell())
		found["blocked "+release.String()] = notification
	}
	for _, node := range status.Nodes {
		if !node.NeedsPerson || !node.WantsTurn || node.Reason == protocol.VersionBlocked {
			continue
		}
		key, kind := string(node.Reason), protocol.NotifyHalted
		if node.Reason == protocol.AwaitingApproval && status.Checkpoint != nil {
			key, kind = key+" "+status.Checkpoint.After, protocol.NotifyApprovalWanted
		} else if node.Phase != protocol.Idle {
			key += " " + string(node.Turn)
		}
		notification, known := found[key]
		if !known {
			notification = Notification{Kind: kind, Reason: node.Reason, Text: node.Name + " is waiting: " + node.Message}
		}
		notification.addNode(node.Name)
		found[key] = notification
	}
	for key, notification := range found {
		if len(notification.Nodes) > 1 {
			notification.Text += " Other nodes that wait for the same reason include " + strings.Join(notification.Nodes[1:min(len(notification.Nodes), 4)], ", ") + "; see `kubectl rota status`."
			found[key] = notification
		}
	}
	// For a cluster-wide blocker, use its own message without a node's name. The nodes are only
	// waiting for it, and are not its cause.
	for _, condition := range status.Blockers {
		// A pause is announced by the loop above, and only once a node is waiting for it.
		if key := string(condition.Reason); condition.Reason != protocol.Paused {
			found[key] = Notification{Kind: protocol.NotifyHalted, Reason: condition.Reason, Nodes: found[key].Nodes, Text: condition.Message}
		}
	}
	return found
}
