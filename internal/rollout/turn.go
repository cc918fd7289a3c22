package rollout

import (
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// answerTimeout is how long the agent has to acknowledge, and again to accept.
const answerTimeout = 2 * time.Minute

// turn is one node's turn during one decision.
type turn struct {
	*decider
	node   *cluster.Node
	record *protocol.Turn
	slot   *protocol.Slot // nil if the Lease has none for this record
}

func (d *decider) turn(node *cluster.Node, slot *protocol.Slot) turn {
	return turn{d, node, node.Turn, slot}
}

// newTurn is a slot's turn before its first write.
func (d *decider) newTurn(node *cluster.Node, slot protocol.Slot) turn {
	record := &protocol.Turn{ID: slot.Turn, BootID: node.BootID, Times: map[protocol.Phase]time.Time{}}
	if last := node.Turn; last != nil {
		record.Failures, record.Blocker, record.NotBefore = last.Failures, last.Blocker, last.NotBefore
		record.NoOpReboots = streakOf(node)
	}
	return turn{d, node, record, &slot}
}

// move asks for the turn's next write, if it is due, and says how things stand.
func (t turn) move() protocol.Condition {
	t.remember(t.record.ID) // in every pass, or evictions that the cache does not show yet are forgotten
	phase := t.record.Phase
	early := phase == protocol.Preparing || phase == protocol.Draining || phase == protocol.Rebooting
	switch {
	case t.released(t.record.ID) && phase != protocol.Released:
		return t.release()
	case t.replaced() && t.slot.Committed && phase != protocol.BackingOut:
		return t.lose()
	case t.record.Marks.Cordon && !t.node.Cordoned && !t.undoable():
		return t.dropCordonClaim()
	case early && t.rebooted() && !t.replaced():
		return t.verify()
	case !early && phase != protocol.BackingOut && t.judgeVersion():
		return inProgress("The host came back on its old version.")
	}
	if t.undoable() {
		if cause := t.causeToBackOut(); cause != nil {
			return t.backOut(*cause)
		}
	}
	if t.Stale != nil && phase != protocol.Rebooting {
		return apiUnavailable(t.Stale)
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
		return t.awaitReturn()
	}
}

// edit starts a write that puts the record in a phase.
func (t turn) edit(phase protocol.Phase) *cluster.Node {
	node := *t.node
	node.Turn = t.record
	after := node.Edit()
	if phase != t.record.Phase {
		after.Turn.Phase, after.Turn.Times[phase] = phase, t.stamp()
	}
	return after
}

func (t turn) write(step Step, after *cluster.Node) {
	t.act(WriteNode{Step: step, Before: t.node, After: after})
}

func (t turn) rebooted() bool { return t.node.Rebooted(t.record) }

// replaced reports whether another machine has taken over the Node.
func (t turn) replaced() bool {
	return t.slot != nil && t.slot.MachineID != "" && t.node.MachineID != "" && t.slot.MachineID != t.node.MachineID
}

func (t turn) accepted() bool { return t.node.Accepted(t.record) }

// undoable reports whether it is still certain that this turn causes no reboot.
func (t turn) undoable() bool {
	phase := t.record.Phase
	return phase == protocol.Preparing || phase == protocol.Draining || phase == protocol.Rebooting && !t.accepted()
}

// noteNeed records what a reboot from here on would serve.
func (t turn) noteNeed(after *cluster.Node) {
	after.Turn.Request = nil
	if request := t.node.UserAnnotation(protocol.KeyRequest); request.Set {
		after.Turn.Request = &request.Text
	}
	if report := t.node.Report; report != nil {
		after.Turn.Need, after.Turn.OS, after.Turn.From, after.Turn.Target = report.Need, report.OS, report.Version, report.Update()
	}
}

func (t turn) grant() protocol.Condition {
	after := t.edit(protocol.Rebooting)
	t.noteNeed(after)
	after.Turn.Baseline.Containers = t.containers()
	t.write(Grant, after)
	return inProgress("Granting the reboot.")
}

// rebooting lets no timer end an accepted turn: only a new boot or a release does.
func (t turn) rebooting() protocol.Condition {
	if t.accepted() {
		return t.overdueOr("the host to come back with a new boot id")
	}
	if report := t.node.Report; report.Accepted == t.record.ID {
		return t.fail(either(t.hostObstacle(t.node), rebootRefused(t.node.Name)))
	}
	if t.reached(t.record.Since().Add(answerTimeout)) {
		return t.fail(t.agentSilent("accept its grant"))
	}
	return inProgress("Waiting for the agent to accept its grant.")
}

func (t turn) agentSilent(task string) protocol.Condition {
	return either(t.agentUnauthorized(), agentSilent(t.node.Name, task))
}

// overdueOr says what the turn waits for, as an alarm once rebootTimeout is over.
func (t turn) overdueOr(awaited string) protocol.Condition {
	since, granted := t.record.Times[protocol.Rebooting]
	if !granted {
		since = t.record.Times[protocol.Verifying]
	}
	if t.reached(since.Add(t.Policy.RebootTimeout)) {
		t.stalled = append(t.stalled, t.node.Name)
		return overdue(t.node.Name, since, awaited)
	}
	return inProgress("Waiting for " + awaited + ".")
}

// dropCordonClaim follows a person's uncordon, so that their next cordon is not
// taken for ours.
func (t turn) dropCordonClaim() protocol.Condition {
	after := t.edit(t.record.Phase)
	after.Turn.Marks.Cordon = false
	t.write(Amend, after)
	return inProgress("Someone uncordoned the node.")
}

// lose handles a Node that another machine took over during its reboot.
func (t turn) lose() protocol.Condition {
	lost := nodeLost(*t.slot)
	if t.toleratesLoss() {
		t.losing = true
		t.write(Finish, t.done(protocol.OutcomeLost))
	} else {
		t.stops = append(t.stops, lost)
	}
	return lost
}

// removeServed removes the request that the reboot has answered. One for a
// version lasts until the node runs it.
func removeServed(after *cluster.Node) {
	served, request := after.Turn.Request, after.UserAnnotation(protocol.KeyRequest)
	if served != nil && request.Set && request.Text == *served && !asksForVersion(after) {
		after.RemoveKey(protocol.KeyRequest)
	}
	after.Turn.Request = nil
}

// done starts the write that ends a turn.
func (t turn) done(outcome protocol.Outcome) *cluster.Node {
	after := t.edit(protocol.Done)
	undoMarks(after)
	after.Turn.Outcome, after.Turn.Baseline, after.Turn.Request = outcome, protocol.Baseline{}, nil
	after.Turn.Unrecovered = t.leftShort()
	return after
}

func either(first *protocol.Condition, otherwise protocol.Condition) protocol.Condition {
	if first != nil {
		return *first
	}
	return otherwise
}
