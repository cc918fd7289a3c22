package eviction

import (
	"maps"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/workload"
	"github.com/rota/rota/pkg/drain"
)

const (
	// retryAfter is the wait after a refused eviction. retryBlockedAfter is the wait while
	// the pod's budget is seen to be closed: a budget that opens is acted on at once, so that retry is only a safeguard.
	retryAfter, retryBlockedAfter = 10 * time.Second, 20 * time.Second
	// headStart is how long the other pods wait for those that a budget blocks.
	headStart = 10 * time.Second
)

// Next gives the evictions to ask for now, which may be none, and a copy of the attempts that includes them.
func (d Drain) Next() (action.Evict, Attempts) {
	evict := action.Evict{Turn: d.turn.ID, Node: d.node.Name, Rules: d.view.DrainRules(d.node)}
	attempts := Attempts{}
	maps.Copy(attempts, d.attempts)
	if _, underWay := d.view.Evicting[d.turn.ID]; underWay {
		return evict, attempts
	}

	candidates := d.candidates()
	for _, pod := range d.throttle(candidates) {
		evict.Pods = append(evict.Pods, pod.Pod)
		// A pod keeps its last answer until the next one comes, so that status goes on naming the cause of a refusal.
		last, asked := attempts[pod.UID]
		if !asked {
			last.Remaining = drain.Remaining{Pod: pod.Pod, Why: drain.Deferred}
		}
		last.at = d.view.Now()
		attempts[pod.UID] = last
	}
	// Record the budget's version for every candidate, chosen or not. Otherwise the next
	// decision would take the budget for newly opened again, and retry pods for which it has no room.
	for _, pod := range candidates {
		if last, asked := attempts[pod.UID]; asked {
			last.budgetVersion = versionOf(d.view.BudgetOf(pod))
			attempts[pod.UID] = last
		}
	}
	return evict, attempts
}

// Surges gives the writes that take pods out of their ReplicaSets. A pod that carries the record of an earlier surge waits until that has ended.
func (d Drain) Surges() (writes []action.Action) {
	for _, pod := range d.candidates() {
		if hold := d.holdOf(pod); hold != nil && hold.Cause == workload.SurgeDue && pod.Annotations().Surged == nil && !d.view.SurgeSetupIsStale() {
			writes = append(writes, d.view.WritePod(action.Detach, pod))
		}
	}
	return writes
}

// candidates narrows the pods that are due to those that should go first.
func (d Drain) candidates() []*cluster.Pod {
	only := func(keep func(*cluster.Pod) bool) []*cluster.Pod {
		return slices.DeleteFunc(slices.Clone(d.due), func(pod *cluster.Pod) bool { return !keep(pod) || d.isLeaving(pod) || d.followsASibling(pod) })
	}

	// No other workload is disturbed while a pod is left that is known to fail the drain.
	blockers := slices.DeleteFunc(slices.Clone(d.pods), func(pod *cluster.Pod) bool {
		return !d.isKnownBlocker(pod) || d.isLeaving(pod) || !slices.Contains(d.due, pod) && !d.view.BudgetBlocks(pod)
	})
	if len(blockers) > 0 {
		// A storage operator lets its pod go only once the node's volumes have detached, so the pods that can take theirs elsewhere do.
		byOperator := !slices.ContainsFunc(blockers, func(pod *cluster.Pod) bool { return !pod.OfCustomResource() })
		return only(func(pod *cluster.Pod) bool {
			return d.isKnownBlocker(pod) || byOperator && len(pod.Claims) > 0 && d.view.CouldMove(pod)
		})
	}
	// Pods that a budget blocks get a head start. The others follow even if those
	// stay, since some storage operators let their pods go only once the others have left.
	if blocked := only(func(pod *cluster.Pod) bool { return d.view.BudgetBlocks(pod) && !d.view.Surges(pod) }); len(blocked) > 0 && !d.attempts.anySucceeded() && !d.view.Reached(d.turn.Since().Add(headStart)) {
		return blocked
	}
	return only(func(*cluster.Pod) bool { return true })
}

// followsASibling reports whether a pod that can run only here must let one of its workload go first that can
// move. Otherwise that one would wait for this one's replacement, which cannot start until the drain has ended.
func (d Drain) followsASibling(pod *cluster.Pod) bool {
	alike := len(pod.Claims) == 0 && !pod.OfCustomResource()
	return !alike && pod.Ready && slices.ContainsFunc(d.due, func(other *cluster.Pod) bool {
		return other != pod && other.Owner.UID == pod.Owner.UID && other.Ready && !d.isLeaving(other) && d.view.CouldMove(other)
	}) && !d.view.CouldMove(pod)
}

// throttle keeps the pods that have not been asked for yet, those that were refused a while
// ago, and as many as a budget has newly made room for. It never keeps a pod that its workload cannot spare.
func (d Drain) throttle(pods []*cluster.Pod) (chosen []*cluster.Pod) {
	v := d.view
	v.Leaving = maps.Clone(v.Leaving) // a copy, in which each chosen pod counts as gone
	spent := map[*cluster.Budget]int{}
	for _, pod := range pods {
		last, asked := d.attempts[pod.UID]
		budget := v.BudgetOf(pod)
		opened := last.Why == drain.Budget && last.budgetVersion != versionOf(budget) && (budget == nil || spent[budget] < budget.Allowed)
		wait := retryAfter
		if last.Why == drain.Budget && v.BudgetBlocks(pod) {
			wait = retryBlockedAfter
		}
		if (!asked || opened || v.Reached(last.at.Add(wait))) && v.HoldOf(pod, d.node, d.turn) == nil && !v.IsLeftToRun(pod, d.node) {
			chosen, v.Leaving[pod.UID] = append(chosen, pod), true
			spent[budget]++
		}
	}
	return chosen
}

func versionOf(budget *cluster.Budget) string {
	if budget == nil {
		return ""
	}
	return budget.ResourceVersion
}
