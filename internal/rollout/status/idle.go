package status

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/admission"
)

// idleCondition is the condition of a labelled node that wants no turn. It is UpToDate only if nothing speaks against that.
func (d *describer) idleCondition(node *cluster.Node) protocol.Condition {
	mode, _ := node.Mode()
	hostProblem := d.Checker.HostProblem(node)
	switch excluded := d.Checker.ExcludedFromTurns(node); {
	case len(d.Missing.Coordinator) > 0: // this shows before any node needs a turn
		return *d.Pause()
	case excluded != nil && (hostProblem == nil || mode != protocol.ModeRestore):
		return *excluded
	case node.IsSetAside() && node.Ready:
		return d.setAside(node)
	case !node.Ready && !node.Starting:
		return protocol.NewCondition(protocol.NodeNotReady, "The node is not Ready, so nothing is known of its updates now; repair it.")
	case hostProblem != nil:
		return *hostProblem
	case d.agentsNotRunning[node.Name] != "":
		return protocol.NewCondition(protocol.AgentUnavailable, "The agent's pod does not run (%s), so no update would be noticed; look at that pod on %s.",
			phrase.Clause(d.agentsNotRunning[node.Name]), node.Name)
	case mode == protocol.ModeFrozen:
		return frozen(node)
	}
	if block := d.Ledger.BlockOf(node.Report.Unstaged()); block != nil {
		return protocol.NewCondition(protocol.VersionBlocked, "Version %s is blocked, because %s. Rota has unstaged it, so a reboot stays on %s, and the host looks for a newer one within a day; to let it come back, %s.",
			node.Report.Unstaged().Version, block.Cause, node.Report.Version, block.Remedy())
	}
	if last := node.Turn; last != nil && last.RolledBack() && last.From == node.Report.Version && d.Ledger.Blocked.Has(last.Goal()) {
		return rolledBack(node.Report, last.Target)
	}
	if blocked := d.Checker.BlockedVersion(node.Report); blocked != nil && node.Report.Staged != "" { // the host asks for no reboot, but any would apply it
		return *blocked
	}
	upToDate := protocol.Condition{Reason: protocol.UpToDate, Message: "No reboot is needed."}
	if node.Report.Staged != "" {
		upToDate = protocol.NewCondition(protocol.UpToDate, "The host asks for no reboot, but its next boot runs %s; to have that now, run `kubectl rota request %s`.", node.Report.Staged, node.Name)
	}
	return d.notUpdating(node).Or(upToDate)
}

// setAside is the condition of a node on whose update pods do not run.
func (d *describer) setAside(node *cluster.Node) protocol.Condition {
	moved := node.Turn.MoveBack
	if block := d.Ledger.BlockOf(moved.Release); block != nil {
		return protocol.NewCondition(protocol.VersionBlocked, "Version %s is blocked, because %s. Rota keeps the node cordoned until it has another version, or you %s.",
			moved.Version, block.Cause, block.Remedy())
	}
	return d.Checker.DescribeSuspect(protocol.Suspect{Release: moved.Release, Evidence: moved.Evidence(node.Name)})
}

// findAgentsNotRunning says, by node, why an agent's pod does not run. Its last
// report would otherwise pass for "no reboot is needed" until the next boot.
func (d *describer) findAgentsNotRunning() map[string]string {
	reasons := map[string]string{}
	if set := d.AgentDaemonSet(); set != nil {
		for _, pod := range d.PodsOf(set.UID) {
			if pod.NotReadyReason != "" && pod.NotReadyReason != "ContainerCreating" {
				reasons[pod.Node] = pod.NotReadyReason
			}
		}
	}
	return reasons
}

func frozen(node *cluster.Node) protocol.Condition {
	switch report := node.Report; {
	case report.Need != "":
		return protocol.NewCondition(protocol.Frozen, "The node is frozen but already wants a reboot, which it gets only on request; run `kubectl rota request %s`.", node.Name)
	case !report.Can(protocol.CanFreeze):
		return protocol.NewCondition(protocol.Frozen, "The node gets a turn only on request, though Rota has found no automatic updates that it can switch off; run `kubectl rota opt-in %s` to let it reboot for updates again.", node.Name)
	case report.Mode != protocol.ModeFrozen:
		return protocol.NewCondition(protocol.Frozen, "The node gets a turn only on request; to switch its updates off, the agent waits for %s.", admission.AgentAwaits(report))
	}
	return protocol.NewCondition(protocol.Frozen, "Updates are off, and the node gets a turn only on request; run `kubectl rota opt-in %s` to switch updates back on.", node.Name)
}

// rolledBack names both possible causes if the version is still staged, since the host may then never have tried it.
func rolledBack(report *protocol.Report, target protocol.Version) protocol.Condition {
	if report.Staged == target {
		return protocol.NewCondition(protocol.VersionBlocked, "The host came back on %s, either because %s failed or because its boot loader is pinned, so that version is blocked; "+
			"find out which, then run `kubectl rota unblock %[2]s`.", report.Version, target)
	}
	return protocol.NewCondition(protocol.VersionBlocked, "The host rolled back to %s, so version %s is blocked; find out why, then run `kubectl rota unblock %[2]s`.", report.Version, target)
}

// stillHeld is the condition of a node that has lost its label while Rota's masks or drop-ins are still on its host.
func stillHeld(node *cluster.Node) protocol.Condition {
	if len(node.Report.Masked) == 0 {
		return protocol.NewCondition(protocol.NotManaged, "The label is gone but %s still has Rota's drop-in, so nothing reboots this host; run `kubectl rota opt-out %s` to remove it, or `kubectl rota opt-in` to manage the node again.",
			listUnits(node.Report.DropIns), node.Name)
	}
	return protocol.NewCondition(protocol.NotManaged, "The label is gone but %s is still masked, so nothing reboots this host; run `kubectl rota opt-out %s` to unmask it, or `kubectl rota opt-in` to manage the node again.",
		listUnits(node.Report.Masked), node.Name)
}

func listUnits(units []protocol.Unit) string {
	var names []string
	for _, unit := range units {
		names = append(names, string(unit))
	}
	return phrase.List(names)
}

// askedWithin is how long after its last request to FleetLock a host counts as asking. Its updater asks
// every five minutes, but only the leader's requests are seen here, so this spans many of them.
const askedWithin = 2 * time.Hour

// asksFleetLock reports whether a node's host has lately asked Rota's FleetLock endpoint for a reboot.
func (d *describer) asksFleetLock(node *cluster.Node) bool {
	return len(d.FleetLockAsked) > 0 && slices.ContainsFunc(node.FleetLockIDs(), func(id cluster.FleetLockID) bool {
		asked, found := d.FleetLockAsked[id]
		return found && !d.Reached(asked.Add(askedWithin))
	})
}

// neverPatched is the condition of a node that Rota does not manage, and whose updater waits for Rota's FleetLock endpoint.
func neverPatched(node *cluster.Node) protocol.Condition {
	return protocol.NewCondition(protocol.NotManaged, "The host has an update, and asks Rota's FleetLock endpoint for a reboot. That never grants one, so the host is not patched; "+
		"run `kubectl rota opt-in %s`, or give its updater another strategy.", node.Name)
}
