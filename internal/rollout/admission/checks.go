// Package admission decides whether a node may have a turn, and which node goes next.
//
// Every rule about a single node is a row of the table checks. Admission, backing
// out, the last look before a reboot, and kubectl rota plan all read that table.
package admission

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/ledger"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/internal/rollout/workload"
)

// Stage is a set of points on a node's way to its reboot, at which a check is made.
type Stage uint8

// The stages, in the order in which a node meets them.
const (
	// Admit is while the node waits for a slot. A failing check keeps it waiting.
	Admit Stage = 1 << iota
	// Start is when it has a slot, and its turn is about to be written to the Node.
	Start
	// Prepare and Drain are all through the phases Preparing and Draining.
	Prepare
	Drain
	// Commit is when it is drained. A failing check makes it wait, until drain.timeout.
	Commit
	// Grant is from the grant until the agent accepts it.
	Grant

	// Continue is every stage at which a failing check backs the turn out.
	Continue = Start | Prepare | Drain | Grant
)

// Subject is the node that a check is about.
type Subject struct {
	*cluster.Node
	// Record is the running turn, and Slot is its slot. Both are nil at Admit, and
	// Slot is also nil if the Lease has none for the turn.
	Record *protocol.Turn
	Slot   *protocol.Slot
	// Pods are the node's pods at Commit, where they may come from a live list.
	Pods []*cluster.Pod
}

// A check gives the condition that stands in a node's way, or nil. It changes nothing.
type check struct {
	stages Stage
	find   func(*Checker, Subject) *protocol.Condition
}

// checks is in the order in which a person would want to hear of them, since
// status leads with the first that fails.
var checks = []check{
	{Continue, (*Checker).slotIsLost},
	{Continue, (*Checker).paused},
	{Admit | Continue, (*Checker).excludedFromTurns},
	{Admit, (*Checker).clusterIsBlocked},
	{Continue, (*Checker).noLongerWanted},
	{Drain | Grant, (*Checker).uncordoned},
	{Commit, (*Checker).volumeIsAttached},
	{Admit | Start | Commit, (*Checker).hostIsUnfit},
	{Admit, (*Checker).notReady},
	{Admit | Continue, (*Checker).cordonedByOthers},
	{Start | Prepare | Drain, (*Checker).becameCanary},
	{Admit | Continue, (*Checker).minVersionIsNotStaged},
	{Admit | Continue, (*Checker).versionIsRefused},
	{Admit | Continue, (*Checker).updateIsSuspect},
	{Admit | Continue, (*Checker).awaitsCanaryGroup},
	{Admit | Continue, (*Checker).isSoaking},
	{Grant, (*Checker).stagedVersionChanged},
	// A node that is being drained waits for this to pass, which costs less than a second drain.
	{Admit | Start | Prepare | Commit | Grant, (*Checker).rebootIsUnsafe},
	{Admit, (*Checker).inRebootLoop},
	{Admit | Continue, (*Checker).podIsProtected},
	{Admit, (*Checker).podHasNoRoom},
	// A drain asks this of each pod as its time comes.
	{Admit | Start | Prepare, (*Checker).workloadIsAtRisk},
	{Admit | Continue, (*Checker).inhibited},
	{Admit, (*Checker).backingOff},
	{Admit, (*Checker).awaitsApproval},
	{Admit | Continue, (*Checker).outsideWindow},
	// This never applies after the reboot, or the turn's own drain could keep it from ending.
	{Admit | Commit, (*Checker).clusterIsUnhealthy},
	{Admit, (*Checker).recentlyBooted},
	// This comes last, since drain.maxWait does not start while anything else is in the way for long.
	{Admit | Continue, (*Checker).awaitsPods},
}

// Checker makes the checks of one decision.
type Checker struct {
	view.View
	ledger *ledger.Ledger
	// blockers keep every node from being admitted.
	blockers []protocol.Condition

	// These caches spare each of thousands of nodes the same work.
	health    *healthCache
	workloads *workload.Survey
	windows   map[*policy.Group]*protocol.Condition
	limits    map[*policy.Group]int
}

// NewChecker returns a checker that knows of no condition that blocks the whole cluster.
func NewChecker(v workload.View, l *ledger.Ledger) *Checker {
	return &Checker{
		View: v.View, ledger: l, workloads: workload.NewSurvey(v), health: &healthCache{},
		windows: map[*policy.Group]*protocol.Condition{}, limits: map[*policy.Group]int{},
	}
}

// WithBlockers returns a checker under which these conditions keep every node from being admitted.
func (c *Checker) WithBlockers(blockers []protocol.Condition) *Checker {
	blocked := *c
	blocked.blockers = blockers
	return &blocked
}

// First gives the first condition that stands in a node's way at a stage, or nil.
func (c *Checker) First(stage Stage, subject Subject) *protocol.Condition {
	for _, check := range checks {
		if check.stages&stage == 0 {
			continue
		}
		if condition := check.find(c, subject); condition != nil {
			return condition
		}
	}
	return nil
}

// conditions lists all that keeps a node from being admitted, apart from the other nodes in the queue.
func (c *Checker) conditions(node *cluster.Node) (found []protocol.Condition) {
	for _, check := range checks {
		if check.stages&Admit == 0 {
			continue
		}
		if condition := check.find(c, Subject{Node: node}); condition != nil {
			found = append(found, *condition)
		}
	}
	if len(c.blockers) > 1 { // the table has given the first
		found = append(found, c.blockers[1:]...)
	}
	return found
}

func (c *Checker) clusterIsBlocked(Subject) *protocol.Condition {
	if len(c.blockers) == 0 {
		return nil
	}
	return &c.blockers[0]
}

// fails gives a check its result.
func fails(reason protocol.Reason, format string, args ...any) *protocol.Condition {
	return new(protocol.NewCondition(reason, format, args...))
}
