package turn

import (
	"cmp"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/admission"
)

// answerTimeout is how long the agent has to acknowledge a turn, and again to accept its grant.
const answerTimeout = 2 * time.Minute

// turn is one node's turn during one decision. Its methods return a step, and change nothing but memory.
type turn struct {
	Context
	node   *cluster.Node
	record *protocol.Turn
	// slot is nil if the Lease has none for this record.
	slot *protocol.Slot
	// memory is this turn's own copy.
	memory *progress
	// mayBeLost means that the policy lets the roll go on if another machine has taken over the Node.
	mayBeLost bool
}

// step is what one turn does next, and how it stands meanwhile.
type step struct {
	condition protocol.Condition
	// actions are one write to the Node or the Lease, live read or batch of evictions at most, and any probes and writes to pods.
	actions []action.Action

	// overdue means that the turn has run out of time, and needs a person.
	overdue bool
	// blocksCluster means that the condition keeps every other node from a turn.
	blocksCluster bool
	// keepsSurges means that the node's detached pods are to stay so, though it is no longer being drained.
	keepsSurges   bool
	aboutToCordon bool
	givesUpNode   bool
}

// doing is a step of a turn that is going well.
func doing(message string, actions ...action.Action) step {
	return step{condition: protocol.Condition{Reason: protocol.InProgress, Message: message}, actions: actions}
}

// move gives the turn's next step. What would end or redirect the turn comes first, and then the work of its phase.
func (t turn) move() step {
	phase := t.record.Phase
	beforeReboot := phase == protocol.Preparing || phase == protocol.Draining || phase == protocol.Rebooting
	replaced := t.replaced()
	switch {
	case phase == protocol.Done:
		return t.afterTurn()
	case t.Ledger.ReleaseRequested(t.record.ID) && phase != protocol.Released:
		return t.release()
	case t.record.HandedOver() && phase == protocol.Draining:
		return t.inMaintenance()
	case replaced && t.slot.Committed && t.record.Maintenance == nil && phase != protocol.BackingOut:
		return t.lose()
	case t.record.Marks.Cordon && !t.node.Cordoned && !t.undoable():
		return t.dropCordonClaim()
	case beforeReboot && t.rebooted() && !replaced && t.record.Maintenance == nil:
		return t.beginVerifying()
	case !beforeReboot && phase != protocol.BackingOut && t.justRolledBack():
		return t.recordRollback()
	}
	if t.undoable() {
		if cause := t.causeToBackOut(); cause != nil {
			return t.backOut(*cause)
		}
	}
	if stale := t.APIUnavailable(); stale != nil && phase != protocol.Rebooting {
		return step{condition: *stale}
	}
	switch phase {
	case protocol.Preparing:
		return t.preparing()
	case protocol.Draining:
		return t.draining()
	case protocol.Rebooting:
		return t.rebooting()
	case protocol.Verifying:
		return t.verifying()
	case protocol.Settling:
		return t.settling()
	case protocol.BackingOut:
		return t.backingOut()
	default:
		return t.awaitReleasedNode()
	}
}

// edit returns a copy of the Node, with the turn's record in a phase.
func (t turn) edit(phase protocol.Phase) *cluster.Node {
	node := *t.node
	node.Turn = t.record
	after := node.Edit()
	if phase != t.record.Phase {
		after.Turn.Phase, after.Turn.Times[phase] = phase, t.Stamp()
	}
	return after
}

// editAsDone returns a copy of the Node with the turn ended, and all its marks undone.
func (t turn) editAsDone(outcome protocol.Outcome) *cluster.Node {
	after := t.edit(protocol.Done)
	if t.record.MoveBack.IsOpen() { // the turn has been released, or its machine replaced
		after.Turn.MoveBack = t.record.MoveBack.With(protocol.VerdictCleared)
	}
	undoMarks(after)
	after.Turn.Outcome, after.Turn.Baseline, after.Turn.Request = outcome, protocol.Baseline{}, nil
	// Opt-out goes by this list to find a pod that is still to be put back.
	for _, pod := range t.PodsOn(t.node.Name) {
		if uid := string(pod.UID); pod.Active && slices.Contains(t.record.Baseline.Surges, uid) && (pod.Annotations().Surged != nil || t.undoable()) {
			after.Turn.Baseline.Surges = append(after.Turn.Baseline.Surges, uid)
		}
	}
	after.Turn.Unrecovered = t.Unrecovered(t.record)
	return after
}

// write gives the action that turns the Node into its edit.
func (t turn) write(name action.Step, after *cluster.Node) action.Action {
	return action.WriteNode{Step: name, Before: t.node, After: after}
}

func (t turn) settings() *policy.Settings { return t.Settings(t.node) }

func (t turn) rebooted() bool { return t.node.Rebooted(t.record) }

func (t turn) replaced() bool { return t.node.ReplacedSince(t.slot, t.Policy.Identity) }

func (t turn) accepted() bool { return t.node.Accepted(t.record) }

// undoable reports whether it is still certain that this turn causes no reboot.
func (t turn) undoable() bool {
	phase := t.record.Phase
	return phase == protocol.Preparing || phase == protocol.Draining && !t.record.HandedOver() || phase == protocol.Rebooting && !t.accepted()
}

func (t turn) subject() admission.Subject {
	return admission.Subject{Node: t.node, Record: t.record, Slot: t.slot}
}

// agentSilent is the condition of an agent that has not done a task in time.
func (t turn) agentSilent(task string) protocol.Condition {
	return *cmp.Or(t.Checker.AgentUnauthorized(), new(protocol.NewCondition(protocol.AgentUnavailable,
		"The agent did not %s within %s; check that it runs on %s.", task, answerTimeout, t.node.Name)))
}

// dropCordonClaim records that a person has uncordoned the node, so that their next cordon is not taken for Rota's.
func (t turn) dropCordonClaim() step {
	after := t.edit(t.record.Phase)
	after.Turn.Marks.Cordon = false
	return doing("Someone uncordoned the node.", t.write(action.Amend, after))
}

// lose handles a Node that another machine took over during its reboot.
func (t turn) lose() step {
	id, then, now := "machine id", t.slot.MachineID, t.node.MachineID
	if t.Policy.Identity == policy.SystemUUID {
		id, then, now = "system UUID", t.slot.SystemUUID, t.node.SystemUUID
	}
	lost := protocol.NewCondition(protocol.NodeLost, "Node %s came back from its reboot with the %s %s instead of %s, so another machine seems to have replaced it, which a bad update can cause. "+
		"If that id changes at each boot, set the policy's key identity to one that does not; otherwise find out why, then go on with %s.", t.node.Name, id, now, then, releaseCommand(t.node.Name))
	s := step{condition: lost, blocksCluster: !t.mayBeLost, givesUpNode: t.mayBeLost}
	if t.mayBeLost {
		s.actions = []action.Action{t.write(action.Finish, t.editAsDone(protocol.OutcomeLost))}
	}
	return s
}
