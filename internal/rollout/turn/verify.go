package turn

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/workload"
)

func (t turn) beginVerifying() step {
	after := t.edit(protocol.Verifying)
	removeServedRequest(after)
	startHook(after, protocol.AfterReboot, t.settings().Hooks.AfterReboot)
	return doing("The host has rebooted.", t.write(action.Verify, after))
}

// verifying keeps the rebooted node cordoned until it is healthy, and the after-reboot hook is done.
func (t turn) verifying() step {
	if missing := t.missingBeforeUncordon(); missing != "" {
		return t.await(missing)
	}
	if s, unanswered := t.awaitHook(protocol.AfterReboot, t.settings().Hooks.AfterReboot); len(unanswered) > 0 {
		if late := t.await("the after-reboot hook to set " + phrase.List(unanswered)); late.overdue {
			s.condition, s.overdue = late.condition, true
		}
		return s
	}
	return doing("Uncordoning the node.", t.write(action.Settle, t.editAsBackInService(protocol.Settling)))
}

// editAsBackInService returns a copy of the rebooted Node with Rota's cordon lifted.
func (t turn) editAsBackInService(phase protocol.Phase) *cluster.Node {
	after := t.withBootedVersion().edit(phase)
	if moved := t.record.MoveBack; moved.IsBad() && !t.node.RunsExactly(moved.Release) {
		after.Turn.MoveBack = nil
	}
	if after.UserAnnotation(protocol.KeyKeepCordoned).Set {
		after.Turn.Marks.Cordon = false // the cordon now belongs to the person who asked for it
	}
	returnToService(after)
	after.ClearOneShotAnnotations()
	delete(after.Annotations, protocol.KeyWaiting)
	return after
}

// settling ends the turn once the node and the workloads that it displaced have been healthy for settleTime, without a break.
func (t turn) settling() step {
	if s, waits := t.judgeOwnPods(); waits {
		t.memory.healthySince = time.Time{}
		return s
	}
	if s, waits := t.awaitHealth(); waits {
		t.memory.healthySince = time.Time{}
		return s
	}
	if t.memory.healthySince.IsZero() {
		t.memory.healthySince = t.Now()
	}
	if until := t.memory.healthySince.Add(t.settings().SettleTime); !t.Reached(until) {
		return doing("The node is back, and must stay healthy until " + t.Time(until) + " (settleTime).")
	}
	after := t.editAsDone(protocol.OutcomeRebooted)
	switch {
	case t.record.Maintenance != nil:
		after.Turn.Outcome = protocol.OutcomeMaintained
	case t.record.RolledBack():
		after.Turn.Outcome = protocol.OutcomeRolledBack
	case t.record.Booted != nil && t.Ledger.WillBeProving(t.node, t.record): // an autoscaler would remove the empty node before any pod had tried it
		keepAutoscalerKeys(after, t.node)
	}
	after.Turn.Failures, after.Turn.NotBefore, after.Turn.Blockers, after.Turn.Blocker = 0, time.Time{}, nil, ""
	return doing("Ending the turn.", t.write(action.Finish, after))
}

func (t turn) awaitHealth() (s step, waits bool) {
	if missing := t.missingOnNode(); missing != "" {
		return t.await(missing), true
	}
	return t.awaitRecovery()
}

// awaitRecovery waits for the workloads that the turn displaced to have their ready pods again.
func (t turn) awaitRecovery() (s step, waits bool) {
	short := t.FirstShortfall(t.node, t.record)
	if short == nil {
		return step{}, false
	}
	cause, probes := t.Explain(short.Workload, t.record.Since())
	problem := fmt.Sprintf("%s has %d of %d pods ready%s", short.Workload, short.Ready, short.Wanted, protocol.Parenthesize(phrase.Clause(cause)))
	s = step{actions: probes, overdue: short.Late}
	s.condition = protocol.NewCondition(protocol.WorkloadsRecovering, "The next node waits, because %s. If this does not clear, look at that workload's pods.", problem)
	if short.Late {
		s.condition = protocol.NewCondition(protocol.WorkloadsRecovering, "The roll has stopped, because recovery.timeout has passed and %s. Repair that workload, or go on with %s.",
			problem, releaseCommand(t.node.Name))
	}
	return s, true
}

// The functions below name what a rebooted node still lacks, to finish the sentence "Waiting for ...". Each is empty if it lacks nothing.

// missingOnNode covers the host, and its DaemonSet and static pods.
func (t turn) missingOnNode() string { return cmp.Or(t.missingOnHost(), t.missingDaemon(false)) }

// missingBeforeUncordon leaves out the daemons that may depend on an evicted pod which is pending until the cordon lifts. If
// no other node takes pods, that is all of them. Otherwise the essential ones still count, or pods could land on a node with no network.
func (t turn) missingBeforeUncordon() string {
	if !slices.ContainsFunc(t.AllNodes(), func(n *cluster.Node) bool { return n != t.node && n.TakesAnyPod() }) {
		return t.missingOnHost()
	}
	return cmp.Or(t.missingOnHost(), t.missingDaemon(t.PodWaitsFor(t.node, t.record)))
}

// missingOnHost requires Ready together with the new boot id, because a quick reboot
// never shows as NotReady. It does not wait for the agent of a node that has lost its label.
func (t turn) missingOnHost() string {
	_, labelled := t.node.Mode()
	switch report := t.node.Report; {
	case t.node.BootID == t.record.BootID && t.record.Maintenance == nil:
		return "kubelet to report the new boot"
	case !t.node.Ready:
		return "the node to be Ready"
	case labelled && (report == nil || report.BootID != t.node.BootID):
		return "the agent to report the new boot"
	case labelled && report.VersionUnreadable():
		return "the agent to read which version the host runs" + protocol.Parenthesize(phrase.Clause(report.Fault.Message))
	}
	return ""
}

// missingDaemon names a DaemonSet or static pod that was ready before the turn, and is not
// yet ready in a new container. It skips a DaemonSet that no longer runs on this node.
func (t turn) missingDaemon(essentialOnly bool) string {
	pods := t.PodsOn(t.node.Name)
	for _, daemon := range t.record.Baseline.Daemons {
		its := func(pod *cluster.Pod) bool { return workload.DaemonOf(pod) == daemon }
		if slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return its(pod) && workload.ReadySinceReboot(pod, t.record) }) {
			continue
		}
		key := cluster.Key{Namespace: daemon.Namespace, Name: daemon.Name}
		if daemon.Static {
			return fmt.Sprintf("static pod %s to be ready", key)
		}
		if essentialOnly && slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return its(pod) && !pod.Essential }) {
			continue
		}
		set := t.DaemonSets.Get(key)
		if set != nil && !set.Deleting && set.Placement.Selects(t.node) && (set.Placement.Tolerates(t.node) || slices.ContainsFunc(pods, its)) {
			return fmt.Sprintf("the pod of DaemonSet %s to be ready", key)
		}
	}
	return ""
}
