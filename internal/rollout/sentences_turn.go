package rollout

import (
	"fmt"
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

func inProgress(sentence string) protocol.Condition {
	return protocol.Condition{Reason: protocol.InProgress, Message: sentence}
}

func cancelled(because string) protocol.Condition {
	return say(protocol.Cancelled, "The turn was called off, because %s; the node gets another turn if it still wants one.", because)
}

func backingOut(cause protocol.Condition) protocol.Condition {
	return say(cause.Reason, "Backing out: %s.", clause(cause.Message))
}

func agentSilent(node, task string) protocol.Condition {
	return say(protocol.AgentUnavailable, "The agent did not %s within %s; check that it runs on %s.", task, answerTimeout, node)
}

func rebootRefused(node string) protocol.Condition {
	return say(protocol.HostError, "logind refused the reboot; see the agent's log on %s.", node)
}

func overdue(node string, since time.Time, awaited string) protocol.Condition {
	return say(protocol.Overdue, "Still waiting for %s, after a reboot due at %s; repair %s, or give its turn up with %s.",
		awaited, clock(since), node, releaseCommand(node))
}

func releasedBeforeReboot(node string) protocol.Condition {
	return say(protocol.TurnReleased, "The turn was released, but its reboot may yet come; reboot %s by hand, and the cordon lifts once it is back.", node)
}

func releasedUnwell(node, awaited string) protocol.Condition {
	return say(protocol.TurnReleased, "The turn was released, and the cordon waits for %s; repair %s.", awaited, node)
}

func nodeLost(slot protocol.Slot) protocol.Condition {
	return say(protocol.NodeLost, "Node %s was deleted or replaced during its reboot, which a bad update can cause; find out why, then go on with %s.",
		slot.Node, releaseCommand(slot.Node))
}

func recordMissing(slot protocol.Slot) protocol.Condition {
	return say(protocol.InvalidState, "The annotation %s is gone, though the host may be rebooting; once %s is well, uncordon it and run %s.",
		protocol.KeyTurn, slot.Node, releaseCommand(slot.Node))
}

// hitch is what holds a drain up.
type hitch struct {
	reason          protocol.Reason
	problem, remedy string
}

func evictionRefused(node string, pod drain.Remaining) *hitch {
	if pod.Why != drain.Budget {
		return &hitch{protocol.DrainFailing, fmt.Sprintf("evicting pod %s fails (%s)", pod.Pod, clause(pod.Err.Error())), "put that right"}
	}
	return &hitch{
		protocol.DisruptionBudget,
		fmt.Sprintf("PodDisruptionBudget %s/%s allows no eviction of pod %s", pod.Pod.Namespace, protocol.Clean(pod.Budget), pod.Pod),
		fmt.Sprintf("get more of its pods ready, relax it, or annotate %s with %s or %s", node, protocol.KeySkipPods, protocol.KeySkipDrain),
	}
}

func lastReadyPod(pod drain.Pod, workload protocol.Workload, cause string) *hitch {
	return &hitch{protocol.LastReadyPod, fmt.Sprintf("pod %s is the last ready one of %s%s", pod, workload, protocol.Parenthesize(clause(cause))), "get another of its pods ready"}
}

func podLingers(pod drain.Pod) *hitch {
	return &hitch{protocol.DrainFailing, fmt.Sprintf("pod %s has not left", pod), "look at its finalizers and grace period, or raise drain.timeout"}
}

func drainUnderWay(left []drain.Remaining, hitch *hitch) protocol.Condition {
	if hitch == nil {
		return inProgress(fmt.Sprintf("Draining, with %s left, such as %s.", count(len(left), "pod"), left[0].Pod))
	}
	return say(hitch.reason, "Draining, with %s left, but %s; if that lasts, %s.", count(len(left), "pod"), hitch.problem, hitch.remedy)
}

func drainTimedOut(timeout time.Duration, hitch hitch) protocol.Condition {
	return say(hitch.reason, "The drain did not end within %s, as %s; %s.", timeout, hitch.problem, hitch.remedy)
}

func volumeAttached(volume string) protocol.Condition {
	return say(protocol.VolumesAttached, "Volume %s has not detached from the drained node; if that lasts, check its storage driver.", protocol.Clean(volume))
}

func awaitingHook(hook protocol.Hook, keys []string) protocol.Condition {
	return say(protocol.AwaitingHook, "Waiting for the %s hook to annotate the node with %s set to true; if that lasts, check the hook's pod.", hook, list(keys))
}

func hookTimedOut(keys []string, timeout time.Duration) protocol.Condition {
	return say(protocol.AwaitingHook, "The %s hook did not set %s to true within %s; check the hook's pod.", protocol.BeforeDrain, list(keys), timeout)
}

func replacementRefused(err error) protocol.Condition {
	return say(protocol.ReplacementRefused, "Nothing was evicted, since %s; put that right, or switch drain.checkReplacements off.", clause(err.Error()))
}

func shortfall(workload protocol.Workload, ready, wanted int, cause string) string {
	return fmt.Sprintf("%s has %d of %d pods ready%s", workload, ready, wanted, protocol.Parenthesize(clause(cause)))
}

func recovering(shortfall string) protocol.Condition {
	return say(protocol.WorkloadsRecovering, "The next node waits, since %s; if that lasts, look at its pods.", shortfall)
}

func notRecovered(node, shortfall string) protocol.Condition {
	return say(protocol.WorkloadsRecovering, "The roll has stopped, since after recovery.timeout %s; repair it, or go on with %s.", shortfall, releaseCommand(node))
}

func afterBackingOut(recovery protocol.Condition, cause *protocol.Condition) protocol.Condition {
	if cause == nil {
		return recovery
	}
	return say(recovery.Reason, "Backed out (%s): %s.", cause.Reason, clause(recovery.Message))
}
