package admission

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// Position is a node's place in the policy's order of the control plane and the groups. Lower goes sooner.
func Position(p *policy.Policy, node *cluster.Node) int {
	switch {
	case node.Role() == protocol.Worker:
		index, _ := p.GroupOf(node.Labels)
		return index
	case p.Order == policy.WorkersFirst:
		return len(p.Groups) + 1
	}
	return -1
}

// rank orders the nodes that may go now, by its first element that differs. Lower goes sooner.
type rank [5]int

// rank puts first, in this order: urgent nodes, nodes that were there when the roll began,
// the policy's order, nodes with fewer failed turns, and nodes in the zone of the last one admitted.
func (c *Checker) rank(node *cluster.Node) rank {
	var failures int
	if node.Turn != nil {
		failures = node.Turn.Failures
	}
	roll := c.ledger.Roll()
	otherZone := !roll.Started.IsZero() && node.Zone() != roll.Zone
	return rank{laterIf(!node.Urgent()), laterIf(c.ledger.JoinedLate(node)), Position(&c.Policy, node), failures, laterIf(otherZone)}
}

// bestRanked keeps the nodes of the best rank. It sorts them by zone, and otherwise keeps their order.
func (c *Checker) bestRanked(nodes []*cluster.Node) (best []*cluster.Node) {
	var bestRank rank
	for _, node := range nodes {
		switch r := c.rank(node); {
		case best == nil || slices.Compare(r[:], bestRank[:]) < 0:
			bestRank, best = r, []*cluster.Node{node}
		case r == bestRank:
			best = append(best, node)
		}
	}
	slices.SortStableFunc(best, func(a, b *cluster.Node) int { return cmp.Compare(a.Zone(), b.Zone()) })
	return best
}

const worstTieBreak = 3

// tieBreak orders nodes of one rank; lower goes sooner. A node with a pod whose budget is closed
// goes late but is not refused, since some operators open a budget only when they see the
// cordon. The leader's own node goes late too, since its reboot costs an election.
func (c *Checker) tieBreak(node *cluster.Node) int {
	rules, self := c.DrainRules(node), c.Pods.Get(c.Self)
	budgetClosed := slices.ContainsFunc(c.PodsOn(node.Name), func(p *cluster.Pod) bool { return !c.Stays(rules, p) && c.BudgetBlocks(p) })
	return 2*laterIf(budgetClosed) + laterIf(self != nil && self.Node == node.Name)
}

// first picks the node that goes next. The nodes come sorted by name, which settles the last ties.
func (c *Checker) first(nodes []*cluster.Node) (first *cluster.Node) {
	least := worstTieBreak + 1
	for _, node := range c.bestRanked(nodes) {
		if tieBreak := c.tieBreak(node); tieBreak == 0 {
			return node
		} else if tieBreak < least {
			first, least = node, tieBreak
		}
	}
	return first
}

// holdLaterGroups returns the queue with one more condition for each worker that must wait for an earlier group.
func (c *Checker) holdLaterGroups(queue Queue) Queue {
	queue = slices.Clone(queue)
	if len(c.Policy.Groups) == 0 {
		return queue
	}
	earliest := c.earliestPending(queue)
	for i, candidate := range queue {
		node := candidate.Node
		if node.Role() != protocol.Worker || node.Urgent() {
			continue
		}
		for _, os := range []string{"", node.Target().OS} {
			if ahead := earliest[os]; ahead != nil && Position(&c.Policy, ahead) < Position(&c.Policy, node) {
				_, group := c.Policy.GroupOf(ahead.Labels)
				queue[i].Conditions = append(slices.Clip(candidate.Conditions), protocol.NewCondition(protocol.Queued,
					"Waiting for group %s, where %s is still to go; hold that node to go on without it.", protocol.Clean(group.Name), ahead.Name))
				break
			}
		}
	}
	return queue
}

// earliestPending finds a worker of the earliest group that still has one to go. The result is keyed by OS. The entry
// for "" holds up all later groups. An OS's entry is a node whose version is blocked, which holds up only nodes of that OS.
func (c *Checker) earliestPending(queue Queue) map[string]*cluster.Node {
	earliest := map[string]*cluster.Node{}
	for _, candidate := range queue {
		node := candidate.Node
		if node.Role() != protocol.Worker || c.ledger.JoinedLate(node) || candidate.hasReasonWith(protocol.SkippedInGroupOrder) {
			continue
		}
		var os string
		if slices.ContainsFunc(candidate.Conditions, func(c protocol.Condition) bool { return c.Reason == protocol.VersionBlocked }) {
			os = node.Report.OS
		}
		if known := earliest[os]; known == nil || Position(&c.Policy, node) < Position(&c.Policy, known) {
			earliest[os] = node
		}
	}
	return earliest
}

func laterIf(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
