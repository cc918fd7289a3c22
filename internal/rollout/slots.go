package rollout

import (
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// moveTurns pairs slots with records, and moves each pair, or each half of one.
func (d *decider) moveTurns() {
	slots := map[string]*protocol.Slot{}
	for _, slot := range d.Lease.Slots {
		d.holders = append(d.holders, slot.Node)
		if d.holderOf(slot) != nil {
			slots[slot.Node] = &slot
		} else {
			d.slotWithoutNode(slot)
		}
	}
	releasing := slices.ContainsFunc(d.Lease.Slots, func(s protocol.Slot) bool { return d.released(s.Turn) })
	for _, node := range d.AllNodes() {
		slot, record := slots[node.Name], node.Turn
		unfinished := record != nil && !record.Phase.Ended()
		mine := slot != nil && record != nil && record.ID == slot.Turn
		switch {
		case node.TurnErr != nil:
			d.stopAt(node.Name, unreadableTurn(node.Name, node.TurnErr))
		case unfinished && mine:
			d.standing[node.Name] = d.turn(node, slot).move()
		case unfinished: // rule 8: never adopted, and in the way of every admission
			d.holders = append(d.holders, node.Name)
			releasing = releasing || d.released(record.ID)
			d.standing[node.Name] = d.turn(node, nil).move()
		case mine: // rule 3
			d.free(Free, *slot, record)
			d.standing[node.Name] = inProgress("Freeing its slot.")
		case slot != nil:
			d.standing[node.Name] = d.slotWithoutRecord(node, *slot)
		case record != nil && record.Phase == protocol.Released:
			d.standing[node.Name] = d.turn(node, nil).move()
		}
	}
	if !releasing && d.Stale == nil {
		delete(d.books.Annotations, protocol.KeyRelease)
	}
}

// holderOf is nil if the slot's Node is gone, even if another has taken its name.
func (d *decider) holderOf(slot protocol.Slot) *cluster.Node {
	if node := d.Node(slot.Node); node != nil && string(node.UID) == slot.UID {
		return node
	}
	return nil
}

// stopAt makes one node's trouble an obstacle to all.
func (d *decider) stopAt(node string, obstacle protocol.Condition) {
	d.standing[node] = obstacle
	d.stops = append(d.stops, obstacle)
}

func (d *decider) released(turn protocol.TurnID) bool {
	wish := d.leaseWish(protocol.KeyRelease)
	return wish.Set && protocol.TurnID(protocol.Unquote(wish.Text)) == turn
}

func (d *decider) free(step Step, slot protocol.Slot, record *protocol.Turn) {
	after := d.books.Edit()
	d.account(after, slot, record)
	after.Slots = slices.DeleteFunc(after.Slots, func(s protocol.Slot) bool { return s.Turn == slot.Turn })
	if d.released(slot.Turn) {
		delete(after.Annotations, protocol.KeyRelease)
	}
	d.writeLease(WriteLease{Step: step, After: after, Slot: slot})
}

// slotWithoutNode halts the roll if the node may have been rebooted: cloud
// controllers delete dead nodes unasked, so a bad image would walk the fleet.
func (d *decider) slotWithoutNode(slot protocol.Slot) {
	switch {
	case !d.remember(slot.Turn).nodeGone:
		d.act(FindNode{slot})
	case !slot.Committed:
		d.free(Abandon, slot, &protocol.Turn{Outcome: protocol.OutcomeBackedOut})
	case d.released(slot.Turn) || d.toleratesLoss():
		d.losing = true
		d.free(Abandon, slot, &protocol.Turn{Outcome: protocol.OutcomeLost})
	default:
		d.lost = append(d.lost, slot)
		d.stopAt(slot.Node, nodeLost(slot))
	}
}

// toleratesLoss is for spot fleets. A second loss in a row is no longer chance.
func (d *decider) toleratesLoss() bool {
	return d.Policy.OnNodeLost == policy.Continue && d.PolicyErr == nil && d.books.Roll.Losses == 0 &&
		!d.losing && !slices.ContainsFunc(d.Lease.Slots, d.endedAsLost)
}

// endedAsLost finds a loss that the Lease has yet to count.
func (d *decider) endedAsLost(slot protocol.Slot) bool {
	holder := d.holderOf(slot)
	return holder != nil && holder.Turn != nil && holder.Turn.ID == slot.Turn && holder.Turn.Outcome == protocol.OutcomeLost
}

// slotWithoutRecord starts the slot's turn, or else ends it on the Node before
// the slot is freed (rule 3), so that a rival's late start fails.
func (d *decider) slotWithoutRecord(node *cluster.Node, slot protocol.Slot) protocol.Condition {
	t := d.newTurn(node, slot)
	switch cause := t.causeToBackOut(); {
	case d.released(slot.Turn):
		t.endUnstarted(Release, protocol.OutcomeReleased, nil)
	case slot.Committed: // the grant may have been taken; or this cache is behind
		return recordMissing(slot)
	case cause != nil || node.Turn != nil && node.Turn.Phase == protocol.Released:
		t.endUnstarted(BackOut, protocol.OutcomeBackedOut, cause)
	default:
		t.prepare()
	}
	return inProgress("Starting its turn.")
}

// rebuild makes the Lease anew from the Nodes' records (rules 6 and 7). A pause
// or a block may have gone with the old one, so a person has to resume.
func (d *decider) rebuild() {
	d.stops = append(d.stops, leaseMissing(d.Self.Namespace))
	if !d.Live.NodesListed {
		d.act(ListNodes{})
		return
	}
	after := new(cluster.Lease).Edit()
	if d.Lease != nil {
		after = d.Lease.Edit()
	}
	for _, node := range d.Live.Nodes {
		if node.Turn == nil && node.TurnErr == nil {
			continue
		}
		after.Annotations[protocol.KeyPaused] = "the reboot Lease was lost, and rebuilt from the Nodes"
		if node.Turn != nil && !node.Turn.Phase.Ended() {
			slot := d.slotFor(node, node.Turn.ID)
			slot.Committed, slot.Rebuilt = true, true
			after.Slots, after.Roll.Started = append(after.Slots, slot), d.stamp()
		}
	}
	d.writeLease(WriteLease{Step: Rebuild, After: after})
}
