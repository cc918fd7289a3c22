package turn

// This file gives surged pods back to their ReplicaSets. It goes by the annotation on each pod, so
// it does not matter how the turn ended, or whether this coordinator began it.

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/eviction"
	"github.com/rota/rota/pkg/drain"
)

// endSurges takes one step for each surged pod that no turn needs to be so. The annotation goes last, once the
// pod has an owner again, so that the pod is still found if its ReplicaSet is deleted in between.
func (a *advance) endSurges() (writes []action.Action) {
	if a.Stale != nil || len(a.Missing.Coordinator) > 0 { // the ReplicaSets may not all be known
		return nil
	}
	for _, pod := range a.SurgedPods() {
		if pod.Node == "" || a.evictionMayArrive(pod) || pod.Detached() && a.keepsDetached(pod) || a.SurgeSetup().Problem != nil || a.Surge == nil {
			continue
		}
		switch adopted := pod.Annotations().Adopted; {
		case !adopted && a.ReplicaSetOf(pod) == nil:
			writes = append(writes, a.evictOrphan(pod)...)
		case pod.Detached():
			writes = append(writes, a.WritePod(action.Reattach, pod))
		case adopted:
			writes = append(writes, a.WritePod(action.EndSurge, pod))
		}
	}
	return writes
}

// evictOrphan evicts a pod whatever the policy says of its kind, since the deletion of its owner would have taken it along.
func (a *advance) evictOrphan(pod *cluster.Pod) (evict []action.Action) {
	batch := protocol.TurnID("orphan/" + pod.UID)
	memory := a.memory[batch]
	if a.Reached(memory.evicted.Add(evictAgainAfter)) {
		memory.evicted = a.Now()
		evict = append(evict, action.Evict{Turn: batch, Node: pod.Node, Rules: drain.Rules{EvictEmptyDir: true}, Pods: []drain.Pod{pod.Pod}, Orphan: true})
	}
	a.result.Memory[batch] = memory
	return evict
}

// evictionMayArrive keeps a pod out, since a ReplicaSet that adopts one deletes another, which could leave none. It
// also goes by the time, since the eviction may be one that an earlier coordinator asked for.
func (a *advance) evictionMayArrive(pod *cluster.Pod) bool {
	node := a.Node(pod.Node)
	return a.Leaving[pod.UID] ||
		pod.Detached() && node != nil && node.Turn != nil && a.MayBeEvicted(pod) && !a.Reached(node.Turn.Since().Add(eviction.UnknownEvictionTTL))
}

func (a *advance) keepsDetached(pod *cluster.Pod) bool {
	node := a.Node(pod.Node)
	return node != nil && node.Turn != nil && slices.Contains(node.Turn.Baseline.Surges, string(pod.UID)) &&
		(node.Turn.Phase == protocol.Draining || slices.Contains(a.keepSurges, node.Name))
}

// awaitEndOfSurges keeps a turn that has backed out from ending while a pod of its node is still surged. It ends
// with a live list, since opt-out takes the end of a turn to mean that Rota may be uninstalled.
func (t turn) awaitEndOfSurges() (s step, waits bool) {
	if len(t.record.Baseline.Surges) == 0 || t.Reached(t.record.Since().Add(t.settings().Recovery.Timeout)) {
		return step{}, false
	}
	s = doing("Giving its surged pods back to their ReplicaSets.")
	anySurged := func(pods []*cluster.Pod) bool {
		return slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return pod.Active && pod.Annotations().Surged != nil })
	}
	switch live, listed := t.Live.Pods[t.node.Name]; {
	case anySurged(t.PodsOn(t.node.Name)):
	case listed && !anySurged(live):
		return step{}, false
	case listed: // the cache is behind
		t.memory.listAgain = t.Now().Add(5 * time.Second)
		t.WakeAt(t.memory.listAgain)
	case t.Reached(t.memory.listAgain):
		s.actions = []action.Action{action.ListPods{Node: t.node.Name}}
	}
	return s, true
}
