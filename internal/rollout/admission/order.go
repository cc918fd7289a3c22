package admission

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// Position is a node's place in the policy's order of the control plane and the groups. Lower goes sooner.
func Position(p *policy.Policy, node *cluster.Node) int {
	switch index, group := p.GroupOf(node.Labels); {
	case group != nil && group.Name == p.Canary.Group: // all others wait for it
		return -2
	case node.Role() == protocol.Worker:
		return index
	case p.Order == policy.WorkersFirst:
		return len(p.Groups) + 1
	}
	return -1
}

// rank orders the nodes that may go now, by its first element that differs. Lower goes sooner. Nodes of one rank are equals.
type rank [6]int

// rank puts first, in this order: urgent nodes, repairs, nodes that are cordoned on a bad version, nodes that were there when the roll began, the policy's order, and nodes with fewer failed turns.
func (c *Checker) rank(node *cluster.Node) rank {
	var failures int
	if node.Turn != nil {
		failures = node.Turn.Failures
	}
	return rank{laterIf(!node.Urgent()), laterIf(!node.WantsMaintenance()), laterIf(!node.IsSetAside()), laterIf(c.ledger.JoinedLate(node)), Position(&c.Policy, node), failures}
}

// waiter is a node with the time since which it has waited, and the end of its last turn if that rebooted it.
type waiter struct {
	node            *cluster.Node
	zone            string
	since, rebooted time.Time
}

// waiterOf counts a request from the start of the roll, since its own time is not recorded.
func (c *Checker) waiterOf(node *cluster.Node) waiter {
	w := waiter{node: node, zone: node.Zone(), since: cmp.Or(c.ledger.Roll().Started, c.Now())}
	if node.Need() != "" {
		w.since = node.Report.NeedSince
	}
	if last := node.Turn; last != nil && last.Booted != nil {
		if w.rebooted = last.Since(); w.rebooted.After(w.since) {
			w.since = w.rebooted
		}
	}
	return w
}

// bestRanked keeps the nodes that should go next, with the longest wait first. Among those of the best rank, it leaves out
// each that has had a turn while another was waiting. It then keeps to the zone of the last node admitted, while that has any.
func (c *Checker) bestRanked(nodes []*cluster.Node) []*cluster.Node {
	equals := make([]waiter, 0, len(nodes))
	var bestRank rank
	for _, node := range nodes {
		switch r := c.rank(node); {
		case len(equals) == 0 || slices.Compare(r[:], bestRank[:]) < 0:
			bestRank, equals = r, append(equals[:0], c.waiterOf(node))
		case r == bestRank:
			equals = append(equals, c.waiterOf(node))
		}
	}
	longest := slices.MinFunc(equals, func(a, b waiter) int { return a.since.Compare(b.since) }).since
	equals = slices.DeleteFunc(equals, func(w waiter) bool { return w.rebooted.After(longest) })

	// A node that has been emptied for its turn takes no work meanwhile.
	equals = prefer(equals, func(node *cluster.Node) bool { return node.HasTaint(cluster.Waiting) })
	// A node with no pod for the first node would take an update that no pod has tried, so one that has some goes before it.
	equals = prefer(equals, func(node *cluster.Node) bool {
		proof := c.ledger.ProofFor(node)
		return proof == nil || proof.Tested || !proof.NoPod && !proof.SoakingSince.IsZero() || c.ledger.NodeToTest(node) != nil
	})
	if roll := c.ledger.Roll(); !roll.Started.IsZero() {
		equals = prefer(equals, func(node *cluster.Node) bool { return node.Zone() == roll.Zone })
	}
	slices.SortFunc(equals, func(a, b waiter) int {
		if order := a.since.Compare(b.since); order != 0 {
			return order
		}
		if a.zone != b.zone {
			return strings.Compare(a.zone, b.zone)
		}
		return strings.Compare(a.node.Name, b.node.Name)
	})
	best := make([]*cluster.Node, len(equals))
	for i, w := range equals {
		best[i] = w.node
	}
	return best
}

// prefer keeps the waiters that pass a test, or all if none does.
func prefer(waiters []waiter, test func(*cluster.Node) bool) []waiter {
	passes := func(w waiter) bool { return test(w.node) }
	if !slices.ContainsFunc(waiters, passes) {
		return waiters
	}
	return slices.DeleteFunc(waiters, func(w waiter) bool { return !passes(w) })
}

const (
	worstTieBreak = 7
	// maxCompared bounds the equals whose pods are looked at, since in a full cluster none may be better than the first.
	maxCompared = 100
)

// tieBreak orders nodes of one rank; lower goes sooner. A node with a pod whose budget is closed goes late but is not
// refused, since some operators open a budget only when they see the cordon. So does one with a pod that has no
// room elsewhere, since other turns may make some. The leader's own node goes late too, since its reboot costs an election.
func (c *Checker) tieBreak(node *cluster.Node) int {
	rules, self := c.DrainRules(node), c.Pods.Get(c.Self)
	budgetClosed := slices.ContainsFunc(c.PodsOn(node.Name), func(p *cluster.Pod) bool { return !c.Stays(rules, p) && c.BudgetBlocks(p) && !c.workloads.Surges(p) })
	return 4*laterIf(budgetClosed) + 2*laterIf(c.workloads.NoRoom(node) != "") + laterIf(self != nil && self.Node == node.Name)
}

// first picks the node that goes next, from those that bestRanked has given.
func (c *Checker) first(best []*cluster.Node) (first *cluster.Node) {
	least := worstTieBreak + 1
	for i, node := range best {
		if tieBreak := c.tieBreak(node); tieBreak < least {
			first, least = node, tieBreak
		}
		if least == 0 || i >= maxCompared && least < 4 {
			break
		}
	}
	return first
}

// followers are those of the best ranked nodes that would go after the first, in their order, before its zone is left.
func (c *Checker) followers(best []*cluster.Node, first *cluster.Node) []*cluster.Node {
	followers := slices.DeleteFunc(slices.Clone(best), func(node *cluster.Node) bool { return node == first || node.Zone() != first.Zone() })
	compared, tieBreaks := followers[:min(len(followers), maxCompared)], map[*cluster.Node]int{}
	for _, node := range compared {
		tieBreaks[node] = c.tieBreak(node)
	}
	slices.SortStableFunc(compared, func(a, b *cluster.Node) int { return tieBreaks[a] - tieBreaks[b] })
	return followers
}

// holdLaterGroups returns the queue with one more condition for each worker that must wait for an earlier group.
func (c *Checker) holdLaterGroups(queue Queue) Queue {
	queue = slices.Clone(queue)
	if len(c.Policy.Groups) == 0 {
		return queue
	}
	earliest, conditions := c.earliestPending(queue), map[*cluster.Node]protocol.Condition{}
	for i, candidate := range queue {
		ahead := c.aheadOf(candidate.Node, earliest)
		if ahead == nil {
			continue
		}
		if _, known := conditions[ahead]; !known {
			_, group := c.Policy.GroupOf(ahead.Labels)
			conditions[ahead] = protocol.NewCondition(protocol.Queued,
				"Waiting for group %s, where %s is still to go; hold that node to go on without it.", protocol.Clean(group.Name), ahead.Name)
		}
		queue[i].Conditions = append(slices.Clip(candidate.Conditions), conditions[ahead])
	}
	return queue
}

// aheadOf gives the node of an earlier group that a node must wait for, or nil.
func (c *Checker) aheadOf(node *cluster.Node, earliest map[string]*cluster.Node) *cluster.Node {
	if node.Role() != protocol.Worker || node.Urgent() || node.WantsMaintenance() {
		return nil
	}
	for _, os := range []string{"", node.Target().OS} {
		if ahead := earliest[os]; ahead != nil && Position(&c.Policy, ahead) < Position(&c.Policy, node) {
			return ahead
		}
	}
	return nil
}

// earliestPending finds a worker of the earliest group that still has one to go. The result is keyed by OS. The entry
// for "" holds up all later groups. An OS's entry is a node whose version is blocked or suspect, which holds up only nodes of that OS.
func (c *Checker) earliestPending(queue Queue) map[string]*cluster.Node {
	earliest := map[string]*cluster.Node{}
	for _, candidate := range queue {
		node := candidate.Node
		if node.Role() != protocol.Worker || c.ledger.JoinedLate(node) || node.WantsMaintenance() || candidate.hasReasonWith(protocol.SkippedInGroupOrder) {
			continue
		}
		var os string
		if slices.ContainsFunc(candidate.Conditions, func(c protocol.Condition) bool {
			return c.Reason == protocol.VersionBlocked || c.Reason == protocol.VersionSuspect
		}) {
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
