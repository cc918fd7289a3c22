package eviction

import (
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/workload"
	"github.com/rota/rota/pkg/drain"
)

// Progress is how a drain stands.
type Progress struct {
	// Probes look for why a workload has no other ready pod.
	Probes []action.Action
	// left are the pods that are still on the node. The one that explains most about the wait comes first.
	left    []drain.Remaining
	blocker *blocker
}

// blocker is what keeps a pod from being evicted. Its two texts are clauses of a message.
type blocker struct {
	reason          protocol.Reason
	problem, remedy string
}

// Progress joins the pods that are left with the answers to their evictions so far.
func (d Drain) Progress() (p Progress) {
	for _, pod := range d.due {
		answer := drain.Remaining{Pod: pod.Pod, Why: drain.Deferred}
		if last, asked := d.attempts[pod.UID]; asked {
			answer = last.Remaining
		}
		p.left = append(p.left, answer)
	}
	p.left = append(p.left, d.later...)
	order := []drain.Why{drain.Refused, drain.Budget, drain.Unanswered, drain.Bare, drain.EmptyDir, drain.Leaving, drain.Deferred}
	slices.SortStableFunc(p.left, func(a, b drain.Remaining) int { return slices.Index(order, a.Why) - slices.Index(order, b.Why) })
	p.blocker, p.Probes = d.findBlocker(p.left[0])
	return p
}

func (d Drain) findBlocker(first drain.Remaining) (*blocker, []action.Action) {
	if at := slices.IndexFunc(d.pods, func(pod *cluster.Pod) bool { return pod.UID == first.Pod.UID }); first.Err != nil && d.refusalStands(d.pods[at]) {
		return d.evictionRefused(first), nil
	}
	// A critical pod is not asked for while other pods remain, and those wait for it if it failed the last drain.
	for _, pod := range d.pods {
		if d.isKnownBlocker(pod) && d.view.BudgetBlocks(pod) && !slices.Contains(d.due, pod) {
			return d.evictionRefused(drain.Remaining{Pod: pod.Pod, Why: drain.Budget, Budget: d.view.BudgetOf(pod).Name}), nil
		}
	}
	for _, pod := range d.due {
		switch hold := d.holdOf(pod); {
		case hold == nil, hold.Cause == workload.SurgeDue && !slices.Contains(d.candidates(), pod): // its surge waits for another pod
		case hold.Cause == workload.NoSurge:
			return &blocker{protocol.AwaitingPods, fmt.Sprintf("pod %s %s", pod.Pod, hold.Why), "fix that, or remove its " + protocol.KeySurge}, nil
		case hold.Cause == workload.SurgeDue || hold.Cause == workload.SurgeUnderWay:
			cause, _ := d.view.Explain(hold.Workload, d.turn.Since())
			problem := fmt.Sprintf("pod %s of %s stays until its replacement is available%s", pod.Pod, hold.Workload, protocol.Parenthesize(phrase.Clause(cause)))
			return &blocker{protocol.AwaitingPods, problem, "look at the new pod"}, nil
		case hold.Cause == workload.NoReplacement:
			problem := fmt.Sprintf("pod %s of %s would not come back, because %s", pod.Pod, hold.Workload, hold.Why)
			return &blocker{protocol.ReplacementRefused, problem, "fix that"}, nil
		default:
			cause, probes := d.view.Explain(hold.Workload, d.turn.Since())
			problem := fmt.Sprintf("pod %s is the last ready one of %s%s", pod.Pod, hold.Workload, protocol.Parenthesize(phrase.Clause(cause)))
			return &blocker{protocol.LastReadyPod, problem, "get another of its pods ready"}, probes
		}
	}
	return nil, nil
}

// refusalStands reports whether the last answer to a pod's eviction still explains the wait. Once Rota itself
// keeps the pod, it no longer asks, so the answer then counts only while the pod's budgets would give it again.
func (d Drain) refusalStands(pod *cluster.Pod) bool {
	return d.holdOf(pod) == nil || d.view.BudgetBlocks(pod) || d.view.OverlappingBudgets(pod) != nil
}

// holdOf gives what keeps Rota itself from evicting a pod that is still on the node, or nil.
func (d Drain) holdOf(pod *cluster.Pod) *workload.Hold {
	if d.view.Leaving[pod.UID] {
		return nil
	}
	return d.view.HoldOf(pod, d.node, d.turn)
}

func (d Drain) evictionRefused(pod drain.Remaining) *blocker {
	if pod.Why != drain.Budget {
		return &blocker{protocol.DrainFailing, fmt.Sprintf("evicting pod %s fails (%s)", pod.Pod, phrase.Clause(pod.Err.Error())), "fix the cause of that error"}
	}
	return &blocker{
		protocol.DisruptionBudget,
		fmt.Sprintf("PodDisruptionBudget %s/%s allows no eviction of pod %s", pod.Pod.Namespace, protocol.Clean(pod.Budget), pod.Pod),
		fmt.Sprintf("get more of its pods ready, relax it, or annotate %s with %s or %s", d.node.Name, protocol.KeySkipPods, protocol.KeySkipDrain),
	}
}

// UnderWay is the condition of a drain that still has time.
func (p Progress) UnderWay() protocol.Condition {
	left := phrase.Count(len(p.left), "pod")
	if p.blocker == nil {
		return protocol.NewCondition(protocol.InProgress, "Draining, with %s left, such as %s.", left, p.left[0].Pod)
	}
	return protocol.NewCondition(p.blocker.reason, "Draining, with %s left, but %s; if that lasts, %s.", left, p.blocker.problem, p.blocker.remedy)
}

// TimedOut is the condition of a drain that has run out of time.
func (p Progress) TimedOut(timeout time.Duration) protocol.Condition {
	cause := p.blocker
	if cause == nil {
		cause = &blocker{protocol.DrainFailing, fmt.Sprintf("pod %s has not left", p.left[0].Pod), "look at its finalizers and grace period, or raise drain.timeout"}
	}
	return protocol.NewCondition(cause.reason, "The drain did not end within %s, as %s; %s.", timeout, cause.problem, cause.remedy)
}

// maxBlockers bounds the workloads that a turn's record lists as having failed its drain.
const maxBlockers = 64

// Blockers gives the workloads with a pod whose eviction was refused, or that could not be spared. Those
// from the last drain stay on the list while they have a pod here, since this one may not have asked for it.
func (d Drain) Blockers() (keys []string) {
	for _, pod := range d.pods {
		key := string(d.view.Key(pod))
		blocks := d.attempts.Refused(pod.UID) || d.holdOf(pod) != nil || d.isKnownBlocker(pod)
		if blocks && !d.isLeaving(pod) && len(keys) < maxBlockers && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
