package rollout

import (
	"fmt"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// wantsTurn is false for a frozen node's need: it gets a turn only on request.
func wantsTurn(node *cluster.Node) bool {
	mode, _ := node.Mode()
	return mode != protocol.ModeRestore && (requested(node) || mode != protocol.ModeFrozen && hasNeed(node))
}

func hasNeed(node *cluster.Node) bool { return node.Report != nil && node.Report.Need != "" }

func urgent(node *cluster.Node) bool { return node.UserAnnotation(protocol.KeyUrgent).Set }

// requested is false once the node runs the version that its request asks for.
func requested(node *cluster.Node) bool {
	return node.UserAnnotation(protocol.KeyRequest).Set && !hasMinVersion(node)
}

func asksForVersion(node *cluster.Node) bool {
	_, set := node.MinVersion()
	return set
}

func hasMinVersion(node *cluster.Node) bool {
	wanted, set := node.MinVersion()
	return set && node.Runs(wanted)
}

// minVersionObstacle keeps such a request from causing a reboot that brings nothing.
func minVersionObstacle(node *cluster.Node) *protocol.Condition {
	wanted, set := node.MinVersion()
	if !set || node.Report == nil || !requested(node) {
		return nil
	}
	if _, ok := node.Report.Running().Compare(wanted); !ok {
		return new(invalidAnnotation(node.Name, protocol.KeyMinVersion,
			fmt.Errorf("says %q, which cannot be compared with the running %q", node.UserAnnotation(protocol.KeyMinVersion).Text, node.Report.Running())))
	}
	switch mode, _ := node.Mode(); {
	case hasNeed(node):
		return nil
	case mode == protocol.ModeFrozen && node.Report.Can(protocol.CanFreeze):
		return new(frozenBelow(node.Name, wanted.Version))
	}
	return new(awaitingUpdate(wanted.Version, node.Report.Can(protocol.CanCheck)))
}

// serve removes a request whose version the node runs, by a turn or without one.
func (d *decider) serve(node *cluster.Node) {
	if mode, _ := node.Mode(); mode.TakesTurns() && node.UserAnnotation(protocol.KeyRequest).Set && hasMinVersion(node) {
		after := node.Edit()
		after.RemoveKey(protocol.KeyRequest)
		after.RemoveKey(protocol.KeyMinVersion)
		spendWishes(after)
		d.act(WriteNode{Step: Serve, Before: node, After: after})
	}
}

// resting is the reason of a labelled node that wants no turn.
func (d *decider) resting(node *cluster.Node) protocol.Condition {
	mode, _ := node.Mode()
	host := d.hostObstacle(node)
	switch person := personObstacle(node); {
	case len(d.Missing.Coordinator) > 0: // shown before any node needs a turn
		return *d.pause()
	case person != nil && (host == nil || mode != protocol.ModeRestore):
		return *person
	case host != nil:
		return *host
	case d.agentTrouble(node) != "":
		return agentDown(node.Name, d.agentTrouble(node))
	case mode == protocol.ModeFrozen:
		return frozen(node.Name, *node.Report)
	}
	if last := node.Turn; last != nil && last.RolledBack() && last.From == node.Report.Version &&
		d.blockedVersions.Has(last.Goal()) {
		return rolledBack(*node.Report, last.Target)
	}
	if d.blockedVersions.Has(node.Report.Target()) { // the host asks for no reboot, but any would apply it
		return versionBlocked(node.Report.Staged)
	}
	return either(d.notUpdating(node), upToDate())
}

func (d *decider) agentDaemonSet() *cluster.DaemonSet {
	return d.DaemonSets.Get(cluster.Key{Namespace: d.Self.Namespace, Name: "rota-node-agent"})
}

// agentTrouble is why the agent's pod does not run. Its last report would
// otherwise pass for "no reboot needed" until the next boot.
func (d *decider) agentTrouble(node *cluster.Node) string {
	if d.troubledAgents == nil {
		d.troubledAgents = map[string]string{}
		if set := d.agentDaemonSet(); set != nil {
			for _, pod := range d.PodsOf(set.UID) {
				if pod.NotReadyReason != "ContainerCreating" {
					d.troubledAgents[pod.Node] = pod.NotReadyReason
				}
			}
		}
	}
	return d.troubledAgents[node.Name]
}
