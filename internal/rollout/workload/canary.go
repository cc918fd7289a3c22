package workload

// This file judges a new version by the pods that run, or do not run, on its first node.

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// isOrdinary reports whether a pod needs all that a node offers. Daemons and Rota's own pods have been checked in the turn already.
func isOrdinary(pod *cluster.Pod) bool {
	return pod.Class() == drain.Ordinary && !pod.Coordinator && !pod.Batch
}

// OrdinaryPods counts those on a node.
func (v View) OrdinaryPods(node *cluster.Node) (ready, unready int) {
	for _, pod := range v.PodsOn(node.Name) {
		if isOrdinary(pod) && v.dependable(pod) {
			ready++
		} else if isOrdinary(pod) {
			unready++
		}
	}
	return ready, unready
}

// couldGoTo reports whether the replacement of an ordinary pod could start on the first node.
func (v View) couldGoTo(first *cluster.Node, pod *cluster.Pod, rules drain.Rules) bool {
	if !isOrdinary(pod) || v.Stays(rules, pod) || pod.Node == first.Name || !first.Schedulable() {
		return false
	}
	_, workload, ok := v.workloadOf(pod)
	r := v.replacementOf(pod, workload)
	return ok && !r.sharesAnAttachment() && r.startsOn(first)
}

// canTest also requires that the pod's workload is well, so that a replacement that fails is news.
func (v View) canTest(first *cluster.Node, pod *cluster.Pod, rules drain.Rules) bool {
	if !v.steady(pod) || !v.couldGoTo(first, pod, rules) {
		return false
	}
	record, _, _ := v.workloadOf(pod)
	return v.Whole(record)
}

// HasPodFor reports whether a node has a pod that could run on the first node.
func (v View) HasPodFor(node, first *cluster.Node) bool {
	rules := v.DrainRules(node)
	return slices.ContainsFunc(v.PodsOn(node.Name), func(pod *cluster.Pod) bool { return v.couldGoTo(first, pod, rules) })
}

// CanTest reports whether it has one with which to test the first node now.
func (v View) CanTest(node, first *cluster.Node) bool {
	rules := v.DrainRules(node)
	return slices.ContainsFunc(v.PodsOn(node.Name), func(pod *cluster.Pod) bool { return v.canTest(first, pod, rules) })
}

// PodToHandOver picks the pod that is safest to lose: one with a ready sibling or a surge and no volume, or else with no volume. It may be nil.
func (v View) PodToHandOver(node, first *cluster.Node) (best *cluster.Pod) {
	rules, leastRisk := v.DrainRules(node), 0
	for _, pod := range v.PodsOn(node.Name) {
		if !v.canTest(first, pod, rules) || v.BudgetBlocks(pod) && !v.Surges(pod) || v.OverlappingBudgets(pod) != nil {
			continue
		}
		_, workload, _ := v.workloadOf(pod)
		var risk int
		if count(workload.Pods, v.dependable) < 2 && !v.Surges(pod) {
			risk += 4
		}
		if len(pod.Claims) > 0 {
			risk += 2
		}
		if pod.Essential {
			risk++
		}
		if best == nil || risk < leastRisk {
			best, leastRisk = pod, risk
		}
	}
	return best
}

// Trial is how the workloads that a turn has displaced are doing on one node.
type Trial struct {
	// Failing are their pods on that node that are not ready, and that are missed.
	Failing []*cluster.Pod
	// Unplaced means that some replacement has yet to be made, or to be looked at by the scheduler.
	Unplaced bool
}

// TrialOn leaves out the workloads that were short of pods before the turn, since those may fail anywhere.
func (v View) TrialOn(first *cluster.Node, records []protocol.Workload, stillCordoned bool) (trial Trial) {
	for _, record := range records {
		workload := v.lookUp(record)
		ready, wanted := v.readyCount(record, workload, stillCordoned)
		if ready >= wanted || record.Short || v.leftShort(record) {
			continue
		}
		var placed int
		for _, pod := range workload.Pods {
			if pod.Active && !v.Leaving[pod.UID] && !pod.Detached() && (pod.Node != "" || pod.NotReadyReason != "") {
				placed++
			}
			if pod.Active && pod.Node == first.Name && !pod.Ready {
				trial.Failing = append(trial.Failing, pod)
			}
		}
		trial.Unplaced = trial.Unplaced || placed < wanted
	}
	return trial
}

// HasUntriedTemplate reports whether a pod is of a rollout that has no ready pod yet, and so may fail on any node.
func (v View) HasUntriedTemplate(pod *cluster.Pod) bool {
	_, workload, _ := v.workloadOf(pod)
	alike := func(other *cluster.Pod) bool {
		return other.Owner.UID == pod.Owner.UID && other.Revision() == pod.Revision()
	}
	return count(workload.Pods, alike) < len(workload.Pods) && !slices.ContainsFunc(workload.Pods, func(other *cluster.Pod) bool { return alike(other) && other.Ready })
}

// Late keeps the failing pods that have had recovery.timeout to get ready, counted from no earlier than a time.
func (v View) Late(trial Trial, since time.Time) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(trial.Failing), func(pod *cluster.Pod) bool {
		created := time.Unix(pod.Created+1, 0) // the API rounds it down
		return !v.Reached(slices.MaxFunc([]time.Time{since, created}, time.Time.Compare).Add(v.Settings(v.Node(pod.Node)).Recovery.Timeout))
	})
}

// PlanMoveBack lists a node's unready pods that could run elsewhere. Only the workloads of the late ones are judged, since the rest may just be starting.
func (v View) PlanMoveBack(node *cluster.Node, release protocol.Release, by protocol.TurnID, late []*cluster.Pod) *protocol.MoveBack {
	moved := &protocol.MoveBack{Release: release, By: by, Since: v.Stamp()}
	for _, pod := range late {
		if record, workload, ok := v.workloadOf(pod); ok && protocol.FindWorkload(moved.Workloads, record.UID) == nil {
			record.Ready = count(workload.Pods, v.servesWithout(node, release))
			moved.Workloads = append(moved.Workloads, record)
		}
	}
	if !slices.ContainsFunc(late, v.CouldMove) {
		return moved
	}
	rules := v.DrainRules(node)
	for _, pod := range v.PodsOn(node.Name) {
		_, _, replaced := v.workloadOf(pod)
		if _, protected := rules.Protects(pod.Pod); replaced && isOrdinary(pod) && !pod.Ready && !protected && !v.Stays(rules, pod) && v.CouldMove(pod) {
			moved.Pods = append(moved.Pods, string(pod.UID))
		}
	}
	return moved
}

// without returns the test of whether a pod is on a node that has not taken the update which this one has.
func (v View) without(updated *cluster.Node, release protocol.Release) func(*cluster.Pod) bool {
	return func(pod *cluster.Pod) bool {
		node := v.Node(pod.Node)
		return node != nil && node.Name != updated.Name && !node.RunsExactly(release)
	}
}

func (v View) servesWithout(updated *cluster.Node, release protocol.Release) func(*cluster.Pod) bool {
	without := v.without(updated, release)
	return func(pod *cluster.Pod) bool { return without(pod) && v.dependable(pod) }
}

// Judge gives the move-back with its verdict, which is empty if there is none yet. One workload that runs
// again without the update makes that bad. It is cleared if each workload is well again, or fails without it too.
func (v View) Judge(node *cluster.Node, moved *protocol.MoveBack) *protocol.MoveBack {
	late, open := v.Reached(moved.Since.Add(v.Settings(node).Recovery.Timeout)), false
	without := v.without(node, moved.Release)
	for _, record := range moved.Workloads {
		workload := v.lookUp(record)
		hasLeft := len(moved.Pods) > 0 && !slices.ContainsFunc(workload.Pods, func(pod *cluster.Pod) bool { return pod.Active && slices.Contains(moved.Pods, string(pod.UID)) })
		readyHere := slices.ContainsFunc(workload.Pods, func(pod *cluster.Pod) bool { return pod.Node == node.Name && pod.Ready })
		failsThereToo := slices.ContainsFunc(workload.Pods, func(pod *cluster.Pod) bool { return pod.Running && !v.steady(pod) && without(pod) })
		switch {
		case hasLeft && !readyHere && count(workload.Pods, v.servesWithout(node, moved.Release)) > record.Ready:
			bad := moved.With(protocol.VerdictBad)
			bad.Workloads = []protocol.Workload{record}
			return bad
		case count(workload.Pods, func(pod *cluster.Pod) bool { return v.dependable(pod) && !pod.Detached() }) < v.wants(record, workload) && (!late || !hasLeft || !failsThereToo):
			open = true
		}
	}
	if open {
		return moved
	}
	return moved.With(protocol.VerdictCleared)
}
