package admission

// A node waits for its pods before it is admitted, so it holds no slot meanwhile. This file
// decides when drain.maxWait starts for it, and whether it is tainted so that it empties.

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/workload"
)

// nearTurn is how soon a node's other waits must end for its turn to count as near.
const nearTurn = time.Hour

// Wait is what the annotation and the taint rota/waiting of a node should be.
type Wait struct{ Timed, Tainted bool }

// awaitsPods also backs out a turn that has begun, since such a pod may land on the node until its cordon.
func (c *Checker) awaitsPods(s Subject) *protocol.Condition {
	if awaited := c.workloads.AwaitedOn(s.Node, s.Record); len(awaited) > 0 {
		return new(c.workloads.DescribeWait(s.Node, awaited))
	}
	return nil
}

func (c Candidate) hasReason(reasons ...protocol.Reason) bool {
	return slices.ContainsFunc(c.Conditions, func(condition protocol.Condition) bool { return slices.Contains(reasons, condition.Reason) })
}

func (c Candidate) hasReasonBesides(reason protocol.Reason) bool {
	return slices.ContainsFunc(c.Conditions, func(condition protocol.Condition) bool { return condition.Reason != reason })
}

// waits leaves out the candidates that should have neither. drain.maxWait starts once pods really put a turn off: the node is being
// emptied, no other could go in its place, or the wait does not depend on a pod's end. A pause or a hold starts it again, since no pod can cause those.
func (c *Checker) waits(queue Queue, running Running, othersCanGo bool) map[*cluster.Node]Wait {
	waits := map[*cluster.Node]Wait{}
	var tainted, others []*cluster.Node
	for _, candidate := range queue {
		node := candidate.Node
		started := !node.WaitingSince().IsZero()
		if !started && !candidate.hasReason(protocol.AwaitingPods) || candidate.hasReason(protocol.Paused, protocol.Held) {
			continue
		}
		if waits[node] = (Wait{Timed: started}); !c.isNear(candidate) {
			continue
		}
		awaited := c.workloads.AwaitedOn(node, nil)
		waits[node] = Wait{Timed: started || !othersCanGo || slices.ContainsFunc(awaited, func(a workload.Awaited) bool { return !a.Finishes })}
		switch {
		case len(running.Overdue) > 0 || started && c.Reached(c.workloads.EndOfWait(node).Add(nearTurn)):
		case node.HasTaint(cluster.Waiting):
			tainted = append(tainted, node)
		case slices.ContainsFunc(awaited, c.endsSoon):
			others = append(others, node)
		}
	}
	c.chooseTainted(waits, tainted, others, running)
	return waits
}

// isNear reports whether only its pods, or the running turns, keep a candidate from its turn for long. A closed gate
// always counts, since the taint itself can make an alert fire.
func (c *Checker) isNear(candidate Candidate) bool {
	return !slices.ContainsFunc(candidate.Conditions, func(condition protocol.Condition) bool {
		passes := condition.Reason == protocol.AwaitingPods || condition.Reason.Is(protocol.Brief) && condition.Reason != protocol.GateFailing && candidate.Node.HasTaint(cluster.Waiting)
		return !passes && (condition.Until.IsZero() || !c.Reached(condition.Until.Add(-nearTurn)))
	})
}

// endsSoon reports whether keeping new pods away brings the end of a wait nearer.
func (c *Checker) endsSoon(awaited workload.Awaited) bool {
	return awaited.Finishes || !awaited.NotBefore.IsZero() && c.Reached(awaited.NotBefore.Add(-nearTurn))
}

// chooseTainted taints no more nodes than could hold slots, and those that have the taint keep it first.
func (c *Checker) chooseTainted(waits map[*cluster.Node]Wait, tainted, others []*cluster.Node, running Running) {
	var count int
	for _, name := range running.Holders {
		if holder := c.Node(name); holder != nil && holder.HasTaint(cluster.Waiting) {
			count++
		}
	}
	holdsSlot := c.ledger.SlotHolders()
	taint := func(node *cluster.Node) {
		open := func(n *cluster.Node) bool {
			return n != node && n.Schedulable() && !holdsSlot(n) && !waits[n].Tainted
		}
		if (count == 0 || count < c.limit(node) && !c.ledger.AlwaysAlone(node)) && c.workloads.HasStandIn(c.workloads.AwaitedOn(node, nil), open) && !c.workloads.IsNeeded(node) {
			waits[node], count = Wait{Timed: true, Tainted: true}, count+1
		}
	}
	for _, node := range tainted {
		taint(node)
	}
	if len(others) == 0 || count >= c.limit(others[0]) && len(c.Policy.Groups) == 0 {
		return
	}
	// The best go first. A few of the rest are tried too, in case the best cannot be spared.
	best := c.bestRanked(others)
	ordered := slices.Concat(best, slices.DeleteFunc(others[:min(len(others), maxCompared)], func(n *cluster.Node) bool { return slices.Contains(best, n) }))
	for _, node := range ordered[:min(len(ordered), maxCompared+c.limit(ordered[0]))] {
		taint(node)
	}
}
