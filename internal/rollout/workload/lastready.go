package workload

// This file asks the question of survey.go again, just before each eviction.

import (
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// Hold is why a drain does not evict a pod yet.
type Hold struct {
	Workload protocol.Workload
	// NoReplacement is a clause that says why the pod would not come back. If it is empty, the pod is the workload's last ready one.
	NoReplacement string
}

// HoldOf gives what keeps a turn from evicting a pod now, or nil if it may go. It applies with or without a disruption budget.
func (v View) HoldOf(pod *cluster.Pod, node *cluster.Node, turn *protocol.Turn) *Hold {
	record := protocol.FindWorkload(turn.Baseline.Workloads, string(v.WorkloadOwner(pod).UID))
	if record == nil || !pod.Ready || record.Short && v.Policy.Drain.Degraded == policy.Evict {
		return nil
	}
	workload := v.lookUp(*record)
	r, wants := v.replacementOf(pod, workload), v.wants(*record, workload)
	if never := r.whyNever(inDrain); never != "" {
		return &Hold{*record, never}
	}
	keepsServing := func(other *cluster.Pod) bool {
		return other.UID != pod.UID && v.serving(other) && !v.Leaving[other.UID] && !v.recreatedOnDrainingNode(other)
	}
	if wants < 2 || slices.ContainsFunc(workload.Pods, keepsServing) {
		return nil
	}
	// The node was admitted in the knowledge of these two cases, in which no wait would help.
	waived := record.Ready < wants && (node.Urgent() || v.waitedOut(record.UID))
	immovable := record.Pinned >= record.Ready && r.elsewhere(inService) == nil &&
		!slices.ContainsFunc(workload.Pods, func(other *cluster.Pod) bool { return other.Active && other.Node != "" && other.Node != pod.Node })
	if (waived || immovable) && !v.displacedByAnotherTurn(pod.Node, record.UID) {
		return nil
	}
	return &Hold{Workload: *record}
}

// recreatedOnDrainingNode reports whether a pod has come back to a node that is being drained, and so will go down with it.
func (v View) recreatedOnDrainingNode(pod *cluster.Pod) bool {
	record := v.Node(pod.Node).Turn
	return record != nil && record.Phase == protocol.Draining && WasRecreated(pod, record)
}
