package ledger

// A forecast calls these functions on a copy of the ledger. Each changes it in place, as a step of a turn that goes well would.

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
)

// SupposeTime moves the ledger to a later view of the same snapshot, and ends the soaks that are over by then.
func (l *Ledger) SupposeTime(v view.View) {
	l.view = v
	for i := range l.desired.Roll.Proofs {
		l.completeProof(&l.desired.Roll.Proofs[i])
	}
}

// SupposeAdmission gives a node a slot. It is committed at once, unless the turn has a test to pass first.
func (l *Ledger) SupposeAdmission(node *cluster.Node) protocol.Slot {
	slot := l.SlotFor(node, protocol.TurnID(node.Name))
	slot.Committed = slot.Maintenance || !l.GoesSecond(node)
	l.addSlot(node, slot)
	return slot
}

// SupposeCommit ends a node's test. It reports false if that has started a soak, for which the turn is backed out.
func (l *Ledger) SupposeCommit(node *cluster.Node, turn protocol.TurnID) (goesOn bool) {
	if proof := l.ProofFor(node); proof != nil {
		// A test that is under way may have moved all the node's pods already.
		tested := l.NodeToTest(node) != nil || node.Turn != nil && node.Turn.ID == turn && node.Turn.PodTest != nil
		if tested && proof.SoakingSince.IsZero() {
			proof.SoakingSince = l.view.Stamp()
		}
		l.endTest(proof, tested)
	}
	at := slices.IndexFunc(l.desired.Slots, func(s protocol.Slot) bool { return s.Turn == turn })
	if l.SoakOf(node) != nil {
		l.desired.Slots = slices.Delete(l.desired.Slots, at, at+1)
		return false
	}
	l.desired.Slots[at].Committed = true
	return true
}

// SupposeEnd frees a slot. The node is nil if it is gone.
func (l *Ledger) SupposeEnd(node *cluster.Node, slot protocol.Slot) {
	l.desired.Slots = slices.DeleteFunc(l.desired.Slots, func(s protocol.Slot) bool { return s.Turn == slot.Turn })
	if node == nil || node.Report == nil || slot.Maintenance {
		return
	}
	record := protocol.Turn{ID: slot.Turn, Need: node.Need(), OS: node.Report.OS, From: node.Report.Version, Target: node.Report.Update()}
	if node.Turn != nil && node.Turn.ID == slot.Turn {
		record = *node.Turn
	}
	if record.Booted == nil {
		record.Booted = new(cmp.Or(record.Target, record.From))
	}
	slot.Rebuilt = true // which keeps its time out of the means
	proofs := len(l.desired.Roll.Proofs)
	l.recordSuccess(slot, &record)
	if all := l.desired.Roll.Proofs; len(all) > proofs && !l.podCouldCome(node, all[proofs].Release) {
		l.endTest(&all[proofs], false)
	}
}

// SupposeApproval passes the checkpoint, if there is one, and reports whether there was.
func (l *Ledger) SupposeApproval() bool {
	waited := l.desired.Roll.Checkpoint != nil
	l.desired.Roll.Checkpoint = nil
	return waited
}

// SupposePods starts each soak that still waits for its first pod, and reports whether one did.
func (l *Ledger) SupposePods() (started bool) {
	for i, proof := range l.desired.Roll.Proofs {
		if proof.SoakingSince.IsZero() {
			l.desired.Roll.Proofs[i].SoakingSince, started = l.view.Stamp(), true
		}
	}
	return started
}
