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
	lasting  = 30 * time.Second
	maxNodes = 20
)

// Memory is what Due carries from one call to the next. Only Notified is stored.
type Memory struct {
	protocol.Notified
	firstSeen map[string]time.Time
}

// Due says what is new in a status. test is the value of rota/test-notify, and
// wake is when to call again if nothing changes.
func Due(memory Memory, status protocol.Status, test string, now time.Time) (notices []Notification, next Memory, wake time.Time) {
	stoppedBy := func(reason protocol.Reason) bool {
		return slices.ContainsFunc(status.Blockers, func(o protocol.Condition) bool { return o.Reason == reason })
	}
	next = Memory{Notified: protocol.Notified{Test: memory.Test}, firstSeen: map[string]time.Time{}}
	current := halts(status)
	maps.Copy(current, notUpdating(status))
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
		notices = append(notices, Notification{Kind: RollFinished, Text: "The roll has ended. " + status.Summary})
	}
	if !next.Roll.Equal(memory.Roll) && !next.Roll.IsZero() {
		text := fmt.Sprintf("A roll has started, with %d to go. %s", status.Roll.Remaining, status.Summary)
		notices = append(notices, Notification{Kind: RollStarted, Text: text})
	}

	for _, key := range slices.Sorted(maps.Keys(current)) {
		since, seen := memory.firstSeen[key]
		if !seen {
			since = now
		}
		next.firstSeen[key] = since
		switch ripe := since.Add(lasting); {
		case slices.Contains(memory.Halts, key):
		case current[key].Reason.Is(protocol.Definite) || !now.Before(ripe):
			notices = append(notices, current[key])
		default:
			if wake.IsZero() || ripe.Before(wake) {
				wake = ripe
			}
			continue
		}
		next.Halts = append(next.Halts, key)
	}
	next.Halts = slices.Compact(slices.Sorted(slices.Values(next.Halts)))

	if test != "" && test != memory.Test {
		next.Test, notices = test, append(notices, Notification{Kind: Test, Text: "This is a test message.", test: test})
	}
	for i := range notices {
		notices[i].Time, notices[i].Text = now.UTC().Truncate(time.Second), "Rota: "+defuse(notices[i].Text)
	}
	return notices, next, wake
}

// halts gives one notice for each reason that a person is needed, however many nodes share it.
func halts(status protocol.Status) map[string]Notification {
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
		notice, known := found[key]
		if !known {
			notice = Notification{Kind: kind, Reason: node.Reason, Text: node.Name + " is waiting: " + node.Message}
		}
		if len(notice.Nodes) < maxNodes {
			notice.Nodes = append(notice.Nodes, node.Name)
		}
		found[key] = notice
	}
	for key, notice := range found {
		if len(notice.Nodes) > 1 {
			notice.Text += " So are others: " + strings.Join(notice.Nodes[1:min(len(notice.Nodes), 4)], ", ") + "; see `kubectl rota status`."
			found[key] = notice
		}
	}
	// The nodes only wait for one of these, so its sentence is not said of them.
	for _, obstacle := range status.Blockers {
		if key := string(obstacle.Reason); obstacle.Reason != protocol.Paused { // which matters only once a node waits
			found[key] = Notification{Kind: Halted, Reason: obstacle.Reason, Nodes: found[key].Nodes, Text: obstacle.Message}
		}
	}
	return found
}
