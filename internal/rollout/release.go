package rollout

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// release ends the turn on the Node before its slot is freed (rule 4). If the
// reboot may yet come, or the node is not well, the cordon stays (rule 5).
func (t turn) release() protocol.Condition {
	phase := t.record.Phase
	var after *cluster.Node
	if !t.replaced() && (t.accepted() || phase == protocol.Verifying || t.undoable() && t.rebooted()) {
		after = t.edit(protocol.Released)
		after.Turn.Outcome, after.Turn.Unrecovered = protocol.OutcomeReleased, t.leftShort()
		releaseToAutoscalers(after)
	} else {
		after = t.done(protocol.OutcomeReleased)
		if t.undoable() {
			t.backOff(after)
		}
	}
	after.Turn.Suspect = t.suspect()
	t.write(Release, after)
	return inProgress("Releasing the turn.")
}

// suspect reports whether the node came back broken on a version that no other has proven.
func (t turn) suspect() bool {
	target := t.record.Goal()
	return target.Version != "" && !t.record.Untried && !proven(&t.books.Roll, target, true) && t.record.Phase != protocol.BackingOut && t.rebooted() &&
		(t.record.Phase != protocol.Settling || t.awaitedOfHost()+t.awaitedResident() != "")
}

// awaitReturn lifts a released turn's cordon once the node is back and well.
func (t turn) awaitReturn() protocol.Condition {
	if !t.rebooted() {
		return releasedBeforeReboot(t.node.Name)
	}
	after := t.edit(protocol.Released)
	removeServed(after)
	switch awaited := t.awaitedBeforeUncordon(); {
	case t.record.Request != nil:
		t.write(Amend, after)
	case awaited != "":
		return releasedUnwell(t.node.Name, awaited)
	default:
		if keys, _ := t.unanswered(protocol.AfterReboot, t.Policy.Hooks.AfterReboot); len(keys) > 0 {
			return awaitingHook(protocol.AfterReboot, keys)
		}
		after = t.leaveReboot(protocol.Done)
		after.Turn.Baseline = protocol.Baseline{}
		t.write(Finish, after)
	}
	return inProgress("The released node is back.")
}
