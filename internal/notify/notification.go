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

// Kind is what a notice is about.
type Kind string

// The kinds of notice.
const (
	RollStarted    Kind = "RollStarted"
	RollFinished   Kind = "RollFinished"
	ApprovalWanted Kind = "ApprovalWanted"
	Halted         Kind = "Halted"
	NotUpdating    Kind = "NotUpdating"
	Test           Kind = "Test"
)

// Notification is one message, and the body of a webhook.
type Notification struct {
	Kind   Kind            `json:"kind"`
	Time   time.Time       `json:"time"`
	Reason protocol.Reason `json:"reason,omitempty"`
	Nodes  []string        `json:"nodes,omitempty"`
	// Text is named as most chat services' own webhooks expect.
	Text string `json:"text"`

	test string
}

const (
	// lasting is how long a halt that often passes by itself, such as a silent
	// agent, must stand before it is announced.
	announceDelay = 30 * time.Second
	maxNodes      = 20
)

// Memory is what Due carries from one call to the next. Only Notified is stored.
type Memory struct {
	protocol.Notified
	firstSeen map[string]time.Time
}

// Due says what is new in a status. test is the value of rota/test-notify, and
// wake is when to call again if nothing changes.
func Due(memory Memory, status protocol.Status, test string, now time.Time) (notifications []Notification, next Memory, wake time.Time) {
	stoppedBy := func(reason protocol.Reason) bool {
		return slices.ContainsFunc(status.Blockers, func(o protocol.Condition) bool { return o.Reason == reason })
	}
	next = Memory{Notified: protocol.Notified{Test: memory.Test}, firstSeen: map[string]time.Time{}}
	current := haltNotifications(status)
	maps.Copy(current, notUpdatingNotifications(status))
	switch {
	case stoppedBy(protocol.APIUnavailable):
		// A blind coordinator sees nothing begin or end, but knows what it may not do.
		next.Roll, next.Halts = memory.Roll, slices.Clone(memory.Halts)
		maps.Copy(next.firstSeen, memory.firstSeen)
		maps.DeleteFunc(current, func(key string, _ Notification) bool { return key != string(protocol.MissingPermission) })
	case status.Roll != nil:
		next.Roll = status.Roll.Started
	case stoppedBy(protocol.InvalidState): // the roll is on the Lease, which cannot be read
		next.Roll = memory.Roll
	}
	if !next.Roll.Equal(memory.Roll) && !memory.Roll.IsZero() {
		notifications = append(notifications, Notification{Kind: RollFinished, Text: "The roll has ended. " + status.Summary})
	}
	if !next.Roll.Equal(memory.Roll) && !next.Roll.IsZero() {
		text := fmt.Sprintf("A roll has started, with %d to go. %s", status.Roll.Remaining, status.Summary)
		notifications = append(notifications, Notification{Kind: RollStarted, Text: text})
	}

	for _, key := range slices.Sorted(maps.Keys(current)) {
		since, seen := memory.firstSeen[key]
		if !seen {
			since = now
		}
		next.firstSeen[key] = since
		switch announceAt := since.Add(announceDelay); {
		case slices.Contains(memory.Halts, key):
		case current[key].Reason.Is(protocol.Definite) || !now.Before(announceAt):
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
		next.Test, notifications = test, append(notifications, Notification{Kind: Test, Text: "This is a test message.", test: test})
	}
	for i := range notifications {
		notifications[i].Time, notifications[i].Text = now.UTC().Truncate(time.Second), "Rota: "+escapeChatMarkup(notifications[i].Text)
	}
	return notifications, next, wake
}

// halts gives one notice for each reason that a person is needed, however many nodes share it.
func haltNotifications(status protocol.Status) map[string]Notification {
	found := map[string]Notification{}
	for _, release := range status.Blocked[:min(len(status.Blocked), maxNodes)] {
		found["blocked "+release.String()] = Notification{
			Kind: Halted, Reason: protocol.VersionBlocked,
			Text: fmt.Sprintf("Version %s is blocked; no node reboots into it until `kubectl rota unblock %[1]s`.", release),
		}
	}
	for _, node := range status.Nodes {
		if !node.NeedsPerson || !node.WantsTurn || node.Reason == protocol.VersionBlocked {
			continue
		}
		key, kind := string(node.Reason), Halted
		if node.Reason == protocol.AwaitingApproval && status.Checkpoint != nil {
			key, kind = key+" "+status.Checkpoint.After, ApprovalWanted
		} else if node.Phase != protocol.Idle {
			key += " " + string(node.Turn)
		}
		notification, known := found[key]
		if !known {
			notification = Notification{Kind: kind, Reason: node.Reason, Text: node.Name + " is waiting: " + node.Message}
		}
		if len(notification.Nodes) < maxNodes {
			notification.Nodes = append(notification.Nodes, node.Name)
		}
		found[key] = notification
	}
	for key, notification := range found {
		if len(notification.Nodes) > 1 {
			notification.Text += " So are others: " + strings.Join(notification.Nodes[1:min(len(notification.Nodes), 4)], ", ") + "; see `kubectl rota status`."
			found[key] = notification
		}
	}
	// The nodes only wait for one of these, so its sentence is not said of them.
	for _, condition := range status.Blockers {
		if key := string(condition.Reason); condition.Reason != protocol.Paused { // which matters only once a node waits
			found[key] = Notification{Kind: Halted, Reason: condition.Reason, Nodes: found[key].Nodes, Text: condition.Message}
		}
	}
	return found
}
