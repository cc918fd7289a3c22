// Package rollout decides what the coordinator does next. It has no client and no clock:
// Decide is a pure function, and docs/protocol.md is its specification. This package only
// calls the packages below it, each of which has one part of the rules, and merges their results.
package rollout

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/admission"
	"github.com/rota/rota/internal/rollout/ledger"
	"github.com/rota/rota/internal/rollout/status"
	"github.com/rota/rota/internal/rollout/taint"
	"github.com/rota/rota/internal/rollout/turn"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/internal/rollout/workload"
)

// Memory is what one decision leaves for the next. A coordinator starts with the zero value.
type Memory struct {
	Turns turn.Memory
	// taintsResume is the end of the pause after a full batch of taints.
	taintsResume time.Time
	// holders is how many turns there were at the last decision.
	holders   int
	announced status.Announced
	outlook   status.Outlook
}

// Decision is what to do now, and what to tell people.
type Decision struct {
	// Actions are independent of each other. There is at most one write to the Lease, and one to each Node.
	Actions []action.Action
	// Status is nil in a decision of DecideTurns.
	Status *protocol.Status
	// Events are for the workloads that a turn is about to move, or is waiting for.
	Events []status.Event
	Memory Memory
	// Wake is when time alone may change the decision. Zero means never.
	Wake time.Time
}

// HasSteps reports whether performing the decision changes the snapshot, so that another decision is due at once.
// A probe does not: its answer comes later.
func (d Decision) HasSteps() bool {
	return slices.ContainsFunc(d.Actions, func(a action.Action) bool { return !is[action.Probe](a) })
}

// Decide moves each turn one step, and admits the nodes that may go.
func Decide(snapshot view.Snapshot, memory Memory, now time.Time) Decision {
	return advanceTurns(view.New(snapshot, now), memory.Turns, memory.outlook.Late).finish(memory)
}

// finish is the second half of a decision, which looks at the waiting nodes.
func (d decision) finish(memory Memory) Decision {
	queue := d.checker.Queue(d.turns.InTurn)
	for _, degraded := range d.checker.Degraded(queue) {
		d.ledger.NoteDegraded(degraded, workload.MaxDegraded)
	}
	remaining := d.checker.Remaining(queue)
	if len(d.turns.Holders)+remaining == 0 && d.Stale == nil {
		d.ledger.EndRoll()
	}
	admitted := d.checker.Admit(queue, d.turns.Running)
	if d.checker.IsNoLongerLate(admitted.Next, queue, d.turns.Running) {
		memory.outlook = status.Outlook{}
		return Decide(*d.Snapshot, memory, d.Now())
	}
	memory.Turns, memory.holders = d.turns.Memory, len(d.turns.Holders)
	actions := dueNow(d.View, slices.Concat(d.turns.Actions, turn.ServeRequests(d.AllNodes(), d.turns), admitted.Actions, d.upkeepOfLease()))

	// Taints use the moments in which no turn has a step to take, and the one just before evictions.
	if d.hasLease() && d.Stale == nil && !d.turns.AboutToCordon && !slices.ContainsFunc(actions, isWriteOrRead) {
		var taints []action.Action
		taints, memory.taintsResume = taint.Writes(d.View, taint.Roll{
			Running: d.turns.Running, Started: !d.ledger.Roll().Started.IsZero(), Queue: admitted.Queue, Waits: admitted.Waits, PodTest: d.turns.PodTest,
			AboutToEvict: slices.ContainsFunc(actions, is[action.Evict]),
		}, memory.taintsResume)
		marks := withoutBackedOff(d.View, taints)
		// The other marks wait for the taints, since a decision may write to a Node only once.
		if len(marks) == 0 {
			marks = withoutBackedOff(d.View, d.checker.ExpiredHolds())
		}
		if len(marks) == 0 && d.PolicyErr == nil { // an invalid policy says nothing of what is blocked
			marks = d.checker.UnstageWrites()
		}
		actions = append(marks, actions...)
	}

	input := status.Input{View: d.View, Ledger: d.ledger, Checker: d.checker, Blockers: d.blockers, Turns: d.turns, Admission: admitted, Remaining: remaining}
	memory.outlook = memory.outlook.Renew(input, queue, Decision{Actions: actions}.HasSteps())
	described := status.Describe(input, memory.outlook)
	var events []status.Event
	events, memory.announced = status.Announce(input, memory.announced)
	return Decision{Actions: append(actions, d.SurgeProbes()...), Status: &described, Events: events, Memory: memory, Wake: d.Wake()}
}

// DecideTurns only moves the running turns, which spares a turn in a large cluster the look at every waiting node. Its caller
// owes a call of Decide soon after. It decides in full if a slot has come free, or if evictions are due, which the taints must precede.
func DecideTurns(snapshot view.Snapshot, memory Memory, now time.Time) Decision {
	d := advanceTurns(view.New(snapshot, now), memory.Turns, memory.outlook.Late)
	if holders := len(d.turns.Holders); holders == 0 || holders < memory.holders || slices.ContainsFunc(d.turns.Actions, is[action.Evict]) {
		return d.finish(memory)
	}
	memory.Turns, memory.holders = d.turns.Memory, len(d.turns.Holders)
	return Decision{Actions: append(dueNow(d.View, d.turns.Actions), d.SurgeProbes()...), Memory: memory, Wake: d.Wake()}
}

// decision is the first half of a decision, which Decide, DecideTurns and Plan share.
type decision struct {
	view.View
	ledger  *ledger.Ledger
	checker *admission.Checker
	turns   turn.Result
	// blockers keep every node from being admitted.
	blockers []protocol.Condition
}

// advanceTurns opens the ledger, and finds the next step of each turn. Without a readable Lease, no turn moves.
func advanceTurns(v view.View, memory turn.Memory, late admission.Deadlines) decision {
	workloads := workload.View{View: v, Leaving: memory.Leaving(v)}
	d := decision{View: v, ledger: ledger.Empty(v, workloads)}
	if d.hasLease() {
		d.ledger = ledger.Open(v, workloads)
	}
	checker := admission.NewChecker(workloads, d.ledger, late)
	if d.hasLease() {
		d.turns = turn.Advance(turn.Context{View: workloads, Ledger: d.ledger, Checker: checker}, memory)
		if !d.turns.Overruling && v.Stale == nil {
			if d.ledger.DropTrust(); !d.turns.Releasing {
				d.ledger.DropRelease()
			}
		}
	}
	for _, blocker := range []*protocol.Condition{v.Pause(), v.APIUnavailable(), d.leaseProblem()} {
		if blocker != nil {
			d.blockers = append(d.blockers, *blocker)
		}
	}
	d.blockers = append(d.blockers, d.turns.Blockers...)
	d.checker = checker.WithBlockers(d.blockers)
	return d
}

func (d decision) leaseIsMissing() bool { return d.Lease == nil || d.Lease.Uninitialized }

func (d decision) hasLease() bool { return !d.leaseIsMissing() && d.Lease.Err == nil }

func (d decision) leaseProblem() *protocol.Condition {
	switch {
	case d.leaseIsMissing():
		return new(protocol.NewCondition(protocol.InvalidState, "Lease %s/%s is missing; the coordinator is creating it again. If this message stays, see the coordinator's log.",
			d.Self.Namespace, protocol.RebootLease))
	case d.Lease.Err != nil:
		return new(protocol.NewCondition(protocol.InvalidState, "Lease %s/%s cannot be read (%s); run the release of Rota that wrote it, or delete it to have it rebuilt.",
			d.Self.Namespace, protocol.RebootLease, phrase.Clause(d.Lease.Err.Error())))
	}
	return nil
}

// upkeepOfLease rebuilds a missing Lease from a live list of Nodes, or writes the
// ledger's routine changes. A Lease that cannot be read is never overwritten.
func (d decision) upkeepOfLease() []action.Action {
	switch {
	case d.leaseIsMissing() && !d.Live.NodesListed:
		return []action.Action{action.ListNodes{}}
	case d.leaseIsMissing():
		return []action.Action{d.ledger.Rebuild(d.Live.Nodes)}
	case d.hasLease():
		if write, due := d.ledger.Unwritten(); due {
			return []action.Action{write}
		}
	}
	return nil
}
