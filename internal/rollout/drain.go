package rollout

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// cacheGrace is the pause after a live list has shown the cache to be behind.
const cacheGrace = time.Second

func (d *decider) rules() drain.Rules { return drain.Rules{EvictEmptyDir: true} }

// stays reports whether a pod goes down with its host. The coordinator's own
// do, so that even a one-node cluster comes back.
func (d *decider) stays(pod *cluster.Pod) bool {
	return pod.Coordinator && pod.Namespace == d.Self.Namespace || d.rules().Classify(pod.Pod).Stays()
}

// plan sorts the pods that have to leave into those due now and the rest.
func (d *decider) plan(pods []*cluster.Pod, record *protocol.Turn) (due []*cluster.Pod, rest []drain.Remaining) {
	leaving := map[string]*cluster.Pod{}
	var described []drain.Pod
	for _, pod := range pods {
		if !d.stays(pod) && !cameBack(pod, record) {
			leaving[string(pod.UID)] = pod
			described = append(described, pod.Pod)
		}
	}
	evict, result := d.rules().Plan(described)
	for _, pod := range evict {
		due = append(due, leaving[string(pod.UID)])
	}
	return due, result.Remaining
}

// protectedPod names a pod that the policy forbids evicting.
func (d *decider) protectedPod(node *cluster.Node, record *protocol.Turn) *protocol.Obstacle {
	for _, pod := range d.PodsOn(node.Name) {
		if pod.Class() == drain.Bare && !d.stays(pod) && !cameBack(pod, record) {
			return new(barePod(pod.Pod))
		}
	}
	return nil
}

func (t turn) draining() protocol.Obstacle {
	progress := t.remember(t.record.ID)
	pods, listed := t.Live.Pods[t.node.Name]
	if !listed {
		pods = t.PodsOn(t.node.Name)
	}
	if due, rest := t.plan(pods, t.record); len(due)+len(rest) > 0 {
		progress.clearSince = time.Time{}
		if listed {
			progress.clearSince = t.now.Add(cacheGrace)
		}
		return t.empty(pods, due, rest)
	}
	if progress.clearSince.IsZero() {
		progress.clearSince = t.now
	}
	if until := progress.clearSince.Add(t.Policy.Drain.PostDelay); !t.slot.Committed && !t.reached(until) {
		return inProgress("Drained; traffic has until " + clock(until) + " to move away (drain.postDelay).")
	}
	if obstacle := t.hostObstacle(t.node); obstacle != nil {
		if t.drainTimedOut() {
			return t.fail(*obstacle)
		}
		return *obstacle
	}
	switch {
	case t.slot.Committed:
		return t.grant()
	case listed:
		t.commit()
	default:
		t.act(ListPods{t.node.Name})
	}
	return inProgress("Drained; making the last checks before the reboot.")
}

func (t turn) drainTimedOut() bool { return t.reached(t.record.Since().Add(t.Policy.Drain.Timeout)) }

// empty works on a node that still has pods to lose.
func (t turn) empty(pods, due []*cluster.Pod, rest []drain.Remaining) protocol.Obstacle {
	left := t.remaining(due, rest)
	if t.drainTimedOut() {
		var blocker string
		if len(left) == 1 && refused(left[0]) {
			blocker = string(left[0].Pod.UID)
		}
		return t.failAt(blocker, drainTimedOut(t.Policy.Drain.Timeout, left))
	}
	if baseline, grew := t.extend(t.record.Baseline, pods); grew {
		after := t.edit(protocol.Draining)
		after.Turn.Baseline = baseline
		t.write(Amend, after)
	} else {
		t.evict(t.choose(pods, due))
	}
	return drainUnderWay(left)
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
	order := []drain.Why{drain.Refused, drain.Budget, drain.Unanswered, drain.NoController, drain.LocalData, drain.Leaving, drain.Deferred}
	slices.SortStableFunc(left, func(a, b drain.Remaining) int { return slices.Index(order, a.Why) - slices.Index(order, b.Why) })
	return left
}

func refused(pod drain.Remaining) bool { return pod.Why == drain.Budget || pod.Why == drain.Refused }

func (t turn) commit() {
	after := t.Lease.Edit()
	at := slices.IndexFunc(after.Slots, func(s protocol.Slot) bool { return s.Turn == t.record.ID })
	after.Slots[at].Committed = true
	t.writeLease(WriteLease{Step: Commit, After: after, Slot: after.Slots[at]})
}
