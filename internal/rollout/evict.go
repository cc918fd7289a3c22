package rollout

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/pkg/drain"
)

const (
	// retryAfter paces a refused eviction. A budget that opens is acted on at
	// once, so asking while it is seen to be closed is only a safeguard.
	retryAfter, retryBlockedAfter = 10 * time.Second, 20 * time.Second
	// headStart is how long the other pods wait for those that a budget blocks.
	headStart = 10 * time.Second
)

// blocked reports whether a pod's budget allows no disruption now.
func (d *decider) blocked(pod *cluster.Pod) bool {
	budget := d.BudgetOf(pod)
	return budget != nil && budget.Allowed == 0 && pod.Ready
}

// choose narrows the pods that are due to those worth asking for now.
func (t turn) choose(pods, due []*cluster.Pod) []*cluster.Pod {
	attempts := t.remember(t.record.ID).attempts
	leaving := func(pod *cluster.Pod) bool {
		return pod.Class() == drain.Terminating || attempts[pod.UID].Why == drain.Leaving
	}
	only := func(keep func(*cluster.Pod) bool) []*cluster.Pod {
		return slices.DeleteFunc(slices.Clone(due), func(pod *cluster.Pod) bool { return !keep(pod) || leaving(pod) })
	}

	// A retry moves nothing else for a drain that would fail as the last one did.
	isBlocker := func(pod *cluster.Pod) bool { return string(pod.UID) == t.record.Blocker }
	if at := slices.IndexFunc(pods, isBlocker); at >= 0 && !leaving(pods[at]) {
		if slices.Contains(due, pods[at]) || t.blocked(pods[at]) {
			return t.paced(only(isBlocker))
		}
	}
	// The rest do follow: some storage pods are let go only once they have left.
	if first := only(t.blocked); len(first) > 0 && !t.remember(t.record.ID).evicted() &&
		!t.reached(t.record.Since().Add(headStart)) {
		return t.paced(first)
	}
	return t.paced(only(func(*cluster.Pod) bool { return true }))
}

// paced keeps the pods not yet asked for, those refused a while ago, and as
// many as a budget has newly made room for.
func (t turn) paced(pods []*cluster.Pod) []*cluster.Pod {
	var chosen []*cluster.Pod
	spent := map[*cluster.Budget]int{}
	for _, pod := range pods {
		last, asked := t.remember(t.record.ID).attempts[pod.UID]
		budget := t.BudgetOf(pod)
		opened := last.Why == drain.Budget && last.budgetVersion != versionOf(budget) &&
			(budget == nil || spent[budget] < budget.Allowed)
		wait := retryAfter
		if last.Why == drain.Budget && t.blocked(pod) {
			wait = retryBlockedAfter
		}
		if (!asked || opened || t.reached(last.at.Add(wait))) && t.lastReady(pod) == nil {
			chosen, t.asked[pod.UID] = append(chosen, pod), true
			spent[budget]++
		}
	}
	// Room that is spoken for must not draw the others in the next decision.
	for _, pod := range pods {
		attempts := t.remember(t.record.ID).attempts
		if last, asked := attempts[pod.UID]; asked {
			last.budgetVersion = versionOf(t.BudgetOf(pod))
			attempts[pod.UID] = last
		}
	}
	return chosen
}

func (t turn) evict(pods []*cluster.Pod) {
	if len(pods) == 0 {
		return
	}
	action := Evict{Turn: t.record.ID, Node: t.node.Name, Rules: t.drainRules()}
	for _, pod := range pods {
		action.Pods = append(action.Pods, pod.Pod)
		t.remember(t.record.ID).attempts[pod.UID] = attempt{
			Remaining:     drain.Remaining{Pod: pod.Pod, Why: drain.Deferred},
			at:            t.now,
			budgetVersion: versionOf(t.BudgetOf(pod)),
		}
	}
	t.act(action)
}

func versionOf(budget *cluster.Budget) string {
	if budget == nil {
		return ""
	}
	return budget.ResourceVersion
}
