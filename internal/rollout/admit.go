package rollout

import (
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// waiter is a node that wants a turn and has none.
type waiter struct {
	node      *cluster.Node
	obstacles []protocol.Condition
}

func (w waiter) stoppedBy(reasons ...protocol.Reason) bool {
	return slices.ContainsFunc(w.obstacles, func(o protocol.Condition) bool { return slices.Contains(reasons, o.Reason) })
}

// couldGetTurn is false for a node that only someone's work on it can help.
func (w waiter) couldGetTurn() bool {
	if w.stoppedBy(protocol.AwaitingUpdate) && w.node.Report.Installing() == nil { // the update may never come
		return false
	}
	return !w.stoppedBy(protocol.Held, protocol.Frozen, protocol.InvalidLabel, protocol.InvalidAnnotation, protocol.MarkedForRemoval,
		protocol.Cordoned, protocol.NodeNotReady, protocol.AgentUnavailable, protocol.HostError, protocol.BarePod, protocol.LocalData,
		protocol.VersionBlocked, protocol.Downgrade, protocol.RebootLoop)
}

// admit gives the first node that could go a slot, and each of the others its reason.
func (d *decider) admit() {
	waiters := d.waiters()
	for _, w := range waiters {
		if w.couldGetTurn() && !d.joinedLate(w.node) {
			d.toGo++
		}
	}
	if len(d.holders)+d.toGo == 0 && d.Stale == nil {
		d.endRoll()
	}
	d.waitForEarlierGroups(waiters)

	var candidates []*cluster.Node
	for _, w := range waiters {
		if len(w.obstacles) == 0 {
			candidates = append(candidates, w.node)
		} else if d.standing[w.node.Name] = w.obstacles[0]; len(w.obstacles) > 1 {
			d.also[w.node.Name] = w.obstacles[1:]
		}
	}
	if len(candidates) == 0 {
		return
	}
	// Only the first is tried. Letting others past one that must go alone would starve it.
	var closed *protocol.Condition
	holders := d.holders
	if first := d.first(candidates); d.hasRoomFor(first) {
		var open bool
		if open, closed = d.gates(); open {
			d.giveSlot(first)
		}
		holders, d.admitting = append(slices.Clone(holders), first.Name), closed == nil
	}
	waiting := either(closed, queued(holders))
	for _, node := range candidates {
		d.standing[node.Name] = waiting
	}
}

// waiters also gives its reason to each idle node that wants no turn.
func (d *decider) waiters() (waiters []waiter) {
	for _, node := range d.AllNodes() {
		_, labelled := node.Mode()
		_, inTurn := d.standing[node.Name]
		// With no Lease to read, only the record shows a turn that still needs its wishes.
		if !inTurn && node.TurnErr == nil && (node.Turn == nil || node.Turn.Phase == protocol.Done) {
			d.serve(node)
		}
		switch {
		case inTurn:
		case !labelled:
			if node.Report != nil && len(node.Report.Masked) > 0 {
				d.standing[node.Name] = leftHeld(node.Name, node.Report.Masked)
			}
		case wantsTurn(node):
			waiters = append(waiters, waiter{node, d.obstacles(node)})
		default:
			d.standing[node.Name] = d.resting(node)
		}
	}
	return waiters
}

// hasRoomFor is invariant 3.
func (d *decider) hasRoomFor(node *cluster.Node) bool {
	slots := d.books.Slots
	if len(d.holders) == 0 {
		return true
	}
	slot := d.slotFor(node, "")
	if len(d.holders) > len(slots) || len(d.stalled) > 0 || slot.Alone || len(slots) >= d.limit(node) {
		return false
	}
	for _, held := range slots {
		holder := d.holderOf(held)
		if held.Alone || held.Rebuilt || held.Zone != slot.Zone || held.Group != slot.Group || holder == nil ||
			!held.Committed && d.unproven(holder) {
			return false
		}
	}
	// With no node left to take pods, two holders could each wait on the other's.
	return slices.ContainsFunc(d.AllNodes(), func(n *cluster.Node) bool {
		return n != node && n.Schedulable() && n.Role() == protocol.Worker && !d.holdsSlot(n)
	})
}

// limit is maxUnavailable for a node: its group's, if that has one.
func (d *decider) limit(node *cluster.Node) int {
	amount := d.Policy.MaxUnavailable
	_, group := d.group(node)
	ownLimit := group != nil && group.MaxUnavailable != nil
	if ownLimit {
		amount = *group.MaxUnavailable
	}
	var total int
	for _, other := range d.AllNodes() {
		if _, labelled := other.Mode(); !labelled {
			continue
		}
		if _, its := d.group(other); !ownLimit || its == group {
			total++
		}
	}
	return max(1, amount.Of(total))
}

func (d *decider) alwaysAlone(node *cluster.Node) bool {
	return node.Role() == protocol.ControlPlane || d.Policy.Approval == policy.ApproveEveryNode
}

func (d *decider) unproven(node *cluster.Node) bool {
	return !proven(&d.books.Roll, targetOf(node), hasNeed(node))
}

func (d *decider) slotFor(node *cluster.Node, turn protocol.TurnID) protocol.Slot {
	slot := protocol.Slot{
		Turn:      turn,
		Node:      node.Name,
		UID:       string(node.UID),
		MachineID: node.MachineID,
		Zone:      node.Zone(),
		Role:      node.Role(),
		Admitted:  d.stamp(),
		Alone:     d.alwaysAlone(node) || d.unproven(node),
	}
	if _, group := d.group(node); group != nil {
		slot.Group = group.Name
	}
	return slot
}

func (d *decider) giveSlot(node *cluster.Node) {
	after, slot := d.books.Edit(), d.slotFor(node, d.NextTurn)
	after.Slots, after.Roll.Zone = append(after.Slots, slot), slot.Zone
	if after.Roll.Started.IsZero() {
		after.Roll.Started = d.stamp()
	}
	d.writeLease(WriteLease{Step: Admit, After: after, Slot: slot})
}
