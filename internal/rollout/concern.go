package rollout

import (
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// Concerns reports whether a running turn may be waiting for this object to
// change. It only says how soon to decide again, never whether to.
func (s Snapshot) Concerns(object cluster.Object) bool {
	return s.Lease != nil && slices.ContainsFunc(s.Lease.Slots, func(slot protocol.Slot) bool {
		switch object := object.(type) {
		case *cluster.Node:
			return object.Name == slot.Node
		case *cluster.Attachment:
			return object.Node == slot.Node
		case *cluster.Pod:
			holder := s.Node(slot.Node)
			return object.Node == slot.Node ||
				holder != nil && holder.Turn != nil && findWorkload(holder.Turn.Baseline.Workloads, s.WorkloadOwner(object).UID) != nil
		case *cluster.Budget:
			return slices.ContainsFunc(s.PodsOn(slot.Node), object.Covers)
		}
		return false
	})
}
