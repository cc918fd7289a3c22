package rollout

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// cacheGrace is the pause after a live list has shown the cache to be behind.
const cacheGrace = time.Second

// rules joins the policy with a person's wishes for one node. The error is that
// of a rota/skip-pods which cannot be read, and is then left out.
func (d *decider) rules(node *cluster.Node) (rules drain.Rules, err error) {
	rules.EvictBare, rules.EvictEmptyDir = d.Policy.Drain.BarePods == policy.Evict, d.Policy.Drain.EmptyDir == policy.Evict
	if d.Policy.Drain.SkipSelector != nil {
		rules.Skip = append(rules.Skip, d.Policy.Drain.SkipSelector)
	}
	if node.UserAnnotation(protocol.KeySkipDrain).Set {
		rules.Skip = append(rules.Skip, labels.Everything())
	}
	if node.UserAnnotation(protocol.KeySkipPods).Set {
		var selector labels.Selector // not from the wish's text, which is cut short for display
		if selector, err = policy.ParseSelector(cmp.Or(node.Annotations[protocol.KeySkipPods], node.Labels[protocol.KeySkipPods])); err == nil {
			rules.Skip = append(rules.Skip, selector)
		}
	}
	return rules, err
}

// stays reports whether a pod goes down with its host. The coordinator's own
// do, so that even a one-node cluster comes back.
func (d *decider) stays(rules drain.Rules, pod *cluster.Pod) bool {
	return pod.Coordinator && pod.Namespace == d.Self.Namespace || rules.Classify(pod.Pod).Stays()
}

// drainRules are those of a turn, which would have backed out on an error.
func (t turn) drainRules() drain.Rules {
	rules, _ := t.rules(t.node)
	return rules
}

// leaving keeps the pods that have to be off the node before its reboot.
func (t turn) leaving(pods []*cluster.Pod) []*cluster.Pod {
	rules := t.drainRules()
	return slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return t.stays(rules, pod) || cameBack(pod, t.record) })
}

// plan sorts the pods that have to leave into those due now and the rest.
func (t turn) plan(leaving []*cluster.Pod) (due []*cluster.Pod, rest []drain.Remaining) {
	byUID := map[string]*cluster.Pod{}
	var described []drain.Pod
	for _, pod := range leaving {
		byUID[string(pod.UID)], described = pod, append(described, pod.Pod)
	}
	evict, result := t.drainRules().Plan(described)
	for _, pod := range evict {
		due = append(due, byUID[string(pod.UID)])
	}
	return due, result.Remaining
}

func (t turn) draining() protocol.Condition {
	progress := t.remember(t.record.ID)
	pods, listed := t.Live.Pods[t.node.Name]
	if !listed {
		pods = t.PodsOn(t.node.Name)
	}
	if leaving := t.leaving(pods); len(leaving) > 0 {
		progress.clearSince, progress.clearOn = time.Time{}, ""
		if listed {
			progress.clearSince = t.now.Add(cacheGrace)
		}
		return t.empty(leaving)
	}
	if progress.clearSince.IsZero() {
		progress.clearSince = t.now
	}
	if until := progress.clearSince.Add(t.Policy.Drain.PostDelay); !t.slot.Committed && !t.reached(until) {
		return inProgress("Drained; traffic has until " + clock(until) + " to move away (drain.postDelay).")
	}
	if obstacle := t.obstacleToReboot(pods); obstacle != nil {
		if t.drainTimedOut() {
			return t.fail(*obstacle)
		}
		return *obstacle
	}
	// The grant is written on the version of the Node under which the list was
	// clear, so nobody can have uncordoned it for a moment in between.
	if listed {
		progress.clearOn = progress.listedOn
	}
	switch {
	case progress.clearOn == t.node.ResourceVersion && t.slot.Committed:
		return t.grant()
	case listed && !t.slot.Committed:
		t.commit()
	default:
		progress.listedOn = t.node.ResourceVersion
		t.act(ListPods{t.node.Name})
	}
	return inProgress("Drained; making the last checks before the reboot.")
}

// obstacleToReboot is something that a drained node waits out.
func (t turn) obstacleToReboot(pods []*cluster.Pod) *protocol.Condition {
	if volume := t.attachedVolume(pods); volume != "" {
		return new(volumeAttached(volume))
	}
	return cmp.Or(t.hostObstacle(t.node), unsafeToReboot(t.node), t.healthObstacle(t.node, t.slot.Admitted))
}

// drainTimedOut reports whether to give up. Hooks, volumes and the cluster's
// health share the time with the evictions.
func (t turn) drainTimedOut() bool {
	since := t.record.Since()
	if len(t.Policy.Hooks.BeforeDrain) > 0 {
		since = t.record.Times[protocol.Preparing]
	}
	return t.Policy.Drain.OnTimeout == policy.BackOut && t.reached(since.Add(t.Policy.Drain.Timeout))
}

// empty works on a node that still has pods to lose.
func (t turn) empty(leaving []*cluster.Pod) protocol.Condition {
	due, rest := t.plan(leaving)
	left := t.remaining(due, rest)
	hitch := t.hitch(leaving, due, left)
	if t.drainTimedOut() {
		var blocker string
		if len(left) == 1 && (left[0].Why == drain.Budget || left[0].Why == drain.Refused) {
			blocker = string(left[0].Pod.UID)
		}
		return t.failAt(blocker, drainTimedOut(t.Policy.Drain.Timeout, *cmp.Or(hitch, podLingers(left[0].Pod))))
	}
	if baseline, grew := t.extend(t.record.Baseline, leaving); grew {
		after := t.edit(protocol.Draining)
		after.Turn.Baseline = baseline
		t.write(Amend, after)
	} else {
		t.evict(t.choose(leaving, due))
	}
	return drainUnderWay(left, hitch)
}

// hitch is what keeps a pod from being evicted, if anything does.
func (t turn) hitch(leaving, due []*cluster.Pod, left []drain.Remaining) *hitch {
	if left[0].Err != nil {
		return evictionRefused(t.node.Name, left[0])
	}
	for _, pod := range leaving { // a critical pod is never asked while the rest wait for it
		if string(pod.UID) == t.record.Blocker && t.blocked(pod) && !slices.Contains(due, pod) {
			return evictionRefused(t.node.Name, drain.Remaining{Pod: pod.Pod, Why: drain.Budget, Budget: t.BudgetOf(pod).Name})
		}
	}
	for _, pod := range due {
		if record := t.lastReady(pod); record != nil && !t.mayBeLeaving(pod) {
			return lastReadyPod(pod.Pod, *record, t.causeOfShortfall(*record, t.workload(*record)))
		}
	}
	return nil
}

// remaining joins the plan with the answers so far, the most telling first.
func (t turn) remaining(due []*cluster.Pod, rest []drain.Remaining) []drain.Remaining {
	var left []drain.Remaining
	for _, pod := range due {
		answer := drain.Remaining{Pod: pod.Pod, Why: drain.Deferred}
		if asked, ok := t.remember(t.record.ID).attempts[pod.UID]; ok {
			answer = asked.Remaining
		}
		left = append(left, answer)
	}
	left = append(left, rest...)
	order := []drain.Why{drain.Refused, drain.Budget, drain.Unanswered, drain.Bare, drain.EmptyDir, drain.Leaving, drain.Deferred}
	slices.SortStableFunc(left, func(a, b drain.Remaining) int { return slices.Index(order, a.Why) - slices.Index(order, b.Why) })
	return left
}

func (t turn) commit() {
	after := t.books.Edit()
	at := slices.IndexFunc(after.Slots, func(s protocol.Slot) bool { return s.Turn == t.record.ID })
	after.Slots[at].Committed = true
	after.Slots[at].Alone = after.Slots[at].Alone || t.unproven(t.node)
	t.writeLease(WriteLease{Step: Commit, After: after, Slot: after.Slots[at]})
}
