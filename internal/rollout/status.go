package rollout

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// describe fills in the status from what the decision found.
func (d *decider) describe() {
	status := protocol.Status{
		Paused:     d.Policy.Paused || d.leaseWish(protocol.KeyPaused).Set,
		Blockers:   d.stops,
		Blocked:    d.blockedVersions,
		Checkpoint: d.books.Roll.Checkpoint,
		Nodes:      make([]protocol.NodeStatus, 0, len(d.standing)),
	}
	rivals := d.rivalPods()
	for _, name := range slices.Sorted(maps.Keys(d.standing)) {
		status.Nodes = append(status.Nodes, d.describeNode(name, d.standing[name], rivals[name]))
	}
	d.markDrift(status.Nodes)
	if roll := d.books.Roll; !roll.Started.IsZero() {
		status.Roll = &protocol.Progress{
			Started: roll.Started, Finished: roll.Finished, Remaining: len(d.holders) + d.toGo, TurnSeconds: roll.TurnSeconds,
		}
	}
	status.State = d.state(status.Nodes)
	status.Summary = summarize(status) + summarizeUpdates(status.Nodes)
	d.out.Status = status
}

func (d *decider) describeNode(name string, obstacle protocol.Condition, rivals []string) protocol.NodeStatus {
	status := protocol.NodeStatus{Name: name, Phase: protocol.Idle, Reason: obstacle.Reason, Message: obstacle.Message, OtherReasons: d.also[name]}
	if node := d.Node(name); node != nil {
		_, labelled := node.Mode()
		status.WantsTurn = labelled && wantsTurn(node)
		if report := node.Report; report != nil {
			status.OS, status.Version, status.OSVersion, status.Staged = report.OS, report.Version, report.OSVersion, report.Staged
			status.NeedSince, status.Unplanned, status.LastCheck = report.NeedSince, report.Unplanned, lastCheck(report)
			rivals = slices.Concat(rivals, report.OtherRebooters)
		}
		if failing := d.notUpdating(node); failing != nil && failing.Reason != obstacle.Reason {
			status.OtherReasons = append(slices.Clip(status.OtherReasons), *failing)
		}
		if obstacle.Reason == protocol.BackOff && node.Turn.Cause != nil { // so that its code can be had too
			status.Cause = node.Turn.Cause.Reason
		}
		if record := node.Turn; record != nil && record.Phase != protocol.Done {
			status.Phase, status.Turn, status.Since, status.WantsTurn = record.Phase, record.ID, record.Since(), true
		}
	}
	if at := slices.IndexFunc(d.lost, func(s protocol.Slot) bool { return s.Node == name }); at >= 0 {
		status.Turn, status.WantsTurn = d.lost[at].Turn, true
	}
	if len(rivals) > 0 {
		status.Warnings = []string{rivalsAtWork(rivals)}
		if status.Reason == protocol.UpToDate {
			status.Message = status.Warnings[0]
		}
	}
	status.NeedsPerson = d.needsPerson(status)
	return status
}

// rivalPods names the other reboot daemons that run on each node.
func (d *decider) rivalPods() map[string][]string {
	rivals := map[string][]string{}
	for _, set := range d.AllDaemonSets() {
		if !set.Rebooter {
			continue
		}
		for _, pod := range d.PodsOf(set.UID) {
			rivals[pod.Node] = append(rivals[pod.Node], "DaemonSet "+cluster.Key{Namespace: set.Namespace, Name: set.Name}.String())
		}
	}
	return rivals
}

func (d *decider) needsPerson(node protocol.NodeStatus) bool {
	switch {
	case slices.Contains(d.stalled, node.Name):
		return true
	case node.Phase != protocol.Idle && node.Phase != protocol.Released: // a turn has timeouts of its own
		return node.Reason == protocol.NodeLost || node.Reason == protocol.InvalidState
	case node.Reason == protocol.ClusterUnhealthy:
		return len(d.holders) == 0
	case node.Reason == protocol.Held || node.Reason == protocol.Frozen:
		return node.WantsTurn
	case node.Reason == protocol.InvalidState:
		return d.Lease != nil && !d.Lease.Uninitialized
	}
	return !slices.Contains([]protocol.Reason{
		protocol.UpToDate, protocol.Queued, protocol.InProgress, protocol.MarkedForRemoval, protocol.Restoring, protocol.Restored,
		protocol.OutsideWindow, protocol.VersionTooNew, protocol.RecentlyBooted, protocol.AwaitingUpdate, protocol.AwaitingHook,
		protocol.GateFailing, protocol.BlockingPod, protocol.Inhibited, protocol.APIUnavailable,
		protocol.UpdatesFailing, protocol.NoUpdateSource, // these hold nothing up, and must not fail a wait
	}, node.Reason)
}

func (d *decider) state(nodes []protocol.NodeStatus) protocol.State {
	var stuck, patient bool
	for _, node := range nodes {
		if node.NeedsPerson && slices.Contains(d.holders, node.Name) {
			return protocol.StateHalted
		}
		if node.WantsTurn && node.Reason != protocol.MarkedForRemoval {
			stuck = stuck || node.NeedsPerson
			// Queued behind no holder is queued behind another node's obstacle.
			patient = patient || !node.NeedsPerson && node.Reason != protocol.Queued
		}
	}
	switch {
	case len(d.holders) > 0 || d.admitting:
		return protocol.StateRolling
	case patient:
		return protocol.StateWaiting
	case stuck:
		return protocol.StateHalted
	}
	return protocol.StateIdle
}

func summarize(status protocol.Status) string {
	var active []string
	var waiting, behind, unknown, managed int
	var telling *protocol.NodeStatus // the waiting node whose reason says most
	for i, node := range status.Nodes {
		if node.Reason != protocol.NotManaged {
			managed++
		}
		switch {
		case node.Phase != protocol.Idle && node.Reason == protocol.InProgress:
			active = append(active, fmt.Sprintf("%s is %s", node.Name, node.Phase))
		case node.Phase != protocol.Idle:
			active = append(active, fmt.Sprintf("%s is %s (%s)", node.Name, node.Phase, node.Reason))
		case node.WantsTurn:
			waiting++
			if telling == nil || telling.Reason == protocol.Queued || telling.NeedsPerson && status.State == protocol.StateWaiting {
				telling = &status.Nodes[i]
			}
		case node.Behind != "":
			behind++
		case node.Reason != protocol.UpToDate && node.Reason != protocol.NotManaged:
			unknown++
		}
	}
	switch {
	case len(status.Blockers) > 0:
		return status.Blockers[0].Message
	case len(active) > 0:
		return fmt.Sprintf("%s; %s waiting.", list(active), count(waiting, "node"))
	case managed == 0:
		return "No node is managed; label one " + protocol.KeyManaged + "=true."
	case waiting > 0:
		return fmt.Sprintf("%s waiting for a turn, such as %s (%s).", count(waiting, "node"), telling.Name, telling.Reason)
	case behind > 0:
		return fmt.Sprintf("No node wants a turn; %s of %d behind the rest.", count(behind, "node"), managed)
	case unknown > 0:
		return fmt.Sprintf("No node wants a turn; %s of %d not known to be up to date.", count(unknown, "node"), managed)
	}
	return count(managed, "node") + " up to date."
}

// summarizeUpdates adds to the summary, since nodes that all fail to update show no drift.
func summarizeUpdates(nodes []protocol.NodeStatus) (sentences string) {
	names := map[protocol.Reason][]string{}
	for _, node := range nodes {
		if obstacle, ok := node.NotUpdating(); ok {
			names[obstacle.Reason] = append(names[obstacle.Reason], node.Name)
		}
	}
	if failing := names[protocol.UpdatesFailing]; len(failing) > 0 {
		sentences += fmt.Sprintf(" Updates are failing on %s.", list(failing))
	}
	if without := names[protocol.NoUpdateSource]; len(without) > 0 {
		sentences += fmt.Sprintf(" No source of updates is known on %s.", list(without))
	}
	return sentences
}

// Failing corrects the status of a decision whose requests keep failing, as
// they do when an admission webhook guards Nodes.
func Failing(status protocol.Status, err error) protocol.Status {
	obstacle := requestFailing(err)
	status.State, status.Summary = protocol.StateHalted, obstacle.Message
	status.Blockers = append([]protocol.Condition{obstacle}, status.Blockers...)
	status.Nodes = slices.Clone(status.Nodes)
	for i, node := range status.Nodes {
		if node.Phase != protocol.Idle || node.Reason == protocol.InProgress || node.Reason == protocol.Queued {
			status.Nodes[i].Reason, status.Nodes[i].Message, status.Nodes[i].NeedsPerson = obstacle.Reason, obstacle.Message, true
		}
	}
	return status
}
