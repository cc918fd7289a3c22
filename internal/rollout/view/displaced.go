package view

import "github.com/rota/rota/internal/protocol"

// Displaced is a turn's record of a workload that had all its pods, and that the turn takes pods from.
type Displaced struct {
	*protocol.Workload
	// Node is the turn's.
	Node string
}

// DisplacedBySlots gives those records of a workload, in the order of the slots.
func (v View) DisplacedBySlots(uid string) []Displaced {
	if *v.displaced == nil && v.Lease != nil {
		*v.displaced = v.indexDisplaced()
	}
	return (*v.displaced)[uid]
}

// indexDisplaced spares each pod of each turn a search through the records of all the others.
func (s *Snapshot) indexDisplaced() map[string][]Displaced {
	index := map[string][]Displaced{}
	for _, slot := range s.Lease.Slots {
		holder := s.Node(slot.Node)
		if holder == nil || holder.Turn == nil {
			continue
		}
		for i, workload := range holder.Turn.Baseline.Workloads {
			if !workload.Short {
				index[workload.UID] = append(index[workload.UID], Displaced{&holder.Turn.Baseline.Workloads[i], holder.Name})
			}
		}
	}
	return index
}
