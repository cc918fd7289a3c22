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

// outsideWindow applies the windows and blackouts of the node's group.
func (c *Checker) outsideWindow(s Subject) *protocol.Condition {
	if s.Urgent() {
		return nil
	}
	_, group := c.Policy.GroupOf(s.Labels)
	condition, known := c.windows[group]
	if !known {
		condition = c.closedWindow(c.Policy.Schedule(group))
		c.windows[group] = condition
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
