package rollout

import "github.com/rota/rota/internal/protocol"

func (t turn) prepare() {
	after := t.edit(protocol.Preparing)
	t.noteNeed(after)
	after.Turn.Baseline = t.baseline()
	startHook(after, protocol.BeforeDrain, t.Policy.Hooks.BeforeDrain)
	t.write(Prepare, after)
}

func (t turn) preparing() protocol.Condition {
	hostErr := t.hostObstacle(t.node)
	if hostErr == nil && t.node.Report.Acknowledged == t.record.ID {
		return t.acknowledged()
	}
	if hostErr != nil && t.node.Report != nil && t.node.Report.Fault != nil &&
		t.node.Report.Fault.Source == protocol.FaultLogind {
		return t.fail(*hostErr)
	}
	if t.reached(t.record.Since().Add(answerTimeout)) {
		return t.fail(either(hostErr, t.agentSilent("acknowledge its turn")))
	}
	t.decider.preparing = true
	return either(hostErr, inProgress("Waiting for the agent to acknowledge its turn."))
}

// acknowledged makes the last checks that cost no eviction.
func (t turn) acknowledged() protocol.Condition {
	if keys, started := t.unanswered(protocol.BeforeDrain, t.Policy.Hooks.BeforeDrain); len(keys) > 0 {
		if started && t.drainTimedOut() {
			return t.fail(hookTimedOut(keys, t.Policy.Drain.Timeout))
		}
		return awaitingHook(protocol.BeforeDrain, keys)
	}
	if leaving := t.leaving(t.PodsOn(t.node.Name)); t.Policy.Drain.CheckReplacements && len(leaving) > 0 {
		switch refusal, checked := t.Live.Replacements[t.record.ID]; {
		case !checked:
			t.act(CheckReplacements{t.record.ID, leaving})
			return inProgress("Checking that its pods' replacements would be admitted.")
		case refusal != nil:
			return t.fail(replacementRefused(refusal))
		}
	}
	return t.cordon()
}

func (t turn) cordon() protocol.Condition {
	after := t.edit(protocol.Draining)
	t.noteNeed(after)
	after.Turn.Baseline = t.baseline()
	endHook(after)
	setMarks(after)
	t.write(Cordon, after)
	return inProgress("Cordoning the node.")
}
