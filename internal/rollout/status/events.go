package status

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// Event is something to record on a Node, or on another object.
type Event struct {
	Node, UID string
	// On is that other object, or nil.
	On      *corev1.ObjectReference
	Warning bool
	Reason  EventReason
	Message string
}

// EventReason is an Event's reason. A turn's phases are reasons too.
type EventReason string

// The reasons of Events, besides the phases.
const (
	EventRolledBack      EventReason = "RolledBack"
	EventVersionBlocked  EventReason = "VersionBlocked"
	EventVersionSuspect  EventReason = "VersionSuspect"
	EventNodeDeleted     EventReason = "NodeDeleted"
	EventRequestServed   EventReason = "RequestServed"
	EventRemasked        EventReason = "Remasked"
	EventUnstaged        EventReason = "Unstaged"
	EventInMaintenance   EventReason = "InMaintenance"
	EventOverdue         EventReason = "Overdue"
	EventUnplannedReboot EventReason = "UnplannedReboot"

	EventNodeIsNext        EventReason = "NodeIsNext"
	EventPodMoved          EventReason = "PodMoved"
	EventAwaitingPods      EventReason = "AwaitingPods"
	EventInvalidAnnotation EventReason = "InvalidAnnotation"
)

// unplannedEventTTL is how long an unplanned reboot is worth an Event to a
// coordinator that has just started, perhaps because of that very reboot.
const unplannedEventTTL = 5 * time.Minute

// EventOf describes an action that took effect. If two coordinators attempt the same
// write, only one succeeds, so each transition gets one Event.
func EventOf(performed action.Action) (Event, bool) {
	switch a := performed.(type) {
	case action.WriteNode:
		event := Event{Node: a.After.Name, UID: string(a.After.UID)}
		switch a.Step {
		case action.HandOver:
			event.Reason, event.Message = EventInMaintenance, fmt.Sprintf("Turn %s: drained for a repair, which may begin.", a.After.Turn.ID)
		case action.Taint, action.Unstage, action.Amend, action.Expire:
			return event, false
		case action.MoveBack:
			event.Reason, event.Warning = EventVersionSuspect, true
			event.Message = fmt.Sprintf("The update is suspect, because %s.", a.After.Turn.MoveBack.Evidence(a.After.Name))
		case action.Serve:
			event.Reason, event.Message = EventRequestServed, fmt.Sprintf("The node runs %s, as its request asked.", a.After.Report.Version)
		default:
			record := a.After.Turn
			event.Reason, event.Message = EventReason(record.Phase), fmt.Sprintf("Turn %s: %s", record.ID, transition(record))
			event.Warning = a.Step == action.BackOut || a.Step == action.Release || record.Outcome == protocol.OutcomeLost
		}
		return event, true
	case action.WriteLease:
		event := Event{Node: a.Slot.Node, UID: a.Slot.UID, Warning: true}
		if blocked, evidence := newlyBlocked(a); evidence != nil {
			event.Reason, event.Message = EventVersionBlocked, fmt.Sprintf("Turn %s: %s is blocked, because %s.", a.Slot.Turn, blocked, evidence)
			if a.Step == action.Block {
				event.Reason = EventRolledBack
			}
			return event, true
		}
		switch a.Step {
		case action.Block:
			event.Reason, event.Message = EventRolledBack, fmt.Sprintf("Turn %s: the host came back on its old version; ", a.Slot.Turn)
			if blocked := a.After.Blocked(); len(blocked) > len(a.Before.Blocked()) {
				event.Message += "the new one is blocked."
			} else {
				event.Message += "Rota is paused."
			}
			return event, true
		case action.Abandon:
			event.Reason, event.Message = EventNodeDeleted, fmt.Sprintf("Turn %s: the Node was deleted, and its slot is free.", a.Slot.Turn)
			return event, true
		default:
		}
	}
	return Event{}, false
}

// newlyBlocked gives the version that a write to the Lease blocks, with its evidence, which is nil if it blocks none.
func newlyBlocked(write action.WriteLease) (protocol.Release, *protocol.Evidence) {
	for _, record := range write.After.Roll.Versions {
		if record.Evidence != nil && write.Before != nil && !write.Before.Blocked().Has(record.Release) {
			return record.Release, record.Evidence
		}
	}
	return protocol.Release{}, nil
}

func transition(record *protocol.Turn) string {
	switch record.Phase {
	case protocol.Preparing:
		if record.Maintenance != nil {
			return "admitted for a repair."
		} else if record.Request != nil {
			return "admitted on request" + protocol.Parenthesize(*record.Request) + "."
		}
		return "admitted for " + string(cmp.Or(record.Target, "an update")) + "."
	case protocol.Draining:
		return "cordoned, and draining."
	case protocol.Rebooting:
		return "drained, and granted its reboot."
	case protocol.Verifying:
		if record.Maintenance != nil {
			return "the repair is over."
		}
		return "the host has rebooted."
	case protocol.Settling:
		return "the node is healthy, and Rota waits for the workloads that it evicted."
	case protocol.Released:
		return "released; the cordon stays until the node has rebooted and is healthy."
	default:
	}
	switch {
	case record.Phase == protocol.BackingOut && record.Cause != nil:
		return record.Cause.Message
	case record.Booted != nil:
		return fmt.Sprintf("ended as %s, on %s.", record.Outcome, *record.Booted)
	}
	return fmt.Sprintf("ended as %s.", record.Outcome)
}

// HostEvents describes what is new in a node's report. before is nil for a node
// that this coordinator had not seen.
func HostEvents(before, after *cluster.Node, now time.Time) (events []Event) {
	if after.Report == nil || before != nil && before.Report == nil {
		return nil
	}
	warn := func(reason EventReason, message string) {
		events = append(events, Event{Node: after.Name, UID: string(after.UID), Warning: true, Reason: reason, Message: message})
	}
	report, last := after.Report, protocol.Report{}
	if before != nil {
		last = *before.Report
	}
	thisBoot := report.Unplanned.Sub(report.BootTime).Abs() < time.Minute && !report.Unplanned.IsZero()
	if thisBoot && last.BootID != report.BootID && (before != nil || now.Sub(report.Unplanned) < unplannedEventTTL) {
		warn(EventUnplannedReboot, fmt.Sprintf("The host rebooted, into %s, though Rota had not ordered it.", report.Version))
	}
	if last.BootID != report.BootID {
		last.Remasks = 0
	}
	if before != nil && report.Remasks > last.Remasks {
		warn(EventRemasked, "Someone unmasked or started a unit that Rota keeps masked on the host; it is masked and stopped again.")
	}
	if unstaged := report.Unstaged(); before != nil && unstaged.Version != "" && unstaged != last.Unstaged() {
		warn(EventUnstaged, fmt.Sprintf("Version %s is blocked, so the agent has taken it out of the next boot.", unstaged.Version))
	}
	return events
}
