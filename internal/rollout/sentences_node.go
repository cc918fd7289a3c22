package rollout

import (
	"errors"
	"fmt"
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

func upToDate() protocol.Condition {
	return protocol.Condition{Reason: protocol.UpToDate, Message: "No reboot is needed."}
}

func queued(holders []string) protocol.Condition {
	return say(protocol.Queued, "Waiting for the turn of %s to end.", list(holders))
}

func held(node, why string) protocol.Condition {
	return say(protocol.Held, "The node is held%s; let it go with `kubectl rota unhold %s`.", protocol.Parenthesize(why), node)
}

func notManaged() protocol.Condition {
	return say(protocol.NotManaged, "The label %s was removed, so Rota leaves the node alone.", protocol.KeyManaged)
}

func invalidLabel(node string, mode protocol.Mode) protocol.Condition {
	return say(protocol.InvalidLabel, "The label %s=%q means nothing to Rota; run `kubectl label --overwrite node %s %[1]s=true`, or use frozen or restore.",
		protocol.KeyManaged, mode, node)
}

func cordoned(node string) protocol.Condition {
	return say(protocol.Cordoned, "Someone else cordoned the node; uncordon it, or run `kubectl rota request %s` to reboot it and leave it cordoned.", node)
}

func notReady(node string) protocol.Condition {
	return say(protocol.NodeNotReady, "The node is not Ready; repair it, or run `kubectl rota request %s` to reboot it as it is.", node)
}

func recentlyBooted(end time.Time) protocol.Condition {
	return until(end, say(protocol.RecentlyBooted, "The host has only just booted, and a reboot now could roll it back; it may go from %s (minUptime).", clock(end)))
}

func backOff(last *protocol.Turn) protocol.Condition {
	cause := "A person released it"
	if last.Cause != nil {
		cause = clause(last.Cause.Message)
	}
	return until(last.NotBefore, say(protocol.BackOff, "The next try is at %s, after %s without a reboot: %s.", clock(last.NotBefore), count(last.Failures, "turn"), cause))
}

func noReport(node string) protocol.Condition {
	return say(protocol.AgentUnavailable, "The agent has not reported; check that it runs on %s.", node)
}

func staleReport(node string) protocol.Condition {
	return say(protocol.AgentUnavailable, "The agent's report is not from the boot that kubelet reports; check that both run on %s.", node)
}

func unreadableReport(node string, err error) protocol.Condition {
	remedy := fmt.Sprintf("have the agent write it anew with `kubectl annotate node %s %s-`", node, protocol.KeyReport)
	if errors.Is(err, protocol.ErrNewerFormat) {
		remedy = "upgrade the coordinator"
	}
	return say(protocol.AgentUnavailable, "The annotation %s cannot be read (%s); %s.", protocol.KeyReport, clause(err.Error()), remedy)
}

func hostError(node string, fault protocol.Fault) protocol.Condition {
	return say(protocol.HostError, "The agent has trouble with %s (%s); it keeps trying, so put that right on %s.", fault.Source, clause(fault.Message), node)
}

func barePod(pod drain.Pod) protocol.Condition {
	return say(protocol.BarePod, "Pod %s has no controller, so a drain would lose it; delete it once it can go, or set drain.barePods: evict.", pod)
}

func localData(pod drain.Pod) protocol.Condition {
	return say(protocol.LocalData, "Pod %s has an emptyDir, which a drain would lose; delete it once it can go, or set drain.emptyDir: evict.", pod)
}

func blockingPod(pod drain.Pod, selector string) protocol.Condition {
	return say(protocol.BlockingPod, "Pod %s matches %q in gates.blockingPods; wait for it to end, or move it.", pod, selector)
}

func markedForRemoval() protocol.Condition {
	return say(protocol.MarkedForRemoval, "The node is being deleted or scaled down, so it gets no turn; there is nothing to do.")
}

func invalidAnnotation(node, key string, err error) protocol.Condition {
	return say(protocol.InvalidAnnotation, "The annotation %s %s; correct it, or run `kubectl annotate node %s %[1]s-`.", key, clause(err.Error()), node)
}

func behindGroup(group, node string) protocol.Condition {
	return say(protocol.Queued, "Waiting for group %s, where %s is still to go; hold that node to go on without it.", protocol.Clean(group), node)
}

func behindTheRest(version, fleet protocol.Version) string {
	return fmt.Sprintf("No reboot is needed, but the node runs %s while the rest run %s; if no update comes, check its updater and its image.", version, fleet)
}

func versionBlocked(version protocol.Version) protocol.Condition {
	return say(protocol.VersionBlocked, "Version %s is blocked but staged, so an unplanned reboot would still apply it; "+
		"unstage it on the host as the runbook says, or run `kubectl rota unblock %[1]s`.", version)
}

func maybeBlocked(version protocol.Version) protocol.Condition {
	return say(protocol.VersionBlocked, "The host cannot name the version that it has staged, and it may be %s, which is blocked; "+
		"unstage it on the host as the runbook says, or run `kubectl rota unblock %[1]s`.", version)
}

func downgrade(running, staged protocol.Version) protocol.Condition {
	return say(protocol.Downgrade, "The staged version %s is older than the running %s; set allowDowngrade: true if that is meant.", staged, running)
}

func versionTooNew(version protocol.Version, ripe time.Time) protocol.Condition {
	what := "The update"
	if version != "" {
		what = "Version " + string(version)
	}
	return until(ripe, say(protocol.VersionTooNew, "%s is too new until %s (minVersionAge); to go sooner, annotate the node %s=true.", what, clock(ripe), protocol.KeyUrgent))
}

func rebootLoop(node string, reboots int) protocol.Condition {
	return say(protocol.RebootLoop, "The host still wants a reboot after %s that changed nothing; find out why, then run `kubectl rota request %s`.", count(reboots, "reboot"), node)
}

func agentDown(node, trouble string) protocol.Condition {
	return say(protocol.AgentUnavailable, "The agent's pod does not run (%s), so no update would be noticed; look at that pod on %s.", clause(trouble), node)
}

// rolledBack claims no more than is known of a host that may never have tried the version.
func rolledBack(report protocol.Report, target protocol.Version) protocol.Condition {
	running := report.Version
	if report.Staged == target {
		return say(protocol.VersionBlocked, "The host came back on %s, either because %s failed or because its boot loader is pinned, so that version is blocked; "+
			"find out which, then run `kubectl rota unblock %[2]s`.", running, target)
	}
	return say(protocol.VersionBlocked, "The host rolled back to %s, so version %s is blocked; find out why, then run `kubectl rota unblock %[2]s`.", running, target)
}
