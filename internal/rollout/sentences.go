package rollout

// Every sentence that status shows is made here. Each names the object in the
// way and what to do about it, and holds no running time, which would rewrite
// the status every second.

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

func say(reason protocol.Reason, format string, args ...any) protocol.Obstacle {
	return protocol.Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// list names the first few.
func list(items []string) string {
	const most = 3
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// aside gives a person's reason, unless it is only the "true" that sets a key.
func aside(text string) string {
	if text == "" || text == "true" {
		return ""
	}
	return " (" + text + ")"
}

// clause turns a sentence, or an error, into the middle of another.
func clause(text string) string {
	return strings.TrimSuffix(protocol.CleanTo(text, 2*protocol.MaxText), ".")
}

func releaseCommand(namespace string, turn protocol.TurnID) string {
	return fmt.Sprintf("`kubectl -n %s annotate lease %s %s=%s`", namespace, protocol.RebootLease, protocol.KeyRelease, turn)
}

func upToDate() protocol.Obstacle {
	return protocol.Obstacle{Reason: protocol.UpToDate, Message: "No reboot is needed."}
}

func inProgress(sentence string) protocol.Obstacle {
	return protocol.Obstacle{Reason: protocol.InProgress, Message: sentence}
}

func queued(holders []string) protocol.Obstacle {
	return say(protocol.Queued, "Waiting for the turn of %s to end.", list(holders))
}

func invalidConfig(namespace string, err error) protocol.Obstacle {
	return say(protocol.InvalidConfig, "No node gets a turn until the policy in ConfigMap %s/%s is put right: %s.",
		namespace, protocol.ConfigMapName, clause(err.Error()))
}

func missingPermission(program string, missing []string) protocol.Obstacle {
	return say(protocol.MissingPermission, "The %s may not %s; apply Rota's manifests again, or grant that to its service account.", program, list(missing))
}

func apiUnavailable(err error) protocol.Obstacle {
	return say(protocol.APIUnavailable, "Nothing goes forward while the coordinator cannot %s; it keeps trying, so check the API server.", clause(err.Error()))
}

func pausedByPolicy(namespace string) protocol.Obstacle {
	return say(protocol.Paused, "The policy says `paused: true`; change that in ConfigMap %s/%s to go on.", namespace, protocol.ConfigMapName)
}

func pausedByPerson(namespace, why string) protocol.Obstacle {
	return say(protocol.Paused, "Rota is paused%s; go on with `kubectl -n %s annotate lease %s %s-`.",
		aside(why), namespace, protocol.RebootLease, protocol.KeyPaused)
}

func held(node, why string) protocol.Obstacle {
	return say(protocol.Held, "The node is held%s; remove the annotation or label %s from %s to let it go.", aside(why), protocol.KeyHold, node)
}

func notManaged() protocol.Obstacle {
	return say(protocol.NotManaged, "The label %s was removed, so Rota leaves the node alone.", protocol.KeyManaged)
}

func invalidLabel(node string, mode protocol.Mode) protocol.Obstacle {
	return say(protocol.InvalidLabel, "The label %s=%q means nothing to Rota; run `kubectl label --overwrite node %s %[1]s=true`, or remove it.",
		protocol.KeyManaged, mode, node)
}

func cordoned(node string) protocol.Obstacle {
	return say(protocol.Cordoned, "Someone else cordoned the node; uncordon it, or run `kubectl rota request %s` to reboot it and leave it cordoned.", node)
}

func notReady(node string) protocol.Obstacle {
	return say(protocol.NodeNotReady, "The node is not Ready; repair it, or run `kubectl rota request %s` to reboot it as it is.", node)
}

func cancelled(because string) protocol.Obstacle {
	return say(protocol.Cancelled, "The turn was called off, because %s.", because)
}

func recentlyBooted(until time.Time) protocol.Obstacle {
	return say(protocol.RecentlyBooted, "The host has only just booted, and a reboot now could roll it back; it may go from %s (minUptime).", clock(until))
}

func backOff(last *protocol.Turn) protocol.Obstacle {
	cause := "A person released it"
	if last.Cause != nil {
		cause = clause(last.Cause.Message)
	}
	return say(protocol.BackOff, "The next try is at %s, after %s without a reboot: %s.", clock(last.NotBefore), count(last.Failures, "turn"), cause)
}

func backingOut(cause protocol.Obstacle) protocol.Obstacle {
	return say(cause.Reason, "Backing out: %s.", clause(cause.Message))
}

func noReport(node string) protocol.Obstacle {
	return say(protocol.AgentUnavailable, "The agent has not reported; check that it runs on %s.", node)
}

func staleReport(node string) protocol.Obstacle {
	return say(protocol.AgentUnavailable, "The agent's report is not from the boot that kubelet reports; check that both run on %s.", node)
}

func unreadableReport(node string, err error) protocol.Obstacle {
	remedy := fmt.Sprintf("have the agent write it anew with `kubectl annotate node %s %s-`", node, protocol.KeyReport)
	if errors.Is(err, protocol.ErrNewerFormat) {
		remedy = "upgrade the coordinator"
	}
	return say(protocol.AgentUnavailable, "The annotation %s cannot be read (%s); %s.", protocol.KeyReport, clause(err.Error()), remedy)
}

func agentSilent(node, task string) protocol.Obstacle {
	return say(protocol.AgentUnavailable, "The agent did not %s within %s; check that it runs on %s.", task, answerTimeout, node)
}

func hostError(node string, fault protocol.Fault) protocol.Obstacle {
	return say(protocol.HostError, "The agent has trouble with %s (%s); it keeps trying, so put that right on %s.", fault.Source, clause(fault.Message), node)
}

func rebootRefused(node string) protocol.Obstacle {
	return say(protocol.HostError, "logind refused the reboot; see the agent's log on %s.", node)
}

func barePod(pod drain.Pod) protocol.Obstacle {
	return say(protocol.BarePod, "Pod %s has no controller, so a drain would lose it; delete it once it can go.", pod)
}

// podInTheWay takes the pods that remain, the most telling first.
func podInTheWay(left []drain.Remaining) (reason protocol.Reason, problem, remedy string) {
	first := left[0]
	switch first.Why {
	case drain.Budget:
		return protocol.DisruptionBudget,
			fmt.Sprintf("PodDisruptionBudget %s/%s allows no eviction of pod %s", first.Pod.Namespace, protocol.Clean(first.Budget), first.Pod),
			"get more of its pods ready, or relax it"
	case drain.Refused, drain.Unanswered:
		return protocol.DrainFailing,
			fmt.Sprintf("evicting pod %s fails (%s)", first.Pod, clause(first.Err.Error())), "put that right"
	default:
		return protocol.DrainFailing,
			fmt.Sprintf("pod %s has not left", first.Pod), "look at its finalizers and grace period, or raise drain.timeout"
	}
}

func drainUnderWay(left []drain.Remaining) protocol.Obstacle {
	if left[0].Err == nil {
		return inProgress(fmt.Sprintf("Draining, with %s left, such as %s.", count(len(left), "pod"), left[0].Pod))
	}
	reason, problem, remedy := podInTheWay(left)
	return say(reason, "Draining, with %s left, but %s; if that lasts, %s.", count(len(left), "pod"), problem, remedy)
}

func drainTimedOut(timeout time.Duration, left []drain.Remaining) protocol.Obstacle {
	reason, problem, remedy := podInTheWay(left)
	return say(reason, "The drain did not end within %s, as %s; %s.", timeout, problem, remedy)
}

func overdue(namespace, node string, turn protocol.TurnID, since time.Time, awaited string) protocol.Obstacle {
	return say(protocol.Overdue, "Still waiting for %s, after a reboot due at %s; repair %s, or give its turn up with %s.",
		awaited, clock(since), node, releaseCommand(namespace, turn))
}

func releasedBeforeReboot(node string) protocol.Obstacle {
	return say(protocol.TurnReleased, "The turn was released, but its reboot may yet come; reboot %s by hand, and the cordon lifts once it is back.", node)
}

func releasedUnwell(node, awaited string) protocol.Obstacle {
	return say(protocol.TurnReleased, "The turn was released, and the cordon waits for %s; repair %s.", awaited, node)
}

func nodeLost(namespace string, slot protocol.Slot) protocol.Obstacle {
	return say(protocol.NodeLost, "Node %s was deleted or replaced during its reboot, which a bad update can cause; find out why, then go on with %s.",
		slot.Node, releaseCommand(namespace, slot.Turn))
}

func recordMissing(namespace string, slot protocol.Slot) protocol.Obstacle {
	return say(protocol.InvalidState, "The annotation %s is gone, though the host may be rebooting; once %s is well, uncordon it and run %s.",
		protocol.KeyTurn, slot.Node, releaseCommand(namespace, slot.Turn))
}

func leaseMissing(namespace string) protocol.Obstacle {
	return say(protocol.InvalidState, "Lease %s/%s is missing; the coordinator is making it anew, and its log says why if that lasts.", namespace, protocol.RebootLease)
}

func unreadableLease(namespace string, err error) protocol.Obstacle {
	return say(protocol.InvalidState, "Lease %s/%s cannot be read (%s); run the release of Rota that wrote it, or delete it to have it rebuilt.",
		namespace, protocol.RebootLease, clause(err.Error()))
}

func unreadableTurn(node string, err error) protocol.Obstacle {
	return say(protocol.InvalidState, "The annotation %s of node %s cannot be read (%s); run the release of Rota that wrote it, or remove it once the node is well.",
		protocol.KeyTurn, node, clause(err.Error()))
}
