package admission

import (
	"fmt"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// Candidate is a node that wants a turn and has none.
type Candidate struct {
	Node *cluster.Node
	// Conditions are what keeps it waiting. Status leads with the first.
	Conditions []protocol.Condition
}

// hasReasonWith reports whether any of the reasons for which the node waits has a trait.
func (c Candidate) hasReasonWith(trait protocol.Trait) bool {
	return slices.ContainsFunc(c.Conditions, func(condition protocol.Condition) bool { return condition.Reason.Is(trait) })
}

// Eligible reports whether the node can expect a turn without someone working on it.
func (c Candidate) Eligible() bool {
	return !slices.ContainsFunc(c.Conditions, func(condition protocol.Condition) bool {
		// An update that a request waits for may never come, but one that is being installed has.
		installing := condition.Reason == protocol.AwaitingUpdate && c.Node.Report.Installing() != nil
		return condition.Reason.Is(protocol.Ineligible) && condition.Until.IsZero() && !installing
	})
}

// Queue is the candidates, by name.
type Queue []Candidate

// Queue checks each managed node that wants a turn. inTurn tells the nodes that already have one.
func (c *Checker) Queue(inTurn func(*cluster.Node) bool) (queue Queue) {
	for i, node := range c.AllNodes() {
		if _, labelled := node.Mode(); labelled && node.WantsTurn() && !inTurn(node) {
			if queue == nil {
				queue = make(Queue, 0, len(c.AllNodes())-i)
			}
			queue = append(queue, Candidate{node, c.conditions(node)})
		}
	}
	return queue
}

// Degraded lists the workloads that keep a candidate waiting until drain.maxWait has passed.
func (c *Checker) Degraded(queue Queue) (degraded []protocol.Workload) {
	for _, candidate := range queue {
		if !candidate.hasReasonWith(protocol.Ineligible) {
			continue
		}
		for _, risk := range c.workloads.Risks(candidate.Node) {
			if risk.Degraded != nil {
				degraded = append(degraded, *risk.Degraded)
			}
		}
	}
	return degraded
}

// Remaining counts the candidates that can expect a turn in the running roll.
func (c *Checker) Remaining(queue Queue) (count int) {
	for _, candidate := range queue {
		if candidate.Eligible() && !c.ledger.JoinedLate(candidate.Node) && !candidate.Node.WantsMaintenance() {
			count++
		}
	}
	return count
}

// Running is what admission needs to know of the turns that are under way.
type Running struct {
	// Holders are the nodes that have a slot or an unfinished turn. Overdue are those of them that have run out of time,
	// and Halting those that keep every node from a turn.
	Holders, Overdue, Halting []string
}

// Result is what came of an attempt to admit a node.
type Result struct {
	// Actions are the write that gives slots out, or the probe that must come first.
	Actions []action.Action
	// Queue has at least one condition for each candidate.
	Queue Queue
	// Next is the node that is about to get a slot, if there is one.
	Next string
	// First is the node that goes next as things stand, though it may have to wait for a running turn. It may be nil.
	First *cluster.Node
	// Followers are the slots that are given out with that of Next.
	Followers protocol.Slots
	// Waits holds what each candidate's rota/waiting should be.
	Waits map[*cluster.Node]Wait
}

// Admit gives the first node that may go a slot, if there is room, and with it those that would follow at once.
// It lets no node past one that has no room, since that would starve a node that must go alone.
func (c *Checker) Admit(queue Queue, running Running) Result {
	result := Result{Queue: c.holdLaterGroups(queue)}
	ready := make([]*cluster.Node, 0, len(queue))
	for _, candidate := range result.Queue {
		if len(candidate.Conditions) == 0 {
			ready = append(ready, candidate.Node)
		}
	}
	if len(ready) == 0 {
		result.Waits = c.waits(result.Queue, running, false)
		return result
	}

	best := c.bestRanked(ready)
	first := c.first(best)
	waiting, next, gates := queuedBehind(running.Holders), protocol.Condition{}, gateState{}
	if c.hasRoomFor(first, running) {
		gates = c.probedGates(first)
		if result.Actions = gates.probes; gates.open && !c.SurgeSetupIsStale() {
			write := c.admitBatch(first, best)
			result.Actions, result.Followers = []action.Action{write}, write.Followers
		}
		if gates.closed == nil {
			result.Next, next = first.Name, nextInLine(gates)
		}
		waiting = queuedBehind(append(slices.Clone(running.Holders), first.Name))
	}
	if gates.closed == nil {
		result.First = first
	} else {
		waiting = protocol.NewCondition(protocol.Queued, "Waiting for %s, which goes first and whose gate is closed; hold that node to go on without it.", first.Name)
		for i, candidate := range result.Queue {
			if !candidate.hasReasonBesides(protocol.AwaitingPods) && c.shareGates(first, candidate.Node) {
				result.Queue[i].Conditions = append([]protocol.Condition{*gates.closed}, candidate.Conditions...)
			}
		}
	}
	result.Waits = c.waits(result.Queue, running, true)
	queued := []protocol.Condition{waiting}
	for i, candidate := range result.Queue {
		if name := candidate.Node.Name; name == result.Next || slices.ContainsFunc(result.Followers, func(s protocol.Slot) bool { return s.Node == name }) {
			result.Queue[i].Conditions = []protocol.Condition{next}
		} else if len(candidate.Conditions) == 0 {
			result.Queue[i].Conditions = queued
		}
	}
	return result
}

// maxBatch is the most slots that one write gives out. It bounds the time of a decision.
const maxBatch = 128

// admitBatch gives the write that admits the first node, and as many of its followers as have room beside it.
func (c *Checker) admitBatch(first *cluster.Node, best []*cluster.Node) action.WriteLease {
	after := *c
	after.ledger = c.ledger.Copy()
	slots := protocol.Slots{after.ledger.Admit(first, c.NextTurn, c.ignoresWindows(Subject{Node: first}))}
	// Whether a node is still late is asked of only one node in a decision, so such a node follows no other.
	// A node that is worse than the first waits for the next decision, which may find a better one further down the queue.
	tieBreak := c.tieBreak(first)
	joins := func(node *cluster.Node) bool {
		return len(slots) < maxBatch && c.tieBreak(node) <= tieBreak && c.shareGates(first, node) && !c.ignoresWindows(Subject{Node: node}) && after.hasRoomBesideSlots(node)
	}
	if len(after.ledger.Slots()) < c.limit(first) {
		for _, node := range c.followers(best, first) {
			if !joins(node) {
				break
			}
			slots = append(slots, after.ledger.Admit(node, protocol.TurnID(fmt.Sprintf("%s-%d", c.NextTurn, len(slots)+1)), false))
		}
	}
	return after.ledger.Admission(slots)
}

func queuedBehind(holders []string) protocol.Condition {
	return protocol.NewCondition(protocol.Queued, "Waiting for the turn of %s to end.", phrase.List(holders))
}

func nextInLine(gates gateState) protocol.Condition {
	if !gates.open {
		return protocol.NewCondition(protocol.Queued, "It is next, once the gates have been checked, and are open.")
	}
	return protocol.NewCondition(protocol.Queued, "It is next, and is being given a slot.")
}
