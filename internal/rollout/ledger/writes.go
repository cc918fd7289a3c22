package ledger

// Each function in this file returns a write to the Lease, and leaves the ledger as it is.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// AlwaysAlone reports whether a node must be the only holder, whatever version it boots.
func (l *Ledger) AlwaysAlone(node *cluster.Node) bool {
	return node.Role() == protocol.ControlPlane || l.view.Policy.Approval == policy.ApproveEveryNode
}

// SlotFor describes the slot that a node would get now.
func (l *Ledger) SlotFor(node *cluster.Node, turn protocol.TurnID) protocol.Slot {
	scope := l.ScopeOf(node)
	return protocol.Slot{
		Turn:       turn,
		Node:       node.Name,
		UID:        string(node.UID),
		MachineID:  node.MachineID,
		SystemUUID: node.SystemUUID,
		Zone:       node.Zone(),
		Role:       scope.Role,
		Group:      scope.Group,
		Admitted:   l.view.Stamp(),
		Alone:      l.AlwaysAlone(node) || !node.WantsMaintenance() && l.NeedsCanary(node),

		Maintenance: node.WantsMaintenance(),
	}
}

// Admission is the write of a copy of the ledger that has admitted these slots.
func (l *Ledger) Admission(slots protocol.Slots) action.WriteLease {
	write := l.write(action.Admit, slots[0])
	write.Followers = slots[1:]
	return write
}

// Commit marks a node's slot as one whose grant may be written. The node may have
// staged a new version since its admission, so this settles again whether it goes alone.
// If none of its pods has reached the first node, the soak is known to be due only now, and the write records that instead.
func (l *Ledger) Commit(node *cluster.Node, record *protocol.Turn) action.WriteLease {
	after, turn := l.Copy(), record.ID
	if proof := after.ProofFor(node); proof != nil {
		after.endTest(proof, record.PodTest != nil && record.PodTest.Node == proof.Node)
	}
	if after.SoakOf(node) != nil {
		return after.write(action.Note, protocol.Slot{})
	}
	slot := &after.desired.Slots[slices.IndexFunc(l.Slots(), func(s protocol.Slot) bool { return s.Turn == turn })]
	slot.Committed, slot.Alone = true, slot.Alone || l.NeedsCanary(node)
	return after.write(action.Commit, *slot)
}

// Free removes a slot, and records how its turn ended. The step is Free or Abandon.
func (l *Ledger) Free(step action.Step, slot protocol.Slot, record *protocol.Turn) action.WriteLease {
	after := l.Copy()
	after.recordOutcome(slot, record)
	after.keepForHistory(slot, record)
	after.desired.Slots = slices.DeleteFunc(after.desired.Slots, func(s protocol.Slot) bool { return s.Turn == slot.Turn })
	if l.ReleaseRequested(slot.Turn) {
		after.DropRelease()
	}
	return after.write(step, slot)
}

// StopAfterRollback keeps other nodes from the version that a node has rolled back
// from. If the version is unknown it pauses the roll. No write is due once that is done.
func (l *Ledger) StopAfterRollback(node *cluster.Node, record *protocol.Turn) (write action.WriteLease, due bool) {
	after := l.Copy()
	if record.Target != "" {
		due = !l.Blocked.Has(record.Goal())
		after.block(record.Goal(), protocol.Evidence{Node: node.Name, What: "rolled back from it to " + string(record.From)})
	} else {
		due = after.pause(fmt.Sprintf("node %s rolled back from an update of unknown version", node.Name))
	}
	return after.write(action.Block, l.SlotFor(node, record.ID)), due
}

// pause adds a reason of Rota's own, since a person's pause may end by itself. It reports false if the reason is there already.
func (l *Ledger) pause(reason string) (added bool) {
	pauses := l.desired.Pauses()
	if added = pauses.Index(reason) < 0; added {
		l.desired.Annotations[protocol.KeyPaused] = append(pauses, protocol.Restriction{Reason: reason}).String()
	}
	return added
}

// BlockAfterMoveBack blocks the version on which a node's pods did not run. No write is due once that is done, or if there is no version.
func (l *Ledger) BlockAfterMoveBack(node *cluster.Node, moved *protocol.MoveBack) (write action.WriteLease, due bool) {
	after := l.Copy()
	after.block(moved.Release, moved.Evidence(node.Name))
	return after.write(action.BlockForPods, l.SlotFor(node, node.Turn.ID)), moved.Version != "" && !l.Blocked.Has(moved.Release)
}

// Rebuild recreates a lost Lease from the turns on a live list of Nodes (rules 6 and 7 of
// docs/protocol.md). A pause or a block may have been lost with it, so a person has to resume.
func (l *Ledger) Rebuild(nodes []*cluster.Node) action.WriteLease {
	after := Empty(l.view, l.workloads)
	if l.view.Lease != nil {
		after.desired = l.view.Lease.Edit()
	}
	for _, node := range nodes {
		if node.Turn == nil && node.TurnErr == nil {
			continue
		}
		after.pause("the reboot Lease was lost, and rebuilt from the Nodes")
		if node.Turn != nil && !node.Turn.Phase.Ended() {
			slot := l.SlotFor(node, node.Turn.ID)
			slot.Committed, slot.Rebuilt, slot.Maintenance = true, true, node.Turn.Maintenance != nil
			after.desired.Slots, after.desired.Roll.Started = append(after.desired.Slots, slot), l.view.Stamp()
		} else if node.Turn != nil && l.view.Now().Sub(node.Turn.Since()) < time.Hour { // its slot may have been lost before it was freed
			after.keepForHistory(protocol.Slot{Turn: node.Turn.ID, Node: node.Name, Admitted: cmp.Or(node.Turn.Times[protocol.Preparing], node.Turn.Since())}, node.Turn)
		}
	}
	return after.write(action.Rebuild, protocol.Slot{})
}
