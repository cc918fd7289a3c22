package rollout

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// These bound rota/roll. The longest-known version that no node names goes first.
const (
	maxVersions    = 256
	maxUnrecovered = 64
)

// openBooks brings a copy of the Lease up to date with what needs no deciding.
// Whichever write comes next carries it.
func (d *decider) openBooks() {
	d.books, d.blockedVersions = d.Lease.Edit(), d.Lease.Blocked()
	d.noteVersions()
	if d.Stale == nil {
		d.books.Roll.Unrecovered = slices.DeleteFunc(d.books.Roll.Unrecovered, d.whole)
	}
	if approve := d.books.UserAnnotation(protocol.KeyApprove); approve.Set {
		// An approval is never kept for a checkpoint still to come.
		delete(d.books.Annotations, protocol.KeyApprove)
		name := strings.ToLower(protocol.Unquote(approve.Text))
		if checkpoint := d.books.Roll.Checkpoint; checkpoint != nil && (name == checkpoint.Name || name == "true") {
			d.books.Roll.Checkpoint = nil
		}
	}
	if checkpoint := d.books.Roll.Checkpoint; checkpoint != nil && d.PolicyErr == nil && d.Stale == nil &&
		d.Policy.Approval == policy.ApproveNone {
		d.books.Roll.Checkpoint = nil
	}
}

// closeBooks writes them if nothing else has. It compares them as stored: a
// difference that encoding drops, such as nil against empty, would be written for ever.
func (d *decider) closeBooks() {
	if !d.writingLease && !maps.Equal(d.books.Stored(), d.Lease.Stored()) {
		d.writeLease(WriteLease{Step: Note, After: d.books})
	}
}

func (d *decider) noteVersions() {
	var named []protocol.Release
	seen := map[protocol.Release]bool{}
	for _, node := range d.AllNodes() {
		if _, labelled := node.Mode(); !labelled || node.Report == nil {
			continue
		}
		for _, release := range []protocol.Release{node.Report.Running(), node.Report.Target()} {
			if release.Storable() && !seen[release] {
				seen[release], named = true, append(named, release)
			}
		}
	}
	roll := &d.books.Roll
	for _, release := range named {
		if sighting(roll, release) != nil {
			continue
		}
		if len(roll.Versions) >= maxVersions {
			unused := slices.IndexFunc(roll.Versions, func(s protocol.VersionRecord) bool { return !slices.ContainsFunc(named, s.Same) })
			if unused < 0 {
				return
			}
			roll.Versions = slices.Delete(roll.Versions, unused, unused+1)
		}
		roll.Versions = append(roll.Versions, protocol.VersionRecord{Release: release, FirstSeen: d.stamp()})
	}
}

func sighting(roll *protocol.Roll, release protocol.Release) *protocol.VersionRecord {
	at := slices.IndexFunc(roll.Versions, func(s protocol.VersionRecord) bool { return s.Release == release })
	if at < 0 {
		at = slices.IndexFunc(roll.Versions, func(s protocol.VersionRecord) bool { return s.Same(release) })
	}
	if at < 0 {
		return nil
	}
	return &roll.Versions[at]
}

// proven reports whether a turn onto a release has ended well. With no version,
// it takes one of that OS in this roll.
func proven(roll *protocol.Roll, target protocol.Release, needed bool) bool {
	if target.Version == "" {
		return slices.Contains(roll.Canaries, trial(target.OS, true)) || slices.Contains(roll.Canaries, trial(target.OS, needed))
	}
	seen := sighting(roll, target)
	return seen != nil && seen.Proven
}

// trial keeps a reboot that brought nothing from vouching for one that does.
func trial(os string, needed bool) string {
	if needed {
		return os
	}
	return os + "/request"
}

// account enters an ended turn, in the write that frees its slot and so only once.
func (d *decider) account(after *cluster.Lease, slot protocol.Slot, record *protocol.Turn) {
	roll, target := &after.Roll, record.Goal()
	for _, workload := range record.Unrecovered {
		if findWorkload(roll.Unrecovered, types.UID(workload.UID)) == nil && len(roll.Unrecovered) < maxUnrecovered {
			roll.Unrecovered = append(roll.Unrecovered, workload)
		}
	}
	switch record.Outcome {
	case protocol.OutcomeLost:
		roll.Losses++
	case protocol.OutcomeReleased:
		if record.Suspect {
			after.Block(target)
		}
	case protocol.OutcomeRebooted:
		if record.Booted != nil && !record.Origin().Same(target.With(*record.Booted)) {
			target.Version = *record.Booted
		} else if record.Untried { // the target was never booted, so this turn proves nothing about it
			target.Version = ""
		}
		needed := record.Need != ""
		first := !proven(roll, target, needed) && (target.Version != "" || needed || roll.Finished == 0)
		// With no report from the new boot, as after an opt-out, it may have rolled back.
		if seen := sighting(roll, target); seen != nil && record.Booted != nil {
			seen.Proven = true
		}
		if tried := trial(record.OS, needed); record.Target == "" && record.Booted != nil && !slices.Contains(roll.Canaries, tried) {
			roll.Canaries = append(roll.Canaries, tried)
		}
		if took := d.now.Sub(slot.Admitted).Seconds(); !slot.Rebuilt && took >= 0 {
			roll.TurnSeconds = math.Round(10*(took+2*cmp.Or(roll.TurnSeconds, took))/3) / 10
		}
		roll.Finished, roll.Losses = roll.Finished+1, 0
		if approval := d.Policy.Approval; approval == policy.ApproveEveryNode ||
			approval == policy.ApproveFirstNode && first ||
			approval == policy.ApproveControlPlane && slot.Role == protocol.ControlPlane {
			// One that is about a version must not give way to one that ends with the roll.
			if roll.Checkpoint == nil || target.Version != "" {
				roll.Checkpoint = &protocol.Checkpoint{Name: string(approval), After: slot.Node, Release: target}
			}
		}
	default:
	}
}

// endRoll keeps a checkpoint that is about a version: updates are staged at
// random times, so the next node onto it may come in a roll of its own.
func (d *decider) endRoll() {
	roll := &d.books.Roll
	*roll = protocol.Roll{Versions: roll.Versions, Checkpoint: roll.Checkpoint, Losses: roll.Losses, TurnSeconds: roll.TurnSeconds, Unrecovered: roll.Unrecovered}
	if roll.Checkpoint != nil && roll.Checkpoint.Release.Version == "" {
		roll.Checkpoint = nil
	}
}

// joinedLate nodes go last and hold nothing up, or an autoscaler with an old
// image would keep a roll going for ever.
func (d *decider) joinedLate(node *cluster.Node) bool {
	started := d.books.Roll.Started
	return !started.IsZero() && node.Created.After(started)
}

// checkpointObstacle is the approval that this node's turn needs first.
func (d *decider) checkpointObstacle(node *cluster.Node) *protocol.Condition {
	roll := d.books.Roll
	checkpoint := roll.Checkpoint
	if checkpoint == nil || checkpoint.Name == string(policy.ApproveControlPlane) && node.Role() == protocol.ControlPlane {
		return nil
	}
	// One that is left from an earlier roll stops only the version that it is about.
	if target := targetOf(node); roll.Finished == 0 && !checkpoint.Release.Same(target) &&
		(target.OS != checkpoint.Release.OS || !targetUnknown(node)) {
		return nil
	}
	return new(awaitingApproval(*checkpoint))
}
