package admission

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

// Expected is what would become of a candidate, if nothing else changed.
type Expected struct {
	Candidate
	// Goes is false if the node gets no turn until someone acts.
	Goes bool
	// Alone means that no other node would hold a slot beside it.
	Alone bool
	// NotBefore is when its waits are over and its window is open. It is zero if it has no such wait.
	NotBefore time.Time
}

// Forecast lists the candidates in the order in which they would be admitted, and
// then those that would not be. It orders them by the same functions as Admit.
func (c *Checker) Forecast(queue Queue) (forecast []Expected) {
	f := forecaster{Checker: *c, clock: c.Now(), notBefore: map[*cluster.Node]time.Time{}, tried: map[trial]bool{}}
	f.ledger = c.ledger.Copy()
	for _, slot := range c.ledger.Slots() {
		if holder := c.Node(slot.Node); holder != nil && holder.Turn != nil {
			f.tried[trial{holder.Turn.Goal(), c.ledger.ScopeOf(holder)}] = true
		}
	}
	queue = slices.Clone(queue)
	for i, candidate := range queue {
		f.notBefore[candidate.Node] = c.endOfWaits(candidate)
		if failing := c.drainWouldFail(candidate.Node); failing != nil {
			queue[i].Conditions = append(slices.Clip(candidate.Conditions), *failing)
		}
	}

	byNode := map[*cluster.Node]Candidate{}
	for _, candidate := range queue {
		byNode[candidate.Node] = candidate
	}
	for batch := f.nextBatch(queue); len(batch) > 0; batch = f.nextBatch(queue) {
		for _, node := range batch {
			forecast = append(forecast, f.admit(byNode[node]))
			delete(byNode, node)
		}
		queue = slices.DeleteFunc(slices.Clone(queue), func(c Candidate) bool { _, waiting := byNode[c.Node]; return !waiting })
	}
	for i, held := range f.holdLaterGroups(queue) {
		if !f.goesUnaided(held) {
			held = queue[i] // its own conditions are what matters
		}
		forecast = append(forecast, Expected{Candidate: held, Alone: c.ledger.SlotFor(held.Node, "").Alone, NotBefore: f.notBefore[held.Node]})
	}
	return forecast
}

// drainWouldFail names a pod that the API server refuses to evict. It keeps no node
// from being cordoned, since an operator may remove its budget when it sees the cordon.
func (c *Checker) drainWouldFail(node *cluster.Node) *protocol.Condition {
	rules := c.DrainRules(node)
	for _, pod := range c.PodsOn(node.Name) {
		if budgets := c.OverlappingBudgets(pod); budgets != nil && !c.Stays(rules, pod) {
			return fails(protocol.DrainFailing, "Each drain would fail, because pod %s has more than one PodDisruptionBudget (%s); make only one of them select it.", pod.Pod, phrase.List(budgets))
		}
	}
	return nil
}

// forecaster admits nodes to a copy of the ledger, and moves a clock of its own past their waits.
type forecaster struct {
	Checker
	clock     time.Time
	notBefore map[*cluster.Node]time.Time
	// tried has what the earlier nodes of the forecast boot.
	tried map[trial]bool
}

type trial struct {
	protocol.Release
	protocol.Scope
}

// goesUnaided reports whether a candidate needs nothing from a person but a resume or an approval.
// An unhealthy cluster does not mend itself, unless a running turn is its cause, and canary.group must go first.
func (f *forecaster) goesUnaided(candidate Candidate) bool {
	unhealthy := slices.ContainsFunc(candidate.Conditions, func(c protocol.Condition) bool { return c.Reason == protocol.ClusterUnhealthy })
	if awaits, begun := f.ledger.AwaitsCanaryGroup(candidate.Node); awaits && begun == nil {
		tried := func(role protocol.Role) bool {
			return f.tried[trial{candidate.Node.Target(), protocol.Scope{Role: role, Group: f.Policy.Canary.Group}}]
		}
		if !tried(protocol.Worker) && !tried(candidate.Node.Role()) {
			return false
		}
	}
	return candidate.Eligible() && (!unhealthy || len(f.ledger.Slots()) > 0)
}

// nextBatch gives the nodes of one rank and zone that would go next, in their order.
func (f *forecaster) nextBatch(queue Queue) (batch []*cluster.Node) {
	var due []*cluster.Node
	for i, candidate := range f.holdLaterGroups(queue) {
		if waitsForGroup := len(candidate.Conditions) > len(queue[i].Conditions); f.goesUnaided(candidate) && !waitsForGroup {
			due = append(due, candidate.Node)
		}
	}
	if len(due) == 0 {
		return nil
	}
	soonest := slices.MinFunc(due, func(a, b *cluster.Node) int { return f.notBefore[a].Compare(f.notBefore[b]) })
	if f.notBefore[soonest].After(f.clock) {
		f.clock = f.notBefore[soonest]
	}
	due = slices.DeleteFunc(due, func(n *cluster.Node) bool { return f.notBefore[n].After(f.clock) })

	zone := f.first(due).Zone()
	var byTieBreak [worstTieBreak + 1][]*cluster.Node
	for _, node := range f.bestRanked(due) {
		if node.Zone() == zone {
			tieBreak := f.tieBreak(node)
			byTieBreak[tieBreak] = append(byTieBreak[tieBreak], node)
		}
	}
	return slices.Concat(byTieBreak[:]...)
}

func (f *forecaster) admit(candidate Candidate) Expected {
	node := candidate.Node
	expected := Expected{
		Candidate: candidate, Goes: true, NotBefore: f.notBefore[node],
		Alone: f.ledger.AlwaysAlone(node) || f.ledger.NeedsCanary(node) && !f.tried[trial{node.Target(), f.ledger.ScopeOf(node)}],
	}
	if f.clock.After(f.Now()) {
		expected.NotBefore = f.nextOpen(node, f.clock)
	}
	f.tried[trial{node.Target(), f.ledger.ScopeOf(node)}] = true
	f.ledger.NoteAdmission(node.Zone())
	return expected
}

// endOfWaits is the first moment at which a candidate's timed conditions have ended and its window is open.
func (c *Checker) endOfWaits(candidate Candidate) (end time.Time) {
	for _, condition := range candidate.Conditions {
		if condition.Until.After(end) {
			end = c.nextOpen(candidate.Node, condition.Until)
		}
	}
	return end
}

// nextOpen is the first moment from t at which the node's window is open.
func (c *Checker) nextOpen(node *cluster.Node, t time.Time) time.Time {
	_, group := c.Policy.GroupOf(node.Labels)
	if span, ok := c.Policy.Schedule(group).Next(t); ok && span.Start.After(t) && !node.Urgent() {
		return span.Start
	}
	return t
}
