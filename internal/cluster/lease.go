package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/rota/rota/internal/protocol"
)

// Lease is the reboot Lease, decoded.
type Lease struct {
	ResourceVersion string
	// Annotations leaves out the slots and the roll.
	Annotations map[string]string
	Slots       protocol.Slots
	Roll        protocol.Roll
	// Blocks are read from an annotation that only people write, and that stays among the others.
	Blocks protocol.Blocks
	// Uninitialized marks a Lease that someone else created, which has to be rebuilt
	// like a missing one.
	Uninitialized bool
	// Err says why the slots, the roll or the blocks cannot be read.
	Err error
}

// LeaseOf decodes the reboot Lease.
func LeaseOf(lease *coordinationv1.Lease) *Lease {
	l := &Lease{ResourceVersion: lease.ResourceVersion, Annotations: maps.Clone(lease.Annotations)}
	var slots *protocol.Slots
	if slots, l.Err = popAnnotation(l.Annotations, protocol.KeySlots, protocol.DecodeSlots); slots != nil {
		l.Slots = *slots
	}
	roll, err := popAnnotation(l.Annotations, protocol.KeyRoll, protocol.DecodeRoll)
	if l.Err = cmp.Or(l.Err, err); roll != nil {
		l.Roll = *roll
	}
	if stored, set := l.Annotations[protocol.KeyBlocks]; set && l.Err == nil {
		if l.Blocks, err = protocol.DecodeBlocks(stored); err != nil {
			l.Err = fmt.Errorf("%s: %w", protocol.KeyBlocks, err)
		}
	}
	l.Uninitialized = slots == nil && l.Err == nil
	return l
}

// Key implements Object.
func (l *Lease) Key() Key { return Key{Name: protocol.RebootLease} }

// Version is the resourceVersion, or empty for a Lease that is missing.
func (l *Lease) Version() string {
	if l == nil {
		return ""
	}
	return l.ResourceVersion
}

// UserAnnotation reads a key that a person sets.
func (l *Lease) UserAnnotation(key string) protocol.UserAnnotation {
	return protocol.ReadUserAnnotation(key, l.Annotations, nil)
}

// Pauses gives each reason for which Rota is paused on the Lease.
func (l *Lease) Pauses() protocol.Restrictions {
	if l == nil || !l.UserAnnotation(protocol.KeyPaused).Set {
		return nil
	}
	return protocol.ParseRestrictions(l.Annotations[protocol.KeyPaused])
}

// Edit returns a copy that may be changed.
func (l *Lease) Edit() *Lease {
	edit := &Lease{ResourceVersion: l.ResourceVersion, Annotations: editable(l.Annotations), Slots: slices.Clone(l.Slots), Roll: l.Roll, Blocks: l.Blocks}
	edit.Roll.Canaries, edit.Roll.Versions = slices.Clone(l.Roll.Canaries), slices.Clone(l.Roll.Versions)
	edit.Roll.Unrecovered, edit.Roll.Degraded = slices.Clone(l.Roll.Unrecovered), slices.Clone(l.Roll.Degraded)
	edit.Roll.Proofs, edit.Roll.Watches = slices.Clone(l.Roll.Proofs), slices.Clone(l.Roll.Watches)
	edit.Roll.Timings, edit.Roll.Updates, edit.Roll.Ended = slices.Clone(l.Roll.Timings), slices.Clone(l.Roll.Updates), slices.Clone(l.Roll.Ended)
	return edit
}

// Blocked gives the versions and the ranges that Rota or a person has blocked.
func (l *Lease) Blocked() protocol.Versions {
	blocked := protocol.ParseBlocked(l.Annotations[protocol.KeyBlocked])
	for _, block := range l.Blocks {
		if block.IsRange() {
			blocked = append(blocked, block.Release)
		}
	}
	return blocked
}

// Stored gives all the annotations, as the API holds them.
func (l *Lease) Stored() map[string]string {
	stored := editable(l.Annotations)
	if !l.Uninitialized {
		stored[protocol.KeySlots], stored[protocol.KeyRoll] = l.Slots.Encode(), l.Roll.Encode()
	}
	return stored
}
