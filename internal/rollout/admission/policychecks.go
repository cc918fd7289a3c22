package admission

// The checks in this file are about when the policy lets a roll go on.

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// awaitsApproval holds a node at the roll's checkpoint.
func (c *Checker) awaitsApproval(s Subject) *protocol.Condition {
	roll := c.ledger.Roll()
	checkpoint := roll.Checkpoint
	if checkpoint == nil || checkpoint.Name == string(policy.ApproveControlPlane) && s.Role() == protocol.ControlPlane {
		return nil
	}
	if roll.Finished == 0 && !stopsALaterRoll(checkpoint, s.Node) {
		return nil
	}
	return fails(protocol.AwaitingApproval, "The roll has stopped at checkpoint %s, after %s; look at that node, then run `kubectl rota approve`.", checkpoint.Name, checkpoint.After)
}

// stopsALaterRoll reports whether a checkpoint that is left from an earlier roll holds a node. It holds every
// host that asks for a reboot, since the Lease has room for one checkpoint, and theirs would take its place.
func stopsALaterRoll(checkpoint *protocol.Checkpoint, node *cluster.Node) bool {
	reached, target := checkpoint.Release, node.Target()
	if reached.OS == target.OS && reached.Version != "" && target.Version != "" { // a newer version is another update, with a checkpoint of its own
		return reached.Same(target)
	}
	firstAgain := node.Name == checkpoint.After && checkpoint.Name != string(policy.ApproveEveryNode)
	return node.Report != nil && node.Report.TargetUnknown() || node.Need() != "" && !firstAgain
}

// A scheduleKey names the times at which a node may go.
type scheduleKey struct {
	// group is nil unless it has windows of its own.
	group *policy.Group
	// An urgent node may always go, and a late one in all but a blackout.
	urgent, late bool
}

// ignoresWindows applies onLate. A running turn goes by its slot, since the turn itself keeps the node from being late.
func (c *Checker) ignoresWindows(s Subject) bool {
	if s.Slot != nil {
		return s.Slot.Late && c.Policy.OnLate == policy.IgnoreWindows
	}
	_, late := c.late[s.Name]
	return late && !s.forMaintenance() && c.Policy.OnLate == policy.IgnoreWindows
}

func (c *Checker) scheduleKeyOf(s Subject) scheduleKey {
	if urgent := s.Urgent(); urgent || c.ignoresWindows(s) {
		return scheduleKey{urgent: urgent, late: !urgent}
	}
	return c.ownScheduleKey(s.Node)
}

// ownScheduleKey is that of a node that is neither urgent nor late.
func (c *Checker) ownScheduleKey(node *cluster.Node) scheduleKey {
	if _, group := c.Policy.GroupOf(node.Labels); group != nil && len(group.Windows) > 0 {
		return scheduleKey{group: group}
	}
	return scheduleKey{}
}

func (c *Checker) schedule(key scheduleKey) policy.Schedule {
	switch {
	case key.urgent:
		return policy.Schedule{}
	case key.late:
		return c.Policy.Blackout()
	}
	return c.Policy.Schedule(key.group)
}

// outsideWindow applies the windows and blackouts of the node's group.
func (c *Checker) outsideWindow(s Subject) *protocol.Condition {
	key := c.scheduleKeyOf(s)
	condition, known := c.windows[key]
	if !known {
		condition = c.closedWindow(c.schedule(key))
		c.windows[key] = condition
	}
	return condition
}

func (c *Checker) closedWindow(schedule policy.Schedule) *protocol.Condition {
	span, found := schedule.Next(c.Now())
	switch {
	case !found:
		return fails(protocol.OutsideWindow, "The blackouts leave no window open for years; change them in the policy.")
	case !c.Reached(span.Start):
		return new(protocol.NewCondition(protocol.OutsideWindow, "The maintenance windows and blackouts allow no turn until %s; to go sooner, annotate the node %s=true.",
			span.Start.In(c.Policy.TimeZone).Format("Mon 2006-01-02 15:04 MST"), protocol.KeyUrgent).EndingAt(span.Start))
	}
	c.WakeAt(span.End) // to back out of a turn when the window closes
	return nil
}
