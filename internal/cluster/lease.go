package cluster

import (
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/rota/rota/internal/protocol"
)

// Lease is the reboot Lease, decoded.
type Lease struct {
	ResourceVersion string
	// Annotations leaves out the slots.
	Annotations map[string]string
	Slots       protocol.Slots
	// Blank marks a Lease that someone else created, which has to be rebuilt
	// like a missing one.
	Blank bool
	// Err says why the slots cannot be read.
	Err error
}

// LeaseOf decodes the reboot Lease.
func LeaseOf(lease *coordinationv1.Lease) *Lease {
	l := &Lease{ResourceVersion: lease.ResourceVersion, Annotations: maps.Clone(lease.Annotations)}
	var slots *protocol.Slots
	if slots, l.Err = take(l.Annotations, protocol.KeySlots, protocol.DecodeSlots); slots != nil {
		l.Slots = *slots
	}
	l.Blank = slots == nil && l.Err == nil
	return l
}

// Key implements Object.
func (l *Lease) Key() Key { return Key{Name: protocol.RebootLease} }

// Wish reads one of a person's keys.
func (l *Lease) Wish(key string) protocol.Wish { return protocol.ReadWish(key, l.Annotations, nil) }

// Edit returns a copy that may be changed.
func (l *Lease) Edit() *Lease {
	return &Lease{ResourceVersion: l.ResourceVersion, Annotations: editable(l.Annotations), Slots: slices.Clone(l.Slots)}
}

// Stored gives all the annotations, as the API holds them.
func (l *Lease) Stored() map[string]string {
	stored := editable(l.Annotations)
	if !l.Blank {
		stored[protocol.KeySlots] = l.Slots.Encode()
	}
	return stored
}
