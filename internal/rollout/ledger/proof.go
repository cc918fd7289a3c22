package ledger

// An update is proven for a scope once its first node has ended its turn, an ordinary pod has been ready
// there, and canary.soakTime has passed. This file keeps that record, and says what it asks of the other nodes.

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

const (
	// maxProofs bounds the proofs that the Lease holds. The oldest makes room, and its scope then needs a first node again.
	maxProofs = 200
	// proofLasts is how long the proof or approval of an update with no version holds for
	// its OS. Hosts that ask later in the day have the same update, and need no first node of their own.
	proofLasts = 24 * time.Hour
)

// ScopeOf gives the nodes for which this one would prove an update.
func (l *Ledger) ScopeOf(node *cluster.Node) protocol.Scope {
	scope := protocol.Scope{Role: node.Role()}
	if _, group := l.view.Policy.GroupOf(node.Labels); group != nil {
		scope.Group = group.Name
	}
	return scope
}

// canBeProven reports whether a reboot brings something that can be told from what other reboots
// bring. A mere request brings nothing, and a staged update whose name is not known could be any.
func canBeProven(target protocol.Release, need protocol.Need) bool {
	return target.Version != "" || need != "" && need != protocol.NeedUpdate
}

// spelling gives a release as the Lease spells it.
func (l *Ledger) spelling(release protocol.Release) protocol.Release {
	if release.Version != "" {
		if record := l.desired.Roll.Version(release); record != nil {
			return record.Release
		}
	}
	return release
}

// provenEverywhere reports whether the first release of Rota proved a version.
func (l *Ledger) provenEverywhere(release protocol.Release) bool {
	if release.Version == "" {
		return false
	}
	record := l.desired.Roll.Version(release)
	return record != nil && record.Everywhere
}

// findProof gives the first proof of a release that passes a test, or nil.
func (l *Ledger) findProof(release protocol.Release, test func(protocol.Proof) bool) *protocol.Proof {
	proofs, release := l.desired.Roll.Proofs, l.spelling(release)
	if at := slices.IndexFunc(proofs, func(p protocol.Proof) bool { return p.Release == release && test(p) }); at >= 0 {
		return &proofs[at]
	}
	return nil
}

func in(scope protocol.Scope) func(protocol.Proof) bool {
	return func(proof protocol.Proof) bool { return proof.Scope == scope }
}

// ProofFor gives the proof, in a node's scope, of what it has staged. It is nil if there is none yet, or none is needed.
func (l *Ledger) ProofFor(node *cluster.Node) *protocol.Proof {
	if len(l.desired.Roll.Proofs) == 0 || !canBeProven(node.Target(), node.Need()) {
		return nil
	}
	return l.findProof(node.Target(), in(l.ScopeOf(node)))
}

// NeedsCanary reports whether a node would be the first of its scope to try what it has staged, and so must go alone.
func (l *Ledger) NeedsCanary(node *cluster.Node) bool {
	return l.isFirst(node.Target(), node.Need(), in(l.ScopeOf(node)))
}

// IsCanary reports whether a node's turn is the first of its scope onto an update.
func (l *Ledger) IsCanary(node *cluster.Node, record *protocol.Turn) bool {
	return canBeProven(record.Brought(), record.Need) && l.isFirst(record.Brought(), record.Need, in(l.ScopeOf(node)))
}

// Unproven reports whether a named version is still to be proven for a node's scope.
func (l *Ledger) Unproven(node *cluster.Node, release protocol.Release) bool {
	proof := l.findProof(release, in(l.ScopeOf(node)))
	return release.Version != "" && !l.provenEverywhere(release) && (proof == nil || proof.ProvenAt.IsZero())
}

// isFirst goes by the proofs that count. Where nothing can be proven, one reboot of that OS in this roll serves for the rest.
func (l *Ledger) isFirst(target protocol.Release, need protocol.Need, counts func(protocol.Proof) bool) bool {
	if canBeProven(target, need) {
		return !l.provenEverywhere(target) && l.findProof(target, counts) == nil
	}
	tried := l.desired.Roll.Canaries
	return !slices.Contains(tried, canaryKey(target.OS, true)) && !slices.Contains(tried, canaryKey(target.OS, need != ""))
}

// canaryKey separates requested reboots from updates, so that a requested reboot does not count as the update's canary.
func canaryKey(os string, needed bool) string {
	if needed {
		return os
	}
	return os + "/request"
}

// firstNodeOf gives a proof's node, or nil if that is gone.
func (l *Ledger) firstNodeOf(proof protocol.Proof) *cluster.Node {
	return l.view.HolderOf(protocol.Slot{Node: proof.Node, UID: proof.UID})
}

// NodeToTest gives the first node of its scope, if this node's pods are still to be tried there. Otherwise it is nil.
func (l *Ledger) NodeToTest(node *cluster.Node) *cluster.Node {
	proof := l.ProofFor(node)
	if proof == nil || proof.Tested {
		return nil
	}
	if first := l.firstNodeOf(*proof); first != nil && l.workloads.CanTest(node, first) {
		return first
	}
	return nil
}

// GoesSecond reports whether a node's turn may yet show that its update is bad for pods. No other node goes beside it until its commit.
func (l *Ledger) GoesSecond(node *cluster.Node) bool {
	proof := l.ProofFor(node)
	return proof != nil && (proof.SoakingSince.IsZero() || l.NodeToTest(node) != nil)
}

// SoakOf gives the proof whose soak a node must wait for, or nil.
func (l *Ledger) SoakOf(node *cluster.Node) *protocol.Proof {
	if l.view.Policy.Canary.SoakTime == 0 || node.Urgent() {
		return nil
	}
	if proof := l.ProofFor(node); proof != nil && proof.ProvenAt.IsZero() && !l.view.Reached(l.EndOfSoak(*proof)) {
		return proof
	}
	return nil
}

// EndOfSoak is zero for a proof whose soak has not begun.
func (l *Ledger) EndOfSoak(proof protocol.Proof) time.Time {
	if proof.SoakingSince.IsZero() {
		return time.Time{}
	}
	return proof.SoakingSince.Add(l.view.Policy.Canary.SoakTime)
}

// AwaitsCanaryGroup reports whether canary.group has yet to prove the version that a node outside it has staged. It also gives that group's proof, if it has begun one.
func (l *Ledger) AwaitsCanaryGroup(node *cluster.Node) (awaits bool, begun *protocol.Proof) {
	group, target := l.view.Policy.Canary.Group, node.Target()
	if group == "" || target.Version == "" && (node.Report == nil || !node.Report.TargetUnknown()) || l.ScopeOf(node).Group == group || l.provenEverywhere(target) {
		return false, nil
	}
	if target.Version == "" {
		return true, nil
	}
	counts := func(p protocol.Proof) bool {
		return p.Group == group && (p.Role == protocol.Worker || node.ControlPlane)
	}
	return l.findProof(target, func(p protocol.Proof) bool { return counts(p) && !p.ProvenAt.IsZero() }) == nil, l.findProof(target, counts)
}

// IsProving reports whether a node is the first of a proof that is not complete. It stops being so after a day, if no pod has come.
func (l *Ledger) IsProving(node *cluster.Node) bool {
	return slices.ContainsFunc(l.desired.Roll.Proofs, func(p protocol.Proof) bool {
		return p.UID == string(node.UID) && p.ProvenAt.IsZero() && l.BlockOf(p.Release) == nil && (!p.SoakingSince.IsZero() || !l.view.Reached(p.Began.Add(proofLasts)))
	})
}

// WillBeProving reports the same of a node whose turn is about to end.
func (l *Ledger) WillBeProving(node *cluster.Node, record *protocol.Turn) bool {
	if !l.IsCanary(node, record) || record.MoveBack.IsBad() {
		return false
	}
	ready, _ := l.workloads.OrdinaryPods(node)
	return l.view.Policy.Canary.SoakTime > 0 || ready == 0 && l.podCouldCome(node, record.Brought())
}

// podCouldCome reports whether a node of the first one's scope, which is still to take the update, has a pod that could run on the first.
func (l *Ledger) podCouldCome(first *cluster.Node, release protocol.Release) bool {
	scope := l.ScopeOf(first)
	return slices.ContainsFunc(l.view.AllNodes(), func(node *cluster.Node) bool {
		mode, _ := node.Mode()
		if mode != protocol.ModeManaged || node.Report == nil || node.Report.OS != release.OS || node.Terminating || node.UserAnnotation(protocol.KeyHold).Set || l.ScopeOf(node) != scope {
			return false
		}
		stillToGo := release.Version == "" && node.Need() != "" || release.Version != "" && node.Report.Running().Before(release)
		handingOver := node.Turn != nil && node.Turn.PodTest != nil && !node.Turn.Phase.Ended()
		return stillToGo && (handingOver || l.workloads.HasPodFor(node, first))
	})
}

// beginProof makes a node the first of its scope, unless that has one.
func (l *Ledger) beginProof(release protocol.Release, scope protocol.Scope, node, uid string) {
	if roll := &l.desired.Roll; !l.provenEverywhere(release) && l.findProof(release, in(scope)) == nil {
		roll.Proofs = append(roll.Proofs, protocol.Proof{Release: l.spelling(release), Scope: scope, Node: node, UID: uid, Began: l.view.Stamp()})
		roll.Proofs = roll.Proofs[max(0, len(roll.Proofs)-maxProofs):]
	}
}

func (l *Ledger) approveProofs(release protocol.Release) {
	for i, proof := range l.desired.Roll.Proofs {
		if proof.Version == "" && proof.Release == release {
			l.desired.Roll.Proofs[i].Approved = l.view.Stamp()
		}
	}
}

// updateProofs drops the proofs that no longer count, and moves the others on.
func (l *Ledger) updateProofs(inUse []protocol.Release) {
	roll := &l.desired.Roll
	roll.Proofs = slices.DeleteFunc(roll.Proofs, func(proof protocol.Proof) bool { return l.hasLapsed(proof, inUse) })
	l.adoptCanaries(inUse)
	for i := range roll.Proofs {
		proof := &roll.Proofs[i]
		if !proof.ProvenAt.IsZero() && proof.Tested || l.BlockOf(proof.Release) != nil {
			continue
		}
		switch first := l.firstNodeOf(*proof); {
		case first == nil || !l.standsBy(first, *proof):
		case l.Overrules(first):
			l.endTest(proof, true)
		case first.Turn == nil || !first.Turn.MoveBack.IsOpen() && !first.Turn.MoveBack.IsBad():
			l.lookForAPod(proof, first)
		}
		l.completeProof(proof)
	}
}

// standsBy reports whether a proof's node is up, on its version, and done with its turn.
func (l *Ledger) standsBy(first *cluster.Node, proof protocol.Proof) bool {
	return first.Ready && (first.Turn == nil || first.Turn.Phase == protocol.Done) && (proof.Version == "" || first.RunsExactly(proof.Release))
}

func (l *Ledger) hasLapsed(proof protocol.Proof, inUse []protocol.Release) bool {
	roll, first := &l.desired.Roll, l.firstNodeOf(proof)
	if proof.Version == "" {
		last := slices.MaxFunc([]time.Time{proof.Began, l.EndOfSoak(proof), proof.Approved}, time.Time.Compare)
		if roll.Started.IsZero() && roll.Checkpoint == nil && l.view.Reached(last.Add(proofLasts)) {
			return true
		}
	} else if proof.Storable() && !slices.Contains(inUse, proof.Release) && !slices.ContainsFunc(inUse, proof.Same) {
		return true
	}
	// A cache that is behind still shows the first node before or in its turn, and so with the update staged.
	movedOn := first != nil && proof.Version != "" && first.Report != nil && !first.RunsExactly(proof.Release) && !first.Target().Same(proof.Release)
	return proof.ProvenAt.IsZero() && (first == nil || movedOn)
}

// adoptCanaries lets a node of canary.group prove a version that it runs without having had a turn, as when it joined with that.
// Otherwise the other nodes would wait for a turn that never comes.
func (l *Ledger) adoptCanaries(inUse []protocol.Release) {
	group := l.view.Policy.Canary.Group
	if group == "" || len(inUse) < 2 {
		return
	}
	holdsSlot := l.SlotHolders()
	for _, node := range l.view.AllNodes() {
		if mode, _ := node.Mode(); mode.TakesTurns() && node.Report != nil && node.Ready && !holdsSlot(node) && l.ScopeOf(node).Group == group {
			running := node.Report.Running()
			wanted := func(other *cluster.Node) bool { return other.Target() == running }
			if running.Storable() && l.isFirst(running, "", in(l.ScopeOf(node))) && slices.ContainsFunc(l.view.AllNodes(), wanted) {
				l.beginProof(running, l.ScopeOf(node), node.Name, string(node.UID))
			}
		}
	}
}

// lookForAPod starts the soak when a pod is ready on the first node, or none can come. It stops the soak if the pods there all fail.
func (l *Ledger) lookForAPod(proof *protocol.Proof, first *cluster.Node) {
	switch ready, unready := l.workloads.OrdinaryPods(first); {
	case ready > 0 && (proof.SoakingSince.IsZero() || proof.NoPod):
		proof.NoPod = false
		if !proof.Tested || proof.SoakingSince.IsZero() {
			proof.SoakingSince, proof.ProvenAt = l.view.Stamp(), time.Time{}
		}
	case proof.SoakingSince.IsZero() && !l.podCouldCome(first, proof.Release):
		proof.SoakingSince, proof.NoPod = proof.Began, true
	case ready == 0 && unready > 0 && !proof.NoPod && proof.ProvenAt.IsZero():
		proof.SoakingSince = time.Time{}
	}
}

// completeProof ends a soak whose time has come, and marks the version as proven.
func (l *Ledger) completeProof(proof *protocol.Proof) {
	suspect := slices.ContainsFunc(l.Suspects, func(s protocol.Suspect) bool { return s.Release == proof.Release })
	if proof.SoakingSince.IsZero() || !proof.ProvenAt.IsZero() || suspect || !l.view.Reached(l.EndOfSoak(*proof)) {
		return
	}
	proof.ProvenAt = l.view.Stamp()
	if proof.Version == "" {
		return
	}
	isWorker := func(node *cluster.Node) bool {
		return !node.ControlPlane && node.Report != nil && node.Report.OS == proof.OS
	}
	record := l.desired.Roll.Version(proof.Release)
	if record != nil && (!record.Proven || record.NoPod && !proof.NoPod) && (proof.Role == protocol.Worker || !slices.ContainsFunc(l.view.AllNodes(), isWorker)) {
		record.Proven, record.ProvenAt, record.NoPod = true, proof.ProvenAt, proof.NoPod
	}
}

// endTest records that the proof must do with the pods that have come so far. If tested is false, a later node may still try its own.
func (l *Ledger) endTest(proof *protocol.Proof, tested bool) {
	if proof.SoakingSince.IsZero() {
		proof.SoakingSince, proof.NoPod = proof.Began, true
	}
	proof.Tested = proof.Tested || tested
	l.completeProof(proof)
}
