package rollout

import (
	"reflect"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// Concern says how soon a change calls for a decision, and never whether it does.
type Concern int

// The concerns, in rising order.
const (
	Routine  Concern = iota // such as a heartbeat, or some other node's pod
	Notable                 // it may let a turn start
	Pressing                // a running turn may be waiting for it
)

// Concern weighs a new version of an object, before the snapshot has it.
func (s Snapshot) Concern(changed cluster.Object) Concern {
	if s.Lease != nil && slices.ContainsFunc(s.Lease.Slots, func(slot protocol.Slot) bool { return s.bearsOn(slot.Node, changed) }) {
		return Pressing
	}
	switch changed := changed.(type) {
	case *cluster.Node:
		if known := s.Node(changed.Name); known != nil {
			beat := *known
			if beat.ResourceVersion = changed.ResourceVersion; reflect.DeepEqual(&beat, changed) {
				return Routine
			}
		}
	case *cluster.Pod, *cluster.Controller, *cluster.DaemonSet, *cluster.Budget, *cluster.Volume, *cluster.Attachment:
		return Routine
	}
	return Notable
}

func (s Snapshot) bearsOn(holder string, changed cluster.Object) bool {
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
			node != nil && node.Turn != nil && findWorkload(node.Turn.Baseline.Workloads, s.WorkloadOwner(changed).UID) != nil
	}
	return false
}
