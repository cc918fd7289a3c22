package rollout

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// Each failed attempt evicts pods for nothing, so the wait grows fourfold.
const (
	firstBackOff = time.Minute
	maxBackOff   = 4 * time.Hour
)

// causeToBackOut is asked before every step up to the accept, on the version of
// the Node that the step would write (rule 2).
func (t turn) causeToBackOut() *protocol.Condition {
	node := t.node
	cordonDue := t.record.Phase == protocol.Draining || t.record.Phase == protocol.Rebooting
	switch {
	case t.slot == nil:
		return new(cancelled("its slot in the reboot Lease is gone"))
	case t.slot.Rebuilt:
		return new(cancelled("the reboot Lease had to be rebuilt"))
	case t.replaced():
		return new(cancelled("another machine took the Node over"))
	case t.pause() != nil:
		return t.pause()
	case personObstacle(node) != nil:
		return personObstacle(node)
	case node.Report != nil && !wantsTurn(node):
		return new(cancelled("the node no longer needs a reboot"))
	case cordonDue && !node.Cordoned:
		return new(cancelled("someone uncordoned the node"))
	case node.Cordoned && !t.record.Marks.Cordon && !requested(node):
		return new(cordoned(node.Name))
	case t.record.Phase == "" && t.hostObstacle(node) != nil:
		return t.hostObstacle(node)
	}
	if !t.slot.Alone && len(t.books.Slots) > 1 && t.unproven(node) && t.record.Phase != protocol.Rebooting {
		return new(cancelled("the node has staged a new version, which it must be first to try, alone"))
	}
	return cmp.Or(inhibitorObstacle(node), minVersionObstacle(node), t.versionObstacle(node), t.hostChanged(), t.windowObstacle(node), t.podObstacle(node, t.record))
}

// hostChanged is a change in what the host would boot. The agent takes no grant
// after one, and a node that is being drained waits for it to pass instead.
func (t turn) hostChanged() *protocol.Condition {
	switch phase := t.record.Phase; {
	case phase == protocol.Draining:
		return nil
	case phase == protocol.Rebooting && !t.record.Expects(*t.node.Report): // with no report, the grant counts as accepted
		return new(cancelled("what the host has staged changed after the grant"))
	}
	return unsafeToReboot(t.node)
}

func (t turn) backOut(cause protocol.Condition) protocol.Condition {
	// Without a wait, the next turn would undo the person's uncordon at once.
	if t.record.Phase != protocol.Preparing && !t.node.Cordoned {
		return t.fail(cause)
	}
	t.write(BackOut, t.backedOut(cause))
	return backingOut(cause)
}

// fail backs out, and backs the node off so that others get their turn.
func (t turn) fail(cause protocol.Condition) protocol.Condition { return t.failAt("", cause) }

func (t turn) failAt(blocker string, cause protocol.Condition) protocol.Condition {
	after := t.backedOut(cause)
	after.Turn.Blocker = blocker
	t.backOff(after)
	t.write(BackOut, after)
	return backingOut(cause)
}

func (t turn) backedOut(cause protocol.Condition) *cluster.Node {
	after := t.edit(protocol.BackingOut)
	undoMarks(after)
	after.Turn.Cause = &cause
	if t.record.Phase == protocol.Preparing { // nothing was evicted
		after.Turn.Baseline = protocol.Baseline{}
	}
	if !wantsTurn(t.node) { // or they would shape a turn that nobody meant them for
		spendWishes(after)
	}
	return after
}

// backOff also ends the node's urgency, which would have it retry at once for ever.
func (t turn) backOff(after *cluster.Node) {
	after.RemoveKey(protocol.KeyUrgent)
	record, wait := after.Turn, firstBackOff
	for i := 0; i < record.Failures && wait < maxBackOff; i++ {
		wait *= 4
	}
	record.Failures++
	record.NotBefore = t.stamp().Add(min(wait, maxBackOff))
}

func (t turn) backingOut() protocol.Condition {
	if obstacle := t.unrecovered(); obstacle != nil {
		return afterBackingOut(*obstacle, t.record.Cause)
	}
	t.write(Finish, t.done(protocol.OutcomeBackedOut))
	return backingOut(either(t.record.Cause, cancelled("its record gives no cause")))
}

// endUnstarted ends a turn that never got a record. A released turn's record
// only takes the new id, since it still answers for a cordon.
func (t turn) endUnstarted(step Step, outcome protocol.Outcome, cause *protocol.Condition) {
	after := t.done(outcome)
	after.Turn.Cause = cause
	if last := t.node.Turn; last != nil && last.Phase == protocol.Released {
		after = t.node.Edit()
		after.Turn.ID = t.record.ID
	}
	t.write(step, after)
}
