package rollout

import (
	"reflect"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// Priority says how soon a change in the cluster calls for a decision. Every change gets one in the end.
type Priority int

// The priorities, in rising order.
const (
	Low    Priority = iota // such as a heartbeat, or a pod of some other node
	Normal                 // the change may let a turn start
	High                   // a running turn may be waiting for the change
)

// PriorityOf weighs a new version of an object, before the state has it.
func PriorityOf(s *cluster.State, changed cluster.Object) Priority {
	if s.Lease != nil && slices.ContainsFunc(s.Lease.Slots, func(slot protocol.Slot) bool { return affectsTurn(s, slot.Node, changed) }) {
		return High
	}
	switch changed := changed.(type) {
	case *cluster.Node:
		if known := s.Node(changed.Name); known != nil {
			heartbeat := *known
			if heartbeat.ResourceVersion = changed.ResourceVersion; reflect.DeepEqual(&heartbeat, changed) {
				return Low
			}
		}
	case *cluster.Pod, *cluster.Controller, *cluster.DaemonSet, *cluster.Budget, *cluster.Volume, *cluster.Attachment:
		return Low
	}
	return Normal
}

// affectsTurn reports whether the turn of a node may be waiting for a change.
func affectsTurn(s *cluster.State, holder string, changed cluster.Object) bool {
	switch changed := changed.(type) {
	case *cluster.Lease:
		return true
	case *cluster.Node:
		return changed.Name == holder
	case *cluster.Attachment:
		return changed.Node == holder
	case *cluster.Budget:
		return slices.ContainsFunc(s.PodsOn(holder), changed.Covers)
	case *cluster.Pod:
		node := s.Node(holder)
		return changed.Node == holder ||
			node != nil && node.Turn != nil && protocol.FindWorkload(node.Turn.Baseline.Workloads, string(s.WorkloadOwner(changed).UID)) != nil
	}
	return false
}
