package admission

import (
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// hasRoomFor reports whether a node may hold a slot beside the present holders
// (invariant 3 of docs/guarantees.md). Holders share one zone and one group.
func (c *Checker) hasRoomFor(node *cluster.Node, running Running) bool {
	turnWithoutSlot := len(running.Holders) > len(c.ledger.Slots())
	return len(running.Holders) == 0 || !turnWithoutSlot && len(running.Overdue) == 0 && c.hasRoomBesideSlots(node)
}

func (c *Checker) hasRoomBesideSlots(node *cluster.Node) bool {
	return c.mayJoinSlots(node) && !c.ledger.NearlyFull() && c.leavesRoomForPods(node)
}

func (c *Checker) mayJoinSlots(node *cluster.Node) bool {
	slots := c.ledger.Slots()
	if len(slots)+len(c.outOfItsGroup(node)) >= c.limit(node) {
		return false
	}
	slot := c.ledger.SlotFor(node, "")
	if slot.Alone || !slot.Maintenance && c.ledger.GoesSecond(node) {
		return false
	}
	for i := range slots {
		held := &slots[i]
		if held.Alone || held.Rebuilt || held.Zone != slot.Zone || held.Group != slot.Group {
			return false
		}
		holder := c.HolderOf(*held)
		if holder == nil || !held.Committed && !held.Maintenance && (c.ledger.NeedsCanary(holder) || c.ledger.GoesSecond(holder) || isTesting(holder, *held)) {
			return false
		}
	}
	return true
}

func (c *Checker) leavesRoomForPods(node *cluster.Node) bool {
	holdsSlot := c.ledger.SlotHolders()
	if c.Settings(node).Drain.NoRoom == policy.Block && c.workloads.NoRoomBeside(node, holdsSlot) != "" {
		return false
	}
	// Some worker must be left to take pods, or two holders could each wait for the other's.
	return slices.ContainsFunc(c.AllNodes(), func(n *cluster.Node) bool {
		return n != node && n.InService() && n.Role() == protocol.Worker && !holdsSlot(n)
	}) && !c.workloads.DependsOnHolders(node, holdsSlot)
}

// isTesting reports whether a holder has been cordoned for a test, even if the pods that it had for that have left.
func isTesting(holder *cluster.Node, slot protocol.Slot) bool {
	return holder.Turn != nil && holder.Turn.ID == slot.Turn && holder.Turn.PodTest != nil
}

// limit is maxUnavailable for a node. If its group has its own, that counts, as a share of the group.
func (c *Checker) limit(node *cluster.Node) int {
	amount, group := c.Policy.MaxUnavailable, c.limitedGroup(node)
	if group != nil {
		amount = *group.MaxUnavailable
	}
	if known, found := c.limits[group]; found {
		return known
	}
	var total int
	for _, other := range c.AllNodes() {
		if _, labelled := other.Mode(); labelled && (group == nil || c.limitedGroup(other) == group) {
			total++
		}
	}
	c.limits[group] = max(1, amount.Of(total))
	return c.limits[group]
}
