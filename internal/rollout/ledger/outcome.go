package ledger

import (
	"cmp"
	"math"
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
			l.desired.Block(record.Goal(), protocol.Evidence{Node: slot.Node, What: "did not come back healthy from its reboot into it"})
		}
	case protocol.OutcomeRebooted:
		l.recordSuccess(slot, record)
	default:
	}
}

// recordSuccess proves the version that the node booted, and stops at a checkpoint if the policy has one here.
func (l *Ledger) recordSuccess(slot protocol.Slot, record *protocol.Turn) {
	roll, booted, needed := &l.desired.Roll, bootedRelease(record), record.Need != ""
	wasCanary := l.needsCanary(booted, record.Need) && (booted.Version != "" || needed || roll.Finished == 0)

	// With no report from the new boot, as after an opt-out, the host may have rolled back unseen.
	if record.Booted != nil {
		if version := roll.Version(booted); version != nil {
			version.Proven = true
		}
		if key := canaryKey(record.OS, needed); record.Target == "" && !slices.Contains(roll.Canaries, key) {
			roll.Canaries = append(roll.Canaries, key)
		}
		if wasCanary && needed && booted.Version == "" {
			l.recordProof(record.OS)
		}
	}
	// In the running mean, the newest turn weighs a third.
	if took := l.view.Now().Sub(slot.Admitted).Seconds(); !slot.Rebuilt && took >= 0 {
		roll.TurnSeconds = math.Round(10*(took+2*cmp.Or(roll.TurnSeconds, took))/3) / 10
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

// bootedRelease is the new release that a turn brought. It has no version if the turn brought none.
func bootedRelease(record *protocol.Turn) protocol.Release {
	target := record.Goal()
	switch {
	case record.Booted != nil && !record.Origin().Same(target.With(*record.Booted)):
		return target.With(*record.Booted)
	case record.Untried:
		return target.With("")
	}
	return target
}
