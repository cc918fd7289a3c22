package turn

import (
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/admission"
)

// Each failed turn evicts pods for nothing, so the wait before the next grows fourfold, between these bounds.
const (
	firstBackOff = time.Minute
	maxBackOff   = 4 * time.Hour
)

// stageOfPhase gives the checks for each phase in which a turn can be backed out. A turn with no record yet has no phase.
var stageOfPhase = map[protocol.Phase]admission.Stage{
	"": admission.Start, protocol.Preparing: admission.Prepare, protocol.Draining: admission.Drain, protocol.Rebooting: admission.Grant,
}

// causeToBackOut is asked before every step up to the accept, on the version of the Node that the step would write (rule 2).
func (t turn) causeToBackOut() *protocol.Condition {
	return t.Checker.First(stageOfPhase[t.record.Phase], t.subject())
}

// backOut gives the node back. It may get another turn as soon as the cause has gone.
func (t turn) backOut(cause protocol.Condition) step {
	// If a person has uncordoned the node, the next turn must not undo that at once.
	if t.record.Phase != protocol.Preparing && !t.node.Cordoned {
		return t.fail(cause)
	}
	return backingOut(cause, t.write(action.BackOut, t.editAsBackingOut(cause)))
}

// fail backs out, and makes the node wait before its next turn, so that others get theirs.
func (t turn) fail(cause protocol.Condition) step { return t.failAt(nil, cause) }

// failAt is fail, with the workloads that kept the drain from ending.
func (t turn) failAt(blockers []string, cause protocol.Condition) step {
	after := t.editAsBackingOut(cause)
	after.Turn.Blockers, after.Turn.Blocker = blockers, ""
	t.startBackOff(after)
	return backingOut(cause, t.write(action.BackOut, after))
}

func (t turn) editAsBackingOut(cause protocol.Condition) *cluster.Node {
	after := t.edit(protocol.BackingOut)
	undoMarks(after)
	t.recordCause(after, &cause)
	if t.record.Phase == protocol.Preparing { // nothing was evicted, so there is no recovery to wait for
		after.Turn.Baseline = protocol.Baseline{}
	}
	if !t.node.WantsTurn() { // they were meant for this turn, and must not shape some later one
		after.ClearOneShotAnnotations()
	}
	return after
}

// recordCause writes into an edit why the turn is backed out. If a pod is the cause, drain.maxWait starts in the same
// write. Otherwise a pod could ask for a wait only while the turn runs, and so put it off for ever.
func (t turn) recordCause(after *cluster.Node, cause *protocol.Condition) {
	if after.Turn.Cause = cause; cause != nil && cause.Reason == protocol.AwaitingPods {
		after.StartWaiting(t.Stamp())
	}
}

// startBackOff counts a failure in an edit. It also removes rota/urgent, under which the node would retry at once for ever.
func (t turn) startBackOff(after *cluster.Node) {
	after.RemoveKey(protocol.KeyUrgent)
	record, wait := after.Turn, firstBackOff
	for i := 0; i < record.Failures && wait < maxBackOff; i++ {
		wait *= 4
	}
	record.Failures++
	record.NotBefore = t.Stamp().Add(min(wait, maxBackOff))
}

// backingOut keeps the slot until the workloads that the turn evicted have recovered.
func (t turn) backingOut() step {
	if s, waits := t.awaitMoveBack(); waits {
		s.keepsSurges = true // or the ReplicaSet would delete the very pod that is being tried
		return s
	}
	cause := t.record.Cause
	s, waits := t.awaitRecovery()
	if !waits {
		s, waits = t.awaitEndOfSurges()
	}
	if !waits {
		return backingOut(cause.Or(*admission.Cancelled("its record gives no cause")), t.write(action.Finish, t.editAsDone(protocol.OutcomeBackedOut)))
	}
	if cause != nil {
		s.condition = protocol.NewCondition(s.condition.Reason, "Backed out (%s): %s.", cause.Reason, phrase.Clause(s.condition.Message))
	}
	return s
}

func backingOut(cause protocol.Condition, write action.Action) step {
	return step{condition: protocol.NewCondition(cause.Reason, "Backing out: %s.", phrase.Clause(cause.Message)), actions: []action.Action{write}}
}
