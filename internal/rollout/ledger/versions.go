package ledger

import (
	"slices"

	"github.com/rota/rota/internal/protocol"
)

// MaxVersions bounds the versions that the Lease records. When it is full, the
// longest-known version that no node runs or has staged makes room.
const MaxVersions = 256

// recordVersions adds each version that a managed node runs or has staged, with the time at which it was first seen. It returns those versions.
func (l *Ledger) recordVersions() (inUse []protocol.Release) {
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
		if record.Proven && record.ProvenAt.IsZero() {
			roll.Versions[i].ProvenAt, roll.Versions[i].Everywhere = l.view.Stamp(), true
		}
	}
	for _, release := range inUse {
		if roll.Version(release) != nil {
			continue
		}
		if len(roll.Versions) >= MaxVersions {
			unused := slices.IndexFunc(roll.Versions, func(v protocol.VersionRecord) bool { return !slices.ContainsFunc(inUse, v.Same) })
			if unused < 0 {
				return inUse
			}
			roll.Versions = slices.Delete(roll.Versions, unused, unused+1)
		}
		roll.Versions = append(roll.Versions, protocol.VersionRecord{Release: release, FirstSeen: l.view.Stamp()})
	}
	return inUse
}

// Block is why no node may reboot into a release.
type Block struct {
	// Entry is the version or range that includes it.
	Entry protocol.Release
	// Cause is a clause that says who blocked it, or why.
	Cause    string
	InPolicy bool
}

// Remedy is a clause that says how to lift the block.
func (b Block) Remedy() string {
	switch {
	case b.InPolicy:
		return "remove " + b.Entry.String() + " from the policy's blockedVersions"
	case b.Entry.IsRange():
		return "run `kubectl rota unblock " + b.Entry.InShell() + "`"
	}
	return "run `kubectl rota unblock " + string(b.Entry.Version) + "`"
}

// BlockOf gives the block that includes a release, or nil.
func (l *Ledger) BlockOf(release protocol.Release) *Block {
	return l.FindBlock(func(entry protocol.Release) bool { return entry.Includes(release) })
}

// FindBlock gives the first block whose entry passes a test, or nil.
func (l *Ledger) FindBlock(test func(entry protocol.Release) bool) *Block {
	if at := slices.IndexFunc(l.view.Policy.BlockedVersions, test); at >= 0 {
		return &Block{Entry: l.view.Policy.BlockedVersions[at], Cause: "the policy blocks it", InPolicy: true}
	}
	at := slices.IndexFunc(l.Blocked, test)
	if at < 0 {
		return nil
	}
	block := &Block{Entry: l.Blocked[at], Cause: "a person blocked it" + protocol.Parenthesize(l.desired.Blocks.ReasonFor(l.Blocked[at]))}
	if record := l.desired.Roll.Version(block.Entry); record != nil && record.Evidence != nil {
		block.Cause = record.Evidence.String()
	}
	return block
}

// block adds a release to rota/blocked-versions, with what showed that it is bad. Whatever had proven it no longer does.
func (l *Ledger) block(release protocol.Release, evidence protocol.Evidence) {
	if l.Blocked.Has(release) {
		return
	}
	annotations, roll := l.desired.Annotations, &l.desired.Roll
	annotations[protocol.KeyBlocked] = append(protocol.ParseBlocked(annotations[protocol.KeyBlocked]), release).String()
	if record := roll.Version(release); record != nil {
		*record = protocol.VersionRecord{Release: record.Release, FirstSeen: record.FirstSeen, Evidence: &evidence}
	}
	for i, proof := range roll.Proofs {
		if proof.Same(release) {
			roll.Proofs[i] = protocol.Proof{Release: proof.Release, Scope: proof.Scope, Node: proof.Node, UID: proof.UID, Began: proof.Began}
		}
	}
}
