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
	Cause    HoldCause
	// Why is a clause that explains NoReplacement or NoSurge.
	Why string
}

// HoldCause is a kind of hold.
type HoldCause int

// The kinds of hold.
const (
	LastReady     HoldCause = iota // it is its workload's last ready pod
	NoReplacement                  // it would not come back
	SurgeDue                       // it is to be detached from its ReplicaSet first
	SurgeUnderWay                  // it is detached, and its replacement is not available yet
	NoSurge                        // it asks for a surge, which cannot work
)

// HoldOf gives what keeps a turn from evicting a pod now, or nil if it may go. It applies with or without a disruption budget.
func (v View) HoldOf(pod *cluster.Pod, node *cluster.Node, turn *protocol.Turn) *Hold {
	record, settings := protocol.FindWorkload(turn.Baseline.Workloads, string(v.WorkloadOwner(pod).UID)), &v.Settings(node).Drain
	if record == nil || !pod.Ready {
		return nil
	}
	workload := v.lookUp(*record)
	if hold := v.holdForSurge(pod, node, turn, *record, workload); hold != nil || record.Short && settings.Degraded == policy.Evict {
		return hold
	}
	r, wants := v.replacementOf(pod, workload), v.wants(*record, workload)
	if never := r.whyNever(inDrain); never != "" && (!pod.Detached() || !v.isReplaced(pod, *record, workload)) {
		return &Hold{*record, NoReplacement, never}
	}
	keepsServing := func(other *cluster.Pod) bool { return v.servesInPlaceOf(pod, other) }
	if wants < 2 || slices.ContainsFunc(workload.Pods, keepsServing) {
		return nil
	}
	// The node was admitted in the knowledge of these two cases, in which no wait would help.
	waived := record.Ready < wants && (node.Urgent() || v.waitedOut(record.UID, settings.MaxWait))
	immovable := record.Pinned >= record.Ready && r.elsewhere((*cluster.Node).InService) == nil &&
		!slices.ContainsFunc(workload.Pods, func(other *cluster.Pod) bool { return other.Active && other.Node != "" && other.Node != pod.Node })
	if (waived || immovable) && !v.displacedByAnotherTurn(pod.Node, record.UID) {
		return nil
	}
	if record.Short && v.surgesUnasked(pod, workload) {
		return &Hold{Workload: *record, Cause: SurgeDue}
	}
	return &Hold{Workload: *record, Cause: LastReady}
}

// servesInPlaceOf reports whether another pod will go on serving once this one has been evicted.
func (v View) servesInPlaceOf(pod, other *cluster.Pod) bool {
	return other.UID != pod.UID && v.serving(other) && !v.Leaving[other.UID] && !v.recreatedOnDrainingNode(other)
}

// recreatedOnDrainingNode reports whether a pod has come back to a node that is being drained, and so will go down with it.
func (v View) recreatedOnDrainingNode(pod *cluster.Pod) bool {
	record := v.Node(pod.Node).Turn
	return record != nil && record.Phase == protocol.Draining && WasRecreated(pod, record)
}
