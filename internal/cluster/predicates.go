package cluster

// This file has the questions about a node's requests and turn that both the
// coordinator and the plugin ask, so that the two cannot answer them differently.

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// Mode gives the value of rota/managed, and whether the node has that label.
func (n *Node) Mode() (mode protocol.Mode, labelled bool) {
	if n.keys.known {
		return n.keys.mode, n.keys.labelled
	}
	value, labelled := n.Labels[protocol.KeyManaged]
	return protocol.Mode(value), labelled
}

// UserAnnotation reads one of Rota's keys that a person sets.
func (n *Node) UserAnnotation(key string) protocol.UserAnnotation {
	if n.keys.none {
		return protocol.UserAnnotation{}
	}
	return protocol.ReadUserAnnotation(key, n.Annotations, n.Labels)
}

// MinVersion reads rota/min-version.
func (n *Node) MinVersion() (wanted protocol.Release, set bool) {
	if n.keys.none {
		return wanted, false
	}
	return protocol.ReadMinVersion(n.Annotations, n.Labels)
}

// Runs reports whether the host runs this release or a later one, according to a report from its
// current boot.
func (n *Node) Runs(wanted protocol.Release) bool {
	return n.Report != nil && n.Report.BootID == n.BootID && n.Report.Running().AtLeast(wanted)
}

// Requested reports whether a person's request for a reboot is still to be served.
func (n *Node) Requested() bool {
	if n.keys.none {
		return false
	}
	var running protocol.Release
	if n.Report != nil && n.Report.BootID == n.BootID {
		running = n.Report.Running()
	}
	return protocol.Requested(n.Annotations, n.Labels, running)
}

// Need is why the host asks for a reboot. It is empty if the host does not, or has not reported.
func (n *Node) Need() protocol.Need {
	if n.Report == nil {
		return ""
	}
	return n.Report.Need
}

// Target is the release that a reboot would bring. Its version may be unknown.
func (n *Node) Target() protocol.Release {
	if n.Report == nil {
		return protocol.Release{}
	}
	return n.Report.Target()
}

// WantsTurn reports whether the node's need, a request or a repair calls for a turn.
func (n *Node) WantsTurn() bool {
	mode, _ := n.Mode()
	return protocol.WantsTurn(mode, n.Requested(), n.Need()) || n.WantsMaintenance()
}

// WantsMaintenance reports whether a person wants the node drained for a repair. Its turn is then for that, and not for a reboot.
// Once the repair may have begun, no change of the label ends it.
func (n *Node) WantsMaintenance() bool {
	if !n.UserAnnotation(protocol.KeyMaintenance).Set {
		return false
	}
	mode, _ := n.Mode()
	return mode.TakesTurns() || n.Turn != nil && n.Turn.HandedOver() && n.Turn.Phase != protocol.Done
}

// Holds gives each reason for which the node is held.
func (n *Node) Holds() protocol.Restrictions {
	if !n.UserAnnotation(protocol.KeyHold).Set {
		return nil
	}
	// This parses the whole value, since the annotation's Text is cut short for display.
	annotation, label := n.Annotations[protocol.KeyHold], n.Labels[protocol.KeyHold]
	holds := protocol.ParseRestrictions(cmp.Or(annotation, label))
	if annotation != "" && label != "" && !protocol.MeansUnset(label) {
		holds = append(holds, protocol.Restriction{Reason: label})
	}
	return holds
}

// SetHolds replaces them. Call it only on a copy from Edit.
func (n *Node) SetHolds(holds protocol.Restrictions) {
	if n.RemoveKey(protocol.KeyHold); len(holds) > 0 {
		n.Annotations[protocol.KeyHold] = holds.String()
	}
}

// LastAction gives the last command of a kind that the plugin has run on the node, or nil.
func (n *Node) LastAction(command protocol.Command) *protocol.ActionRecord {
	actions, _ := protocol.DecodeActions(n.Annotations[protocol.KeyActions]) // a list that cannot be read names nobody
	for _, action := range slices.Backward(actions) {
		if action.Action == command {
			return &action
		}
	}
	return nil
}

// Urgent reports whether a person has put the node at the head of the queue.
func (n *Node) Urgent() bool {
	return n.UserAnnotation(protocol.KeyUrgent).Set && (!n.UrgentForRepair() || n.WantsMaintenance())
}

// UrgentForRepair reports whether rota/urgent is meant for a repair alone, and so must not send a reboot past the windows.
func (n *Node) UrgentForRepair() bool {
	return n.Annotations[protocol.KeyUrgent] == protocol.UrgentForRepair
}

// ReplacedSince reports whether another machine has taken over the Node since it got a slot.
// A new UID is not asked about here: that is another Node, which holds no slot.
func (n *Node) ReplacedSince(slot *protocol.Slot, identity policy.Identity) bool {
	differ := func(then, now string) bool { return then != "" && now != "" && then != now }
	return slot != nil && (identity == policy.MachineID && differ(slot.MachineID, n.MachineID) ||
		identity == policy.SystemUUID && differ(slot.SystemUUID, n.SystemUUID))
}

// Machine names the machine behind the Node, as an identity tells machines apart.
func (n *Node) Machine(identity policy.Identity) string {
	return string(identity) + ":" + map[policy.Identity]string{policy.MachineID: n.MachineID, policy.SystemUUID: n.SystemUUID}[identity]
}

// RunsExactly reports whether the host last reported this very release.
func (n *Node) RunsExactly(release protocol.Release) bool {
	return n.Report != nil && release.Version != "" && (n.Report.Running() == release || n.Report.Running().Same(release))
}

// IsSetAside reports whether Rota keeps the node cordoned because pods do not run on its version.
func (n *Node) IsSetAside() bool {
	return n.Cordoned && n.Turn != nil && n.Turn.Marks.Cordon && n.Turn.MoveBack.IsBad()
}

// SuspectingMoveBack gives the node's move-back if that is open, or has found bad an update that names no version and so cannot be blocked.
func (n *Node) SuspectingMoveBack() *protocol.MoveBack {
	if n.Turn != nil && (n.Turn.MoveBack.IsOpen() || n.Turn.MoveBack.IsBad() && n.Turn.MoveBack.Version == "") {
		return n.Turn.MoveBack
	}
	return nil
}

// CompetesWith reports whether a pod that is meant for a test's first node could land on this managed one instead.
func (n *Node) CompetesWith(test *protocol.PodTest) bool {
	mode, _ := n.Mode()
	return mode.TakesTurns() && n.Name != test.Node && n.Schedulable() && !n.RunsExactly(test.Release)
}

// KeepsCordonOnRelease reports whether the node would stay cordoned if its turn were
// released now. That is so while the reboot may yet come, during a repair, and until the node is healthy after it.
func (n *Node) KeepsCordonOnRelease() bool {
	turn := n.Turn
	switch turn.Phase {
	case protocol.Preparing, protocol.Draining, protocol.Rebooting:
		return n.Accepted(turn) || n.Rebooted(turn) || turn.HandedOver()
	case protocol.Verifying, protocol.Released:
		return true
	default:
		return false
	}
}

// Rebooted reports whether the node has rebooted since the turn began. A new boot id from either
// kubelet or the agent is enough here, though both must agree before the cordon is lifted.
func (n *Node) Rebooted(turn *protocol.Turn) bool {
	differs := func(boot protocol.BootID) bool { return boot != "" && boot != turn.BootID }
	return differs(n.BootID) || n.Report != nil && differs(n.Report.BootID)
}

// Accepted reports whether the agent may have accepted the turn's grant, so that the host may go
// down at any moment. A missing or unreadable report counts as an accept.
func (n *Node) Accepted(turn *protocol.Turn) bool {
	return turn.Phase == protocol.Rebooting && (n.Report == nil || n.Report.AcceptStands(turn.ID))
}
