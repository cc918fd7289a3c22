package admission

import "github.com/rota/rota/internal/rollout/action"

// ExpiredHolds gives the writes that remove the holds whose time is up. A hold counts until it is removed, since the agent goes by the annotation too.
func (c *Checker) ExpiredHolds() (writes []action.Action) {
	for _, node := range c.AllNodes() {
		holds := node.Holds()
		if left := holds.InForce(c.Reached); len(left) < len(holds) {
			after := node.Edit()
			after.SetHolds(left)
			writes = append(writes, action.WriteNode{Step: action.Expire, Before: node, After: after})
		}
	}
	return writes[:min(len(writes), maxExpiredAtOnce)]
}

// maxExpiredAtOnce keeps a thousand holds that end together from holding up a running turn.
const maxExpiredAtOnce = 16
