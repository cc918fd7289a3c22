package turn

// When pods do not get ready on the first node with an update, Rota cordons that node and evicts
// them. The record is in that node's last turn, which may have ended, and claims the cordon.

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/pkg/drain"
)

// evictAgainAfter is the wait before an eviction outside a drain is asked for again.
const evictAgainAfter = 10 * time.Second

// beginMoveBack is the step of a turn, this node's or a later one's, whose pods are late on a node. It does nothing during a pause.
func (t turn) beginMoveBack(node *cluster.Node, release protocol.Release, late []*cluster.Pod) (s step, begins bool) {
	last := node.Turn.MoveBack
	late = slices.DeleteFunc(late, t.HasUntriedTemplate) // a pod of the old template that runs elsewhere would prove nothing
	if len(late) == 0 || t.Pause() != nil || last != nil && (last.By == t.record.ID || last.Verdict != protocol.VerdictCleared) {
		return step{}, false
	}
	after := node.Edit()
	after.Turn.MoveBack = t.PlanMoveBack(node, release, t.record.ID, late)
	if len(after.Turn.MoveBack.Pods) > 0 && !after.Cordoned {
		after.Cordoned, after.Turn.Marks.Cordon = true, true
	}
	s = t.describeMoveBack(after)
	s.actions = []action.Action{action.WriteNode{Step: action.MoveBack, Before: node, After: after}}
	return s, true
}

// awaitMoveBack keeps the slot of a turn that has backed out, until it is clear why its pods failed on the first node.
func (t turn) awaitMoveBack() (s step, waits bool) {
	first := t.testedNode()
	if first == nil {
		return step{}, false
	}
	if moved := first.Turn.MoveBack; moved.IsOpen() && moved.By == t.record.ID {
		return t.describeMoveBack(first), true
	}
	return t.beginMoveBack(first, t.record.PodTest.Release, t.latePodsOn(first))
}

// judgeOwnPods is the step of a first node whose own pods have come back to it, and do not get ready.
func (t turn) judgeOwnPods() (s step, waits bool) {
	if t.record.MoveBack.IsOpen() {
		return t.moveBack(), true
	}
	if t.record.Booted == nil || t.record.RolledBack() || t.missingOnNode() != "" || !t.Ledger.IsCanary(t.node, t.record) {
		return step{}, false
	}
	return t.beginMoveBack(t.node, t.record.Brought(), t.Late(t.TrialOn(t.node, t.record.Baseline.Workloads, t.node.Cordoned), t.record.Since()))
}

// moveBack evicts the pods, and acts on the verdict. The version is blocked before the record says so, so that no crash can lose the block.
func (t turn) moveBack() step {
	moved, s := t.record.MoveBack, t.describeMoveBack(t.node)
	judged := t.Judge(t.node, moved)
	switch {
	case t.Ledger.Overrules(t.node):
		judged = moved.With(protocol.VerdictCleared)
	case judged.IsOpen() && t.Ledger.BlockOf(moved.Release) != nil: // a person has given the verdict
		judged = moved.With(protocol.VerdictBad)
	case judged.IsOpen():
		s.actions = t.evictUnreadyPods()
		return s
	}
	s.overdue = false
	if block, due := t.Ledger.BlockAfterMoveBack(t.node, judged); judged.IsBad() && due && t.Ledger.BlockOf(moved.Release) == nil {
		s.actions = []action.Action{block}
		return s
	}
	s.actions = []action.Action{t.write(action.Amend, t.editWithVerdict(judged))}
	return s
}

func (t turn) editWithVerdict(judged *protocol.MoveBack) *cluster.Node {
	after := t.edit(t.record.Phase)
	after.Turn.MoveBack = judged
	returnToService(after)
	return after
}

func (t turn) evictUnreadyPods() []action.Action {
	var pods []drain.Pod
	for _, pod := range t.PodsOn(t.node.Name) {
		if pod.Active && !pod.Ready && slices.Contains(t.record.MoveBack.Pods, string(pod.UID)) {
			pods = append(pods, pod.Pod)
		}
	}
	if _, underWay := t.Evicting[t.record.ID]; underWay || len(pods) == 0 || !t.node.Cordoned || t.Pause() != nil || !t.Reached(t.memory.evicted.Add(evictAgainAfter)) {
		return nil
	}
	t.memory.evicted = t.Now()
	return []action.Action{action.Evict{Turn: t.record.ID, Node: t.node.Name, Rules: t.DrainRules(t.node), Pods: pods}}
}

// describeMoveBack says how an open move-back on a node stands. It needs a person once no verdict has come in time.
func (t turn) describeMoveBack(node *cluster.Node) step {
	moved := node.Turn.MoveBack
	seen, due := moved.Evidence(node.Name), moved.Since.Add(t.Settings(node).Recovery.Timeout)
	if len(moved.Pods) > 0 && !t.Reached(due) {
		return step{condition: protocol.NewCondition(protocol.VersionSuspect, "With %s, %s. Rota has cordoned that node, and moves its unready pods away to see whether the update is at fault.",
			describeUpdate(moved.Release), seen).EndingAt(due)}
	}
	return step{overdue: true, condition: protocol.NewCondition(protocol.VersionSuspect, "With %s, %s, and no such pod has run on a node without the update since, so the cause is not known. "+
		"Look at that pod; then block the version, or go on with %s.", describeUpdate(moved.Release), seen, releaseCommand(node.Name))}
}
