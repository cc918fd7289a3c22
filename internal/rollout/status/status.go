// Package status says where each node and the whole cluster stand, and why. It reads the
// results of the other parts of a decision. No action depends on it, apart from onLate, which goes by its forecast.
package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/admission"
	"github.com/rota/rota/internal/rollout/ledger"
	"github.com/rota/rota/internal/rollout/turn"
	"github.com/rota/rota/internal/rollout/view"
)

// Input is what a decision has found.
type Input struct {
	view.View
	Ledger  *ledger.Ledger
	Checker *admission.Checker
	// Blockers keep every node from a turn.
	Blockers  []protocol.Condition
	Turns     turn.Result
	Admission admission.Result
	// Remaining counts the waiting nodes that can expect a turn in this roll.
	Remaining int
}

type describer struct {
	Input
	// These two are by node.
	agentsNotRunning map[string]string
	rebooterPods     map[string][]string
}

// Describe gives the status that a decision publishes.
func Describe(input Input, outlook Outlook) protocol.Status {
	d := &describer{Input: input}
	d.agentsNotRunning, d.rebooterPods = d.findAgentsNotRunning(), d.findRebooterPods()
	roll := d.Ledger.Roll()
	status := protocol.Status{
		Paused:     d.Policy.Paused || d.LeaseAnnotation(protocol.KeyPaused).Set,
		Blockers:   d.withFailures("", d.Blockers),
		Blocked:    d.Ledger.Blocked,
		Checkpoint: roll.Checkpoint,
		Nodes:      d.describeNodes(),
		Suspects:   d.Ledger.Suspects,
		LastRoll:   roll.Last,

		TimeZone:    d.Policy.TimeZone.String(),
		ClusterName: d.Policy.ClusterName,
	}
	for _, version := range roll.Versions {
		if version.Evidence != nil {
			status.BlockedByRota = append(status.BlockedByRota, version)
		}
	}
	d.markDrift(status.Nodes)
	if !roll.Started.IsZero() {
		status.Roll = &protocol.Progress{
			Started: roll.Started, Finished: roll.Finished, Remaining: len(d.Turns.Holders) + d.Remaining, TurnSeconds: roll.TurnSeconds, Updates: roll.Updates,
		}
	}
	status.State = d.state(status)
	status.Summary = summarize(status) + summarizeUpdates(status.Nodes)
	outlook.addTo(&status, &d.Policy)
	return status
}

// describeNodes covers, by name, each node that is managed, in a turn or still held by Rota, and each that is lost.
func (d *describer) describeNodes() []protocol.NodeStatus {
	nodes := make([]protocol.NodeStatus, 0, len(d.AllNodes()))
	queue := d.Admission.Queue // which is in the same order as the nodes
	for _, node := range d.AllNodes() {
		var conditions []protocol.Condition
		switch _, labelled := node.Mode(); {
		case d.Turns.InTurn(node):
			conditions = []protocol.Condition{d.Turns.Conditions[node.Name]}
		case len(queue) > 0 && queue[0].Node == node:
			conditions, queue = queue[0].Conditions, queue[1:]
		case labelled:
			conditions = []protocol.Condition{d.idleCondition(node)}
		case node.Report != nil && len(node.Report.Masked)+len(node.Report.DropIns) > 0:
			conditions = []protocol.Condition{stillHeld(node)}
		case d.asksFleetLock(node):
			conditions = []protocol.Condition{neverPatched(node)}
		default:
			continue
		}
		nodes = append(nodes, d.describeNode(node, d.withFailures(node.Name, conditions)))
	}
	for _, slot := range d.Turns.Lost {
		at, found := slices.BinarySearchFunc(nodes, slot.Node, func(n protocol.NodeStatus, name string) int { return cmp.Compare(n.Name, name) })
		if !found {
			lost := d.Turns.Conditions[slot.Node]
			nodes = slices.Insert(nodes, at, protocol.NodeStatus{Name: slot.Node, Phase: protocol.Idle, Reason: lost.Reason, Message: lost.Message})
		}
		nodes[at].Turn, nodes[at].WantsTurn, nodes[at].NeedsPerson = slot.Turn, true, true
	}
	return nodes
}

func (d *describer) describeNode(node *cluster.Node, conditions []protocol.Condition) protocol.NodeStatus {
	_, labelled := node.Mode()
	first := conditions[0]
	status := protocol.NodeStatus{Name: node.Name, Phase: protocol.Idle, Reason: first.Reason, Message: first.Message, WantsTurn: labelled && node.WantsTurn()}
	if len(conditions) > 1 {
		status.OtherReasons = conditions[1:]
	}
	if failing := d.notUpdating(node); failing != nil && failing.Reason != first.Reason {
		status.OtherReasons = append(slices.Clip(status.OtherReasons), *failing)
	}
	if first.Reason == protocol.BackOff && node.Turn.Cause != nil {
		status.Cause = node.Turn.Cause.Reason
	}
	if record := node.Turn; record != nil && record.Phase != protocol.Done {
		status.Phase, status.Turn, status.Since, status.WantsTurn = record.Phase, record.ID, record.Since(), true
	}

	status.NeedsPerson = d.needsPerson(status, first)

	if report := node.Report; report != nil {
		status.OS, status.Version, status.OSVersion, status.Staged = report.OS, report.Version, report.OSVersion, report.Staged
		status.NeedSince, status.Unplanned, status.LastCheck = report.NeedSince, report.Unplanned, lastCheck(report)
	}
	if status.Warnings = d.rebootsOutOfTurn(node); len(status.Warnings) > 0 && status.Reason == protocol.UpToDate {
		status.Message = status.Warnings[0]
	}
	status.Warnings = append(status.Warnings, d.podWarnings(node, status)...)
	if node.Urgent() && !status.WantsTurn {
		status.Warnings = append(status.Warnings, "The node has "+protocol.KeyUrgent+" and wants no turn, so its next update would ignore the windows and the soak; remove that annotation, unless you mean that.")
	}
	return status
}

// maxRoomWarnings is the longest queue in which status looks for room for every node's pods. In a longer one it does so for the node that is next.
const maxRoomWarnings = 100

// podWarnings names a pod that has no room elsewhere or gets no surge, and one that Rota cannot give back to its ReplicaSet.
func (d *describer) podWarnings(node *cluster.Node, status protocol.NodeStatus) (warnings []string) {
	waits := status.Phase == protocol.Idle && status.WantsTurn && (len(d.Admission.Queue) <= maxRoomWarnings || node == d.Admission.First)
	if waits || status.Phase == protocol.Preparing {
		warnings = d.Checker.PodWarnings(node)
	}
	for _, pod := range d.SurgedPods() {
		switch {
		case pod.Node != node.Name || pod.Annotations().Adopted:
		case d.Surge != nil && d.Surge.Problem != nil:
			return append(warnings, fmt.Sprintf("Pod %s is out of its ReplicaSet, and Rota cannot put it back, because %s.", pod.Pod, phrase.Clause(d.Surge.Problem.Error())))
		case d.ReplicaSetOf(pod) == nil:
			return append(warnings, fmt.Sprintf("Pod %s was surged, and its ReplicaSet has been deleted since, so Rota evicts it; if a budget forbids that, delete the pod.", pod.Pod))
		}
	}
	return warnings
}

// rebootsOutOfTurn gives a sentence for each thing besides Rota that will or may reboot a node.
func (d *describer) rebootsOutOfTurn(node *cluster.Node) (warnings []string) {
	const canReboot = "The host can still be rebooted out of turn, by %s; %s."
	if pods := d.rebooterPods[node.Name]; len(pods) > 0 {
		warnings = append(warnings, fmt.Sprintf(canReboot, phrase.List(pods), "switch that off"))
	}
	report := node.Report
	if report == nil {
		return warnings
	}
	if len(report.OtherRebooters) > 0 {
		// An agent of an older release gives no remedy.
		remedy := cmp.Or(strings.Join(report.Remedies, "; and "), "switch off its reboots, but not its updates")
		warnings = append(warnings, fmt.Sprintf(canReboot, phrase.List(report.OtherRebooters), remedy))
	}
	if shutdown := report.Scheduled; shutdown != nil && report.BootID == node.BootID {
		warnings = slices.Insert(warnings, 0, fmt.Sprintf("Another program has scheduled a %s of the host for %s, with no drain; cancel it there with `shutdown -c`.",
			shutdown.Kind, d.Time(shutdown.At)))
	}
	return warnings
}

// findRebooterPods names the other tools' reboot daemons that run on each node.
func (d *describer) findRebooterPods() map[string][]string {
	rebooters := map[string][]string{}
	for _, set := range d.AllDaemonSets() {
		if !set.Rebooter {
			continue
		}
		for _, pod := range d.PodsOf(set.UID) {
			rebooters[pod.Node] = append(rebooters[pod.Node], "DaemonSet "+set.Key().String())
		}
	}
	return rebooters
}

// needsPerson reports whether a node stays as it is until someone acts.
func (d *describer) needsPerson(node protocol.NodeStatus, first protocol.Condition) bool {
	switch {
	case slices.Contains(d.Turns.Overdue, node.Name):
		return true
	case node.Reason == protocol.InMaintenance: // it is no news that a repair needs a person, unless the roll waits for that
		return node.Phase != protocol.Released && d.Admission.First != nil && d.Admission.Next == "" && !slices.ContainsFunc(d.Ledger.Slots(), func(s protocol.Slot) bool { return !s.Maintenance })
	case node.Phase != protocol.Idle && node.Phase != protocol.Released: // the turn's own timeouts end its other waits
		return node.Reason == protocol.NodeLost || node.Reason == protocol.InvalidState || node.Reason == protocol.RequestFailing
	case !first.Until.IsZero(): // only a back-off ends in another try that is likely to fail
		return node.Reason == protocol.BackOff
	case node.Reason == protocol.ClusterUnhealthy: // while a turn runs, that turn may be the cause
		return len(d.Turns.Holders) == 0
	case node.Reason == protocol.Held || node.Reason == protocol.Frozen:
		return node.WantsTurn
	case node.Reason == protocol.InvalidState: // the coordinator rebuilds a missing Lease by itself
		return d.Lease != nil && !d.Lease.Uninitialized
	}
	return !node.Reason.Is(protocol.Harmless)
}

// state is the verdict on the whole cluster.
func (d *describer) state(status protocol.Status) protocol.State {
	if len(status.Blockers) > 0 && status.Blockers[0].Reason == protocol.RequestFailing {
		return protocol.StateHalted
	}
	var someNeedPerson, someWaitForTime bool
	for _, node := range status.Nodes {
		if node.NeedsPerson && (slices.Contains(d.Turns.Holders, node.Name) || node.Name == d.Admission.Next) {
			return protocol.StateHalted
		}
		if node.WantsTurn && node.Reason != protocol.MarkedForRemoval {
			someNeedPerson = someNeedPerson || node.NeedsPerson
			// With no turn running, a Queued node waits for an earlier group, so that group's nodes decide the verdict.
			someWaitForTime = someWaitForTime || !node.NeedsPerson && node.Reason != protocol.Queued
		}
	}
	switch {
	case len(d.Turns.Holders) > 0 || d.Admission.Next != "":
		return protocol.StateRolling
	case someWaitForTime:
		return protocol.StateWaiting
	case someNeedPerson:
		return protocol.StateHalted
	}
	return protocol.StateIdle
}
