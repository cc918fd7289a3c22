package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

func (t turn) verify() protocol.Condition {
	after := t.edit(protocol.Verifying)
	removeServed(after)
	startHook(after, protocol.AfterReboot, t.Policy.Hooks.AfterReboot)
	t.write(Verify, after)
	return inProgress("The host has rebooted.")
}

func (t turn) verifying() protocol.Condition {
	if awaited := t.awaitedBeforeUncordon(); awaited != "" {
		return t.overdueOr(awaited)
	}
	if keys, _ := t.unanswered(protocol.AfterReboot, t.Policy.Hooks.AfterReboot); len(keys) > 0 {
		if obstacle := t.overdueOr("the after-reboot hook to set " + list(keys)); obstacle.Reason == protocol.Overdue {
			return obstacle
		}
		return awaitingHook(protocol.AfterReboot, keys)
	}
	t.write(Settle, t.leaveReboot(protocol.Settling))
	return inProgress("Uncordoning the node.")
}

// leaveReboot starts the write that puts a rebooted node back in service.
func (t turn) leaveReboot(phase protocol.Phase) *cluster.Node {
	after := t.edit(phase)
	t.noteBooted(after)
	if after.UserAnnotation(protocol.KeyKeepCordoned).Set {
		after.Turn.Marks.Cordon = false // the cordon is that person's now
	}
	returnToService(after)
	spendWishes(after)
	return after
}

func (t turn) settling() protocol.Condition {
	progress := t.remember(t.record.ID)
	for _, awaited := range []string{t.awaitedOfHost(), t.awaitedResident()} {
		if awaited != "" {
			progress.healthySince = time.Time{}
			return t.overdueOr(awaited)
		}
	}
	if obstacle := t.unrecovered(); obstacle != nil {
		progress.healthySince = time.Time{}
		return *obstacle
	}
	if progress.healthySince.IsZero() {
		progress.healthySince = t.now
	}
	if until := progress.healthySince.Add(t.Policy.SettleTime); !t.reached(until) {
		return inProgress("The node is back, and must stay healthy until " + clock(until) + " (settleTime).")
	}
	after := t.done(protocol.OutcomeRebooted)
	if t.record.RolledBack() {
		after.Turn.Outcome = protocol.OutcomeRolledBack
	}
	after.Turn.Failures, after.Turn.NotBefore, after.Turn.Blocker = 0, time.Time{}, ""
	t.write(Finish, after)
	return inProgress("Ending the turn.")
}

// awaitedBeforeUncordon names what keeps a rebooted node cordoned, if anything.
func (t turn) awaitedBeforeUncordon() string {
	if awaited := t.awaitedOfHost(); awaited != "" {
		return awaited
	}
	// With nowhere else to run, the evicted pods are pending, and a DaemonSet may need them.
	if !slices.ContainsFunc(t.AllNodes(), func(n *cluster.Node) bool { return n != t.node && n.TakesAnyPod() }) {
		return ""
	}
	return t.awaitedResident()
}

// awaitedOfHost reads Ready from the same object as the new boot id, because a
// quick reboot never shows as NotReady. Without the label there is no agent.
func (t turn) awaitedOfHost() string {
	_, labelled := t.node.Mode()
	switch report := t.node.Report; {
	case t.node.BootID == t.record.BootID:
		return "kubelet to report the new boot"
	case !t.node.Ready:
		return "the node to be Ready"
	case labelled && (report == nil || report.BootID != t.node.BootID):
		return "the agent to report the new boot"
	}
	return ""
}

// awaitedResident names a DaemonSet or static pod that was ready before the
// turn and is not yet so in a new container.
func (t turn) awaitedResident() string {
	pods := t.PodsOn(t.node.Name)
	for _, resident := range t.record.Baseline.Daemons {
		its := func(pod *cluster.Pod) bool { return residentOf(pod) == resident }
		if slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return its(pod) && t.readyAfresh(pod) }) {
			continue
		}
		key := cluster.Key{Namespace: resident.Namespace, Name: resident.Name}
		if resident.Static {
			return fmt.Sprintf("static pod %s to be ready", key)
		}
		set := t.DaemonSets.Get(key)
		if set != nil && !set.Deleting && set.Placement.Selects(t.node) &&
			(set.Placement.Tolerates(t.node) || slices.ContainsFunc(pods, its)) {
			return fmt.Sprintf("the pod of DaemonSet %s to be ready", key)
		}
	}
	return ""
}

// readyAfresh distrusts a status that kubelet wrote before the reboot.
func (t turn) readyAfresh(pod *cluster.Pod) bool {
	return pod.Ready && (pod.Node != t.node.Name || !slices.Contains(t.record.Baseline.Containers, pod.Container))
}

// residentOf is zero for a pod that is neither static nor a DaemonSet's.
func residentOf(pod *cluster.Pod) protocol.NodeDaemon {
	switch {
	case pod.Class() == drain.Mirror:
		return protocol.NodeDaemon{Static: true, Namespace: pod.Namespace, Name: pod.Name}
	case pod.Owner.Kind == cluster.KindDaemonSet:
		return protocol.NodeDaemon{Namespace: pod.Namespace, Name: pod.Owner.Name}
	}
	return protocol.NodeDaemon{}
}
