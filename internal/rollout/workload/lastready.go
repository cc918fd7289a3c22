package workload

import (
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// LastReady gives the workload that would have no ready pod if a turn evicted this
// one, or nil if the pod may go. It applies with or without a disruption budget.
func (v View) LastReady(pod *cluster.Pod, turn *protocol.Turn) *protocol.Workload {
	record := protocol.FindWorkload(turn.Baseline.Workloads, string(v.WorkloadOwner(pod).UID))
	if record == nil || record.Short || !pod.Ready {
		return nil
	}
	workload := v.lookUp(*record)
	wants := workload.Wants
	if len(workload.Controllers) == 0 && !workload.Gone { // a custom resource does not say how many pods it wants
		wants = record.Ready
	}
	keepsServing := func(other *cluster.Pod) bool {
		return other.UID != pod.UID && v.serving(other) && !v.Leaving[other.UID] && !v.recreatedOnDrainingNode(other)
	}
	if wants < 2 || slices.ContainsFunc(workload.Pods, keepsServing) {
		return nil
	}
	// Waiting cannot help a pod that fits on no other node, unless its sibling is only away because of another turn.
	if !v.couldMove(pod, workload) && !v.displacedByAnotherTurn(pod.Node, record.UID) {
		return nil
	}
	return record
}

// recreatedOnDrainingNode reports whether a pod has come back to a node that is being drained, and so will go down with it.
func (v View) recreatedOnDrainingNode(pod *cluster.Pod) bool {
	record := v.Node(pod.Node).Turn
	return record != nil && record.Phase == protocol.Draining && WasRecreated(pod, record)
}
