package ledger

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// MaxVersions bounds the versions that the Lease records. When it is full, the
// longest-known version that no node runs or has staged makes room.
const MaxVersions = 256

// recordVersions adds each version that a managed node runs or has staged, with the time at which it was first seen.
func (l *Ledger) recordVersions() {
	var inUse []protocol.Release
	seen := map[protocol.Release]bool{}
	for _, node := range l.view.AllNodes() {
		if _, labelled := node.Mode(); !labelled || node.Report == nil {
			continue
		}
		for _, release := range []protocol.Release{node.Report.Running(), node.Report.Target()} {
			if !seen[release] && release.Storable() {
				seen[release], inUse = true, append(inUse, release)
			}
		}
	}
	roll := &l.desired.Roll
	for i, record := range roll.Versions {
		if record.Evidence != nil && !l.Blocked.Has(record.Release) {
			roll.Versions[i].Evidence = nil
		}
	}
	for _, release := range inUse {
		if roll.Version(release) != nil {
			continue
		}
		if len(roll.Versions) >= MaxVersions {
			unused := slices.IndexFunc(roll.Versions, func(v protocol.VersionRecord) bool { return !slices.ContainsFunc(inUse, v.Same) })
			if unused < 0 {
				return
			}
			roll.Versions = slices.Delete(roll.Versions, unused, unused+1)
		}
		roll.Versions = append(roll.Versions, protocol.VersionRecord{Release: release, FirstSeen: l.view.Stamp()})
	}
}

// NeedsCanary reports whether a node would be the first to try what it has staged, and so must go alone.
func (l *Ledger) NeedsCanary(node *cluster.Node) bool {
	return l.needsCanary(node.Target(), node.Need())
}

// needsCanary goes by the version if the host names one. Otherwise one reboot
// of that OS, in this roll or within proofLasts, serves as the canary for the rest.
func (l *Ledger) needsCanary(target protocol.Release, need protocol.Need) bool {
	roll := &l.desired.Roll
	if target.Version != "" {
		return roll.Unproven(target)
	}
	if need != protocol.NeedUpdate && l.view.Now().Sub(roll.Proofs[target.OS]) < proofLasts { // a staged update is a new version, even if its name is not known
		return false
	}
	return !slices.Contains(roll.Canaries, canaryKey(target.OS, true)) && !slices.Contains(roll.Canaries, canaryKey(target.OS, need != ""))
}

// proofLasts is how long the success or approval of an update with no version holds for
// its OS. Hosts that ask later in the day have the same update, and need no canary of their own.
const proofLasts = 24 * time.Hour

func (l *Ledger) recordProof(os string) {
	proofs := map[string]time.Time{os: l.view.Stamp()}
	for other, at := range l.desired.Roll.Proofs {
		if other != os && l.view.Now().Sub(at) < proofLasts {
			proofs[other] = at
		}
	}
	l.desired.Roll.Proofs = proofs
}

// canaryKey separates requested reboots from updates, so that a requested reboot does not count as the update's canary.
func canaryKey(os string, needed bool) string {
	if needed {
		return os
	}
	return os + "/request"
}
