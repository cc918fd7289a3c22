// Package turn takes each node that has a slot through the phases of its turn, or
// backs it out. docs/protocol.md describes the phases, and numbers the rules that comments here cite.
package turn

import (
	"maps"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/admission"
	"github.com/rota/rota/internal/rollout/ledger"
	"github.com/rota/rota/internal/rollout/workload"
)

// Context is what each turn's step reads.
type Context struct {
	workload.View
	Ledger  *ledger.Ledger
	Checker *admission.Checker
}

// Result is the next step of every turn.
type Result struct {
	admission.Running
	Actions []action.Action
	Memory  Memory
	// Conditions says, by node, how each turn stands. Blockers are those that also keep every other node from a turn.
	Conditions map[string]protocol.Condition
	Blockers   []protocol.Condition
	// Lost are the slots whose Node has gone, and that halt the roll for it.
	Lost []protocol.Slot
	// AboutToCordon means that a turn will cordon its node as soon as an answer comes.
	AboutToCordon bool
	// Releasing means that rota/release names a turn that is still under way, and Overruling that a move-back has yet to act on a person's word.
	Releasing, Overruling bool
	// PodTest is that of a node that is handing its pods to the first node, or nil.
	PodTest *protocol.PodTest
}

// InTurn reports whether a node is busy with a turn, and so cannot be admitted.
func (r Result) InTurn(node *cluster.Node) bool {
	_, found := r.Conditions[node.Name]
	return found
}

// Advance pairs the Lease's slots with the Nodes' turn records, and takes one step for each
// pair, and for each slot or record that lacks its other half. The Lease must be readable.
func Advance(c Context, memory Memory) Result {
	c.Leaving = maps.Clone(c.Leaving) // each turn's evictions are added, for the next turn to see
	a := advance{Context: c, memory: memory, result: Result{Memory: Memory{}, Conditions: map[string]protocol.Condition{}}}
	slots := map[string]*protocol.Slot{}
	for _, slot := range c.Lease.Slots {
		a.addHolder(slot.Node, slot.Turn)
		if c.HolderOf(slot) != nil {
			slots[slot.Node] = &slot
		} else {
			a.slotWithoutNode(slot)
		}
	}
	for _, node := range c.AllNodes() {
		a.advanceNode(node, slots[node.Name])
	}
	a.result.Actions = append(a.result.Actions, a.endSurges()...)
	return a.result
}

// advance merges the steps of the turns.
type advance struct {
	Context
	memory Memory
	result Result
	// gaveUpNode means that this decision has already given a node up as lost.
	gaveUpNode bool
	// keepSurges are the nodes whose detached pods stay so after their drain.
	keepSurges []string
}

func (a *advance) addHolder(node string, id protocol.TurnID) {
	a.result.Holders = append(a.result.Holders, node)
	a.result.Releasing = a.result.Releasing || a.Ledger.ReleaseRequested(id)
}

func (a *advance) advanceNode(node *cluster.Node, slot *protocol.Slot) {
	record := node.Turn
	unfinished := record != nil && !record.Phase.Ended()
	hasItsSlot := slot != nil && record != nil && record.ID == slot.Turn
	switch {
	case node.TurnErr != nil:
		a.merge(node.Name, step{blocksCluster: true, condition: protocol.NewCondition(protocol.InvalidState,
			"The annotation %s of node %s cannot be read (%s); run the release of Rota that wrote it, or remove the annotation once the node is healthy.",
			protocol.KeyTurn, node.Name, phrase.Clause(node.TurnErr.Error()))})
	case unfinished && hasItsSlot:
		a.move(node, slot)
	case unfinished: // Rule 8: a record with no slot is never adopted, and keeps every node from being admitted.
		a.addHolder(node.Name, record.ID)
		a.move(node, nil)
	case hasItsSlot: // Rule 3: a slot is freed only after its own turn has ended on the Node.
		a.merge(node.Name, doing("Freeing its slot.", a.Ledger.Free(action.Free, *slot, record)))
	case slot != nil:
		a.merge(node.Name, newTurn(a.Context, node, *slot).start())
	case record != nil && (record.Phase == protocol.Released || hasLooseEnds(node)):
		a.move(node, nil)
	}
}

// move also carries the turn's memory on, or evictions that the cache does not show yet would be forgotten.
func (a *advance) move(node *cluster.Node, slot *protocol.Slot) {
	memory := a.memory[node.Turn.ID]
	t := turn{Context: a.Context, node: node, record: node.Turn, slot: slot, memory: &memory, mayBeLost: a.toleratesLoss()}
	a.result.Overruling = a.result.Overruling || (t.record.Phase == protocol.Done || t.record.Phase == protocol.Settling) && a.Ledger.Overrules(node)
	if t.record.Phase == protocol.Draining && slot != nil && t.testedNode() != nil {
		a.result.PodTest = t.record.PodTest
	}
	a.merge(node.Name, t.move())
	a.result.Memory[node.Turn.ID] = memory
}

func (a *advance) merge(node string, s step) {
	r := &a.result
	if r.Actions = append(r.Actions, s.actions...); s.condition.Reason != "" {
		r.Conditions[node] = s.condition
	}
	if s.blocksCluster {
		r.Blockers = append(r.Blockers, s.condition)
	}
	if s.keepsSurges {
		a.keepSurges = append(a.keepSurges, node)
	}
	if s.blocksCluster {
		r.Halting = append(r.Halting, node)
	}
	if s.overdue {
		r.Overdue = append(r.Overdue, node)
	}
	r.AboutToCordon, a.gaveUpNode = r.AboutToCordon || s.aboutToCordon, a.gaveUpNode || s.givesUpNode
	for _, requested := range s.actions {
		if evict, ok := requested.(action.Evict); ok {
			for _, pod := range evict.Pods {
				a.Leaving[pod.UID] = true
			}
		}
	}
}

// slotWithoutNode handles a slot whose Node is deleted. It halts the roll if the node may have been
// rebooted: cloud controllers delete dead nodes unasked, so a bad image would otherwise walk through the fleet.
func (a *advance) slotWithoutNode(slot protocol.Slot) {
	memory := a.memory[slot.Turn]
	a.result.Memory[slot.Turn] = memory
	abandon := func() {
		a.result.Actions = append(a.result.Actions, a.Ledger.Free(action.Abandon, slot, &protocol.Turn{Outcome: slot.OutcomeWithoutNode()}))
	}
	switch {
	case !memory.nodeGone:
		a.result.Actions = append(a.result.Actions, action.FindNode{Slot: slot})
	case slot.OutcomeWithoutNode() != protocol.OutcomeLost:
		abandon()
	case a.Ledger.ReleaseRequested(slot.Turn) || a.toleratesLoss() && !slot.Maintenance:
		a.gaveUpNode = true
		abandon()
	default:
		a.result.Lost = append(a.result.Lost, slot)
		a.merge(slot.Node, step{condition: nodeLost(slot), blocksCluster: true})
	}
}

// toleratesLoss reports whether the roll may go on without a node that was lost in its reboot.
// onNodeLost: continue allows that for spot fleets, but a second loss in a row is no longer chance.
func (a *advance) toleratesLoss() bool {
	uncountedLoss := func(slot protocol.Slot) bool {
		holder := a.HolderOf(slot)
		return holder != nil && holder.Turn != nil && holder.Turn.ID == slot.Turn && holder.Turn.Outcome == protocol.OutcomeLost
	}
	return a.Policy.OnNodeLost == policy.Continue && a.PolicyErr == nil && a.Ledger.Roll().Losses == 0 &&
		!a.gaveUpNode && !slices.ContainsFunc(a.Lease.Slots, uncountedLoss)
}

func nodeLost(slot protocol.Slot) protocol.Condition {
	if slot.Maintenance {
		return protocol.NewCondition(protocol.NodeLost, "Control-plane node %s was deleted during its repair; make sure that the control plane and etcd are whole, then go on with %s.",
			slot.Node, releaseCommand(slot.Node))
	}
	return protocol.NewCondition(protocol.NodeLost, "Node %s was deleted or replaced during its reboot, which a bad update can cause; find out why, then go on with %s.",
		slot.Node, releaseCommand(slot.Node))
}

func releaseCommand(node string) string { return "`kubectl rota release " + node + "`" }
