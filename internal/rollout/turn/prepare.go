package turn

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/admission"
	"github.com/rota/rota/internal/rollout/eviction"
	"github.com/rota/rota/internal/rollout/view"
)

// newTurn is a slot's turn before its record is written. It carries on what the node's last turn left.
func newTurn(c Context, node *cluster.Node, slot protocol.Slot) turn {
	record := &protocol.Turn{ID: slot.Turn, BootID: node.BootID, Times: map[protocol.Phase]time.Time{}}
	if slot.Maintenance {
		record.Maintenance = &protocol.Maintenance{}
	}
	if last := node.Turn; last != nil {
		record.Failures, record.NotBefore = last.Failures, last.NotBefore
		record.Blockers, record.Blocker = last.Blockers, last.Blocker
		record.NoOpReboots = admission.NoOpReboots(node)
		if last.Phase == protocol.Done {
			record.Marks = last.Marks
		}
		if last.MoveBack.IsBad() {
			record.MoveBack = last.MoveBack
		}
	}
	return turn{Context: c, node: node, record: record, slot: &slot}
}

// start writes the first record of a slot's turn. If the turn is not to start, it writes it
// as ended before the slot is freed (rule 3), so that another coordinator's late start fails.
func (t turn) start() step {
	const starting = "Starting its turn."
	switch cause := t.causeToBackOut(); {
	case t.Ledger.ReleaseRequested(t.record.ID):
		return doing(starting, t.write(action.Release, t.editAsNeverStarted(protocol.OutcomeReleased, nil)))
	case t.slot.Committed: // Someone has removed the record of a turn that may be rebooting, or the cache is behind.
		return step{condition: protocol.NewCondition(protocol.InvalidState,
			"The annotation %s is gone, though the host may be rebooting; once %s is healthy, uncordon it and run %s.", protocol.KeyTurn, t.node.Name, releaseCommand(t.node.Name))}
	case cause != nil || t.node.Turn != nil && t.node.Turn.Phase == protocol.Released:
		return doing(starting, t.write(action.BackOut, t.editAsNeverStarted(protocol.OutcomeBackedOut, cause)))
	}
	after := t.editWithBaseline(protocol.Preparing)
	startHook(after, protocol.BeforeDrain, t.settings().Hooks.BeforeDrain)
	return doing(starting, t.write(action.Prepare, after))
}

// editAsNeverStarted ends a turn that has no record yet. If the Node's record is that of
// a released turn, it only takes the new id, since that record still claims a cordon.
func (t turn) editAsNeverStarted(outcome protocol.Outcome, cause *protocol.Condition) *cluster.Node {
	if last := t.node.Turn; last != nil && last.Phase == protocol.Released {
		after := t.node.Edit()
		after.Turn.ID = t.record.ID
		return after
	}
	after := t.editAsDone(outcome)
	t.recordCause(after, cause)
	return after
}

func (t turn) editWithBaseline(phase protocol.Phase) *cluster.Node {
	after := t.edit(phase)
	recordNeed(after)
	after.Turn.Baseline = t.Baseline(t.node, t.Ledger.Roll().Unrecovered)
	return after
}

// preparing makes the checks that cost no eviction, and then cordons the node.
func (t turn) preparing() step {
	// Nothing else would show in time that the right to evict has been taken away. This is asked while the agent answers.
	// The turns that one write has admitted share one answer.
	first := t.Lease.Slots[slices.IndexFunc(t.Lease.Slots, func(s protocol.Slot) bool { return s.Admitted.Equal(t.slot.Admitted) })]
	mayEvict := action.CheckEviction{Turn: first.Turn, Node: first.Node}
	var probes []action.Action
	answer := t.Answer(mayEvict, action.MaxAnswerAge)
	if answer == nil {
		probes = append(probes, mayEvict)
	} else if answer.Problem != nil {
		return t.backOut(view.MissingPermission("coordinator", []string{answer.Problem.Error()}))
	}

	if s, waits := t.awaitAcknowledgement(); waits {
		s.actions = append(s.actions, probes...)
		return s
	}
	if s, waits := t.awaitBeforeDrainHook(); waits {
		return s
	}

	message := "Checking that the coordinator may evict its pods."
	if leaving := eviction.MustLeave(t.View, t.node, t.record, t.PodsOn(t.node.Name)); t.settings().Drain.CheckReplacements && len(leaving) > 0 {
		dryRun := action.CheckReplacements{Turn: t.record.ID, Node: t.node.Name, Pods: leaving}
		if answer := t.Answer(dryRun, action.MaxAnswerAge); answer == nil {
			message, probes = "Checking that its pods' replacements would be admitted.", append(probes, dryRun)
		} else if answer.Problem != nil {
			return t.fail(protocol.NewCondition(protocol.ReplacementRefused,
				"Nothing was evicted, since %s. Fix what refuses the pod, or set drain.checkReplacements: false.", phrase.Clause(answer.Problem.Error())))
		}
	}
	if len(probes) > 0 {
		s := doing(message, probes...)
		s.aboutToCordon = true
		return s
	}

	after := t.editWithBaseline(protocol.Draining)
	after.Turn.PodTest = t.planPodTest()
	endHook(after)
	setMarks(after)
	return doing("Cordoning the node.", t.write(action.Cordon, after))
}

// awaitAcknowledgement waits for the agent to say that logind would allow a reboot.
func (t turn) awaitAcknowledgement() (s step, waits bool) {
	report, problem := t.node.Report, t.Checker.HostProblem(t.node)
	switch {
	case t.record.Maintenance != nil: // the agent has no part in a repair, and may be what is broken
		return step{}, false
	case problem == nil && report.Acknowledged == t.record.ID:
		return step{}, false
	case problem != nil && report != nil && report.Fault != nil && report.Fault.Source == protocol.FaultLogind: // logind has said no
		return t.fail(*problem), true
	case t.Reached(t.record.Since().Add(answerTimeout)):
		return t.fail(problem.Or(t.agentSilent("acknowledge its turn"))), true
	}
	return step{condition: problem.Or(doing("Waiting for the agent to acknowledge its turn.").condition), aboutToCordon: true}, true
}

func (t turn) awaitBeforeDrainHook() (s step, waits bool) {
	s, unanswered := t.awaitHook(protocol.BeforeDrain, t.settings().Hooks.BeforeDrain)
	if restarting := len(s.actions) > 0; len(unanswered) > 0 && !restarting && t.drainTimedOut() {
		return t.fail(protocol.NewCondition(protocol.AwaitingHook, "The %s hook did not set %s to true within %s; check the hook's pod.",
			protocol.BeforeDrain, phrase.List(unanswered), t.settings().Drain.Timeout)), true
	}
	s.overdue = len(unanswered) > 0 && t.drainIsLate() && t.settings().Drain.OnTimeout == policy.Wait
	return s, len(unanswered) > 0
}
