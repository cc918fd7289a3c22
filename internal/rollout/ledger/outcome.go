package ledger

import (
	"slices"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// maxUnrecovered bounds the workloads that the Lease lists as short of pods.
const maxUnrecovered = 64

// recordOutcome records an ended turn. It is part of the write that frees the turn's slot, so each turn is recorded once.
func (l *Ledger) recordOutcome(slot protocol.Slot, record *protocol.Turn) {
	roll := &l.desired.Roll
	for _, workload := range record.Unrecovered {
		if protocol.FindWorkload(roll.Unrecovered, workload.UID) == nil && len(roll.Unrecovered) < maxUnrecovered {
			roll.Unrecovered = append(roll.Unrecovered, workload)
		}
	}
	switch record.Outcome {
	case protocol.OutcomeLost:
		roll.Losses++
	case protocol.OutcomeReleased:
		if record.Suspect {
			l.block(record.Goal(), protocol.Evidence{Node: slot.Node, What: "did not come back healthy from its reboot into it"})
		}
	case protocol.OutcomeRebooted:
		l.recordSuccess(slot, record)
	default:
	}
}

// recordSuccess begins the proof and the watch of what the node booted, and stops at a checkpoint if the policy has one here.
func (l *Ledger) recordSuccess(slot protocol.Slot, record *protocol.Turn) {
	roll, booted, needed := &l.desired.Roll, record.Brought(), record.Need != ""
	inAnyScope := func(protocol.Proof) bool { return true }
	wasCanary := l.isFirst(booted, record.Need, inAnyScope) && (booted.Version != "" || needed || roll.Finished == 0)

	// With no report from the new boot, as after an opt-out, the host may have rolled back unseen.
	if record.Booted != nil {
		if canBeProven(booted, record.Need) {
			l.beginProof(booted, protocol.Scope{Role: slot.Role, Group: slot.Group}, slot.Node, slot.UID)
		}
		if key := canaryKey(record.OS, needed); record.Target == "" && !slices.Contains(roll.Canaries, key) {
			roll.Canaries = append(roll.Canaries, key)
		}
	}
	if record.MoveBack.IsBad() && record.MoveBack.By == record.ID {
		return
	}
	l.beginWatch(slot, record)
	l.recordTimes(slot, record)
	if update := l.updateOf(record.Goal(), record.Need); update != nil {
		update.Rebooted++
	}
	roll.Finished, roll.Losses = roll.Finished+1, 0

	approval := l.view.Policy.Approval
	stops := approval == policy.ApproveEveryNode ||
		approval == policy.ApproveFirstNode && wasCanary ||
		approval == policy.ApproveControlPlane && slot.Role == protocol.ControlPlane
	// A checkpoint about an update outlasts the roll, so one that a mere request has reached must not replace it.
	if stops && (roll.Checkpoint == nil || booted.Version != "" || needed && roll.Checkpoint.Release.Version == "") {
		roll.Checkpoint = &protocol.Checkpoint{Name: string(approval), After: slot.Node, Release: booted, Update: needed}
	}
}
