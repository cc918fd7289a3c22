package turn

import (
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/admission"
	"github.com/rota/rota/internal/rollout/eviction"
)

// cacheGrace is the pause after a live list has shown a pod that the cache lacks.
const cacheGrace = time.Second

// draining evicts the node's pods. Once a live list shows none left, it commits the slot, and then grants the reboot.
func (t turn) draining() step {
	pods, listed := t.Live.Pods[t.node.Name]
	if !listed {
		pods = t.PodsOn(t.node.Name)
	}
	leaving := eviction.MustLeave(t.View, t.node, t.record, pods)
	if s, waits := t.testPods(leaving); waits {
		return s
	}
	if len(leaving) > 0 {
		t.memory.drainedSince, t.memory.emptyOn = time.Time{}, ""
		if listed {
			t.memory.drainedSince = t.Now().Add(cacheGrace)
		}
		return t.evictPods(leaving)
	}
	if t.memory.drainedSince.IsZero() {
		t.memory.drainedSince = t.Now()
	}
	if until := t.memory.drainedSince.Add(t.settings().Drain.PostDelay); !t.slot.Committed && !t.Reached(until) {
		return doing("Drained; traffic has until " + t.Time(until) + " to move away (drain.postDelay).")
	}

	subject := t.subject()
	subject.Pods = pods
	if condition := t.Checker.First(admission.Commit, subject); condition != nil && t.drainTimedOut() {
		return t.fail(*condition)
	} else if condition != nil {
		return step{condition: *condition, overdue: t.drainIsLate()}
	}

	if s, waits := t.awaitPodsOnFirstNode(); waits {
		return s
	}

	// The grant is written on the version of the Node under which the live list
	// was empty, so nobody can have uncordoned the node for a moment in between.
	if listed {
		t.memory.emptyOn = t.memory.listedOn
	}
	const lastChecks = "Drained; making the last checks before the reboot."
	switch {
	case t.memory.emptyOn == t.node.ResourceVersion && t.record.Maintenance != nil:
		return t.handOverForMaintenance()
	case t.memory.emptyOn == t.node.ResourceVersion && t.slot.Committed:
		return t.grant()
	case listed && !t.slot.Committed && t.record.Maintenance == nil:
		return doing(lastChecks, t.Ledger.Commit(t.node, t.record))
	}
	t.memory.listedOn = t.node.ResourceVersion
	return doing(lastChecks, action.ListPods{Node: t.node.Name})
}

// drainIsLate reports whether drain.timeout has passed. The before-drain hook,
// volumes and the cluster's health share that time with the evictions.
func (t turn) drainIsLate() bool {
	since := t.record.Since()
	if len(t.settings().Hooks.BeforeDrain) > 0 {
		since = t.record.Times[protocol.Preparing]
	}
	if test := t.record.PodTest; test != nil && !test.Passed.IsZero() { // the test has had its own timeout
		since = test.Passed
	}
	return t.Reached(since.Add(t.settings().Drain.Timeout))
}

// drainTimedOut reports whether it is time to give the drain up.
func (t turn) drainTimedOut() bool {
	return t.drainIsLate() && !t.record.HandedOver() && t.settings().Drain.OnTimeout == policy.BackOut
}

// evictPods is the step of a node that still has pods that must leave.
func (t turn) evictPods(leaving []*cluster.Pod) step {
	drain := eviction.NewDrain(t.View, t.node, t.record, leaving, t.memory.attempts)
	progress := drain.Progress()
	s := step{condition: progress.UnderWay(), actions: progress.Probes}
	if t.drainTimedOut() {
		return t.failAt(drain.Blockers(), progress.TimedOut(t.settings().Drain.Timeout))
	} else if t.drainIsLate() {
		s.condition, s.overdue = progress.TimedOut(t.settings().Drain.Timeout), true
	}

	// A pod's workload is recorded before the pod is evicted, so that the turn waits for it to recover.
	if baseline, grew := t.Extend(t.record.Baseline, t.node, leaving, t.Ledger.Roll().Unrecovered); grew {
		after := t.edit(protocol.Draining)
		after.Turn.Baseline = baseline
		s.actions = append(s.actions, t.write(action.Amend, after))
		return s
	}
	s.actions = append(s.actions, drain.Surges()...)
	var evict action.Evict
	if evict, t.memory.attempts = drain.Next(); len(evict.Pods) > 0 {
		s.actions = append(s.actions, evict)
	}
	return s
}
