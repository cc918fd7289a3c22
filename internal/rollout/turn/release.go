package turn

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/eviction"
)

// release gives up on a turn, as a person has asked. It writes the Node before the slot is
// freed (rule 4). If the reboot may yet come, or the node is not healthy after it, the cordon stays (rule 5).
func (t turn) release() step {
	var after *cluster.Node
	if t.node.KeepsCordonOnRelease() && (!t.replaced() || t.record.HandedOver()) {
		after = t.edit(protocol.Released)
		after.Turn.Outcome, after.Turn.Unrecovered = protocol.OutcomeReleased, t.Unrecovered(t.record)
		if restoreAutoscalerKeys(after); t.record.HandedOver() { // it may never reboot, and so keep its containers
			after.Turn.Baseline.Containers = nil
		}
	} else {
		after = t.editAsDone(protocol.OutcomeReleased)
		if t.undoable() {
			t.startBackOff(after)
		}
	}
	after.Turn.Suspect = t.brokeOnUnprovenVersion()
	return doing("Releasing the turn.", t.write(action.Release, after))
}

// brokeOnUnprovenVersion reports whether the node is overdue from its reboot, or is not healthy after it, on a version that is not proven for its scope.
func (t turn) brokeOnUnprovenVersion() bool {
	phase := t.record.Phase
	return t.Ledger.Unproven(t.node, t.record.Goal()) && !t.record.Untried && phase != protocol.BackingOut && (t.rebooted() || t.accepted() && t.rebootIsLate()) &&
		(phase != protocol.Settling || t.missingOnNode() != "")
}

// awaitReleasedNode is the step of a turn that a person has released. The slot is free, but the host may still
// go down, so the cordon lifts only once the node has rebooted, is healthy, and has passed the after-reboot hook.
func (t turn) awaitReleasedNode() step {
	const back = "The released node is back."
	if t.record.HandedOver() && t.node.WantsMaintenance() {
		if !t.node.Cordoned || len(eviction.MustLeave(t.View, t.node, t.record, t.PodsOn(t.node.Name))) > 0 {
			return step{condition: protocol.NewCondition(protocol.TurnReleased,
				"The repair's turn was released, and the node has been uncordoned since, so it may run pods; end the repair with `kubectl rota undrain %s`.", t.node.Name)}
		}
		return step{condition: t.describeMaintenance()}
	}
	if !t.rebooted() && !t.record.HandedOver() {
		return step{condition: protocol.NewCondition(protocol.TurnReleased,
			"The turn was released, but its reboot may yet come; reboot %s by hand, and the cordon lifts once it is back.", t.node.Name)}
	}
	if t.record.Request != nil { // the reboot has served it, even if the node is not healthy
		after := t.edit(protocol.Released)
		removeServedRequest(after)
		return doing(back, t.write(action.Amend, after))
	}
	if missing := t.missingOnHost(); missing != "" {
		return step{condition: protocol.NewCondition(protocol.TurnReleased, "The turn was released, and the cordon waits for %s; repair %s.", missing, t.node.Name)}
	}
	// A daemon may need an ordinary pod beside it, which only a person can tell. One who has uncordoned the node has decided that it is fit.
	if missing := t.missingBeforeUncordon(); missing != "" && t.node.Cordoned {
		return step{condition: protocol.NewCondition(protocol.TurnReleased, "The turn was released, and the cordon waits for %s; repair %s, or uncordon it if it is fit for pods as it is.", missing, t.node.Name)}
	}
	if s, unanswered := t.awaitHook(protocol.AfterReboot, t.settings().Hooks.AfterReboot); len(unanswered) > 0 {
		return s
	}
	after := t.editAsBackInService(protocol.Done)
	after.Turn.Baseline = protocol.Baseline{}
	return doing(back, t.write(action.Finish, after))
}
