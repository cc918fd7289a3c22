// Package ledger keeps what the reboot Lease records: the slots, the running
// roll, the versions that have been seen and proven, and the checkpoint.
package ledger

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
)

// Ledger is the Lease as the next write to it will leave it. Routine changes
// collect in it, and whichever write a decision makes carries them along.
type Ledger struct {
	view      view.View
	desired   *cluster.Lease
	workloads Workloads
	// Blocked are the versions that are blocked on the Lease. The policy may block more.
	Blocked protocol.Versions
	// Suspects are the updates that no node takes for now.
	Suspects []protocol.Suspect
}

// Empty returns the ledger of a cluster whose Lease is missing or unreadable.
func Empty(v view.View, workloads Workloads) *Ledger {
	return &Ledger{view: v, workloads: workloads, desired: new(cluster.Lease).Edit()}
}

// Workloads answers the ledger's questions about pods.
type Workloads interface {
	Recovered(protocol.Workload) bool
	Whole(protocol.Workload) bool
	OrdinaryPods(node *cluster.Node) (ready, unready int)
	HasPodFor(node, first *cluster.Node) bool
	CanTest(node, first *cluster.Node) bool
}

// Read returns the ledger of a readable Lease as it is stored, for a reader that knows no pods.
func Read(v view.View) *Ledger {
	l := &Ledger{view: v, desired: v.Lease.Edit(), Blocked: v.Lease.Blocked()}
	l.Suspects = l.findSuspects()
	return l
}

// Open returns the ledger of a readable Lease, with the routine changes made: new versions are recorded,
// recovered workloads are dropped, watches and proofs are brought up to date, and an approval is taken.
func Open(v view.View, workloads Workloads) *Ledger {
	l := &Ledger{view: v, desired: v.Lease.Edit(), workloads: workloads, Blocked: v.Lease.Blocked()}
	inUse := l.recordVersions()
	if v.Stale == nil {
		l.updateWatches()
	}
	l.Suspects = l.findSuspects()
	if v.Stale == nil && v.PolicyErr == nil {
		l.updateProofs(inUse)
	}
	if v.Stale == nil {
		l.desired.Roll.Unrecovered = slices.DeleteFunc(l.desired.Roll.Unrecovered, workloads.Recovered)
		l.desired.Roll.Degraded = slices.DeleteFunc(l.desired.Roll.Degraded, workloads.Whole)
	}
	l.takeApproval()
	l.expirePauses()
	return l
}

// Copy returns a ledger that can be changed without changing this one.
func (l *Ledger) Copy() *Ledger {
	other := *l
	other.desired = l.desired.Edit()
	return &other
}

// Slots are the turns that hold a place in the Lease.
func (l *Ledger) Slots() protocol.Slots { return l.desired.Slots }

// Roll is the record of the running roll. Callers must not change it.
func (l *Ledger) Roll() *protocol.Roll { return &l.desired.Roll }

// leaseRoom is the size up to which slots may fill the Lease. The API server allows an object 256 KiB of annotations.
// The rest is kept for what the running turns still add, and for what people set, such as a pause.
const leaseRoom = 192 << 10

// NearlyFull reports whether the Lease has no room for another slot.
func (l *Ledger) NearlyFull() bool {
	var size int
	for key, value := range l.desired.Stored() {
		size += len(key) + len(value)
	}
	return size >= leaseRoom
}

// SlotHolders returns the test of whether a node has one of the present slots.
func (l *Ledger) SlotHolders() (holdsSlot func(*cluster.Node) bool) {
	holders := make(map[string]bool, len(l.desired.Slots))
	for _, slot := range l.desired.Slots {
		holders[slot.UID] = true
	}
	return func(node *cluster.Node) bool { return holders[string(node.UID)] }
}

// JoinedLate reports whether a node was created after the roll began. Such nodes go
// last and hold nothing up, or an autoscaler with an old image would keep a roll going for ever.
func (l *Ledger) JoinedLate(node *cluster.Node) bool {
	started := l.desired.Roll.Started
	return !started.IsZero() && node.Created.After(started)
}

// takeApproval clears the checkpoint if a person has approved it, or if the policy no
// longer asks for approvals. An approval is never kept for a checkpoint still to come.
func (l *Ledger) takeApproval() {
	roll := &l.desired.Roll
	if approve := l.desired.UserAnnotation(protocol.KeyApprove); approve.Set {
		delete(l.desired.Annotations, protocol.KeyApprove)
		name := strings.ToLower(protocol.Unquote(approve.Text))
		if roll.Checkpoint != nil && (name == roll.Checkpoint.Name || name == "true") {
			l.approveProofs(roll.Checkpoint.Release)
			roll.Checkpoint = nil
		}
	}
	if l.view.PolicyErr == nil && l.view.Stale == nil && l.view.Policy.Approval == policy.ApproveNone {
		roll.Checkpoint = nil
	}
}

// expirePauses removes the pauses whose time is up.
func (l *Ledger) expirePauses() {
	pauses := l.desired.Pauses()
	if left := pauses.InForce(l.view.Reached); len(left) == 0 && len(pauses) > 0 {
		delete(l.desired.Annotations, protocol.KeyPaused)
	} else if len(left) < len(pauses) {
		l.desired.Annotations[protocol.KeyPaused] = left.String()
	}
}

// ReleaseRequested reports whether a person has asked to give up on a turn.
func (l *Ledger) ReleaseRequested(turn protocol.TurnID) bool {
	release := l.view.LeaseAnnotation(protocol.KeyRelease)
	return release.Set && protocol.TurnID(protocol.Unquote(release.Text)) == turn
}

// DropRelease removes rota/release, for when it names no turn that is under way.
func (l *Ledger) DropRelease() { delete(l.desired.Annotations, protocol.KeyRelease) }

// NoteDegraded records since when a workload has kept a node waiting, unless the Lease already says, or lists as many as it may.
func (l *Ledger) NoteDegraded(workload protocol.Workload, most int) {
	if roll := &l.desired.Roll; protocol.FindWorkload(roll.Degraded, workload.UID) == nil && len(roll.Degraded) < most {
		roll.Degraded = append(roll.Degraded, workload)
	}
}

// maxUpdates bounds the updates that the Lease lists for one roll.
const maxUpdates = 16

// Admit gives a node a slot. late means that it ignores the windows. Call it only on a copy, since it is no routine change.
func (l *Ledger) Admit(node *cluster.Node, turn protocol.TurnID, late bool) protocol.Slot {
	slot := l.SlotFor(node, turn)
	slot.Late = late
	l.addSlot(node, slot)
	l.endWatch(slot)
	return slot
}

// addSlot gives a node its slot. That starts a roll if none is running, unless the turn is for a repair.
func (l *Ledger) addSlot(node *cluster.Node, slot protocol.Slot) {
	roll := &l.desired.Roll
	if l.desired.Slots = append(l.desired.Slots, slot); slot.Maintenance {
		return
	}
	if roll.Zone = slot.Zone; roll.Started.IsZero() {
		roll.Started = l.view.Stamp()
	}
	l.updateOf(node.Target(), node.Need())
}

// updateOf gives the roll's entry for what a turn brings, and adds one if need be. It is nil if the list is full.
func (l *Ledger) updateOf(target protocol.Release, need protocol.Need) *protocol.RollUpdate {
	roll, update := &l.desired.Roll, protocol.RollUpdate{Release: target, Requested: need == ""}
	at := slices.IndexFunc(roll.Updates, func(u protocol.RollUpdate) bool {
		return u.Release == update.Release && u.Requested == update.Requested
	})
	if at < 0 && len(roll.Updates) == maxUpdates {
		return nil
	} else if at < 0 {
		at, roll.Updates = len(roll.Updates), append(roll.Updates, update)
	}
	return &roll.Updates[at]
}

// EndRoll forgets the running roll. It keeps a checkpoint that is about an update: hosts ask
// for their reboots at random times, so the next node to take it may come in a roll of its own.
func (l *Ledger) EndRoll() {
	roll := &l.desired.Roll
	if !roll.Started.IsZero() {
		roll.Last = &protocol.Progress{Started: roll.Started, Finished: roll.Finished, Updates: roll.Updates}
	}
	roll.Started, roll.Zone, roll.Finished, roll.Canaries, roll.Updates = time.Time{}, "", 0, nil, nil
	if roll.Checkpoint != nil && roll.Checkpoint.Release.Version == "" && !roll.Checkpoint.Update {
		roll.Checkpoint = nil
	}
}

// Unwritten gives a write of the routine changes, if there are any. It compares the Leases
// as stored: a difference that encoding drops, such as nil against empty, would be written for ever.
func (l *Ledger) Unwritten() (write action.WriteLease, due bool) {
	same := reflect.DeepEqual(l.desired, l.view.Lease) // which spares nearly every decision the encoding
	return l.write(action.Note, protocol.Slot{}), !same && !maps.Equal(l.desired.Stored(), l.view.Lease.Stored())
}

func (l *Ledger) write(step action.Step, slot protocol.Slot) action.WriteLease {
	return action.WriteLease{Step: step, Before: l.view.Lease, After: l.desired, Slot: slot}
}
