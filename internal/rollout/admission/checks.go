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

	// ForReboot is no stage. It marks a check that does not apply to a turn for a repair, since Rota does not reboot that node.
	ForReboot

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

// forMaintenance reports whether the turn is, or would be, for a repair.
func (s Subject) forMaintenance() bool {
	if s.Record != nil {
		return s.Record.Maintenance != nil
	}
	return s.WantsMaintenance()
}

// A check gives the condition that stands in a node's way, or nil. It changes nothing.
type check struct {
	stages Stage
	find   func(*Checker, Subject) *protocol.Condition
}

func (c check) applies(stage Stage, maintenance bool) bool {
	return c.stages&stage != 0 && (!maintenance || c.stages&ForReboot == 0)
}

// checks is in the order in which a person would want to hear of them, since
// status leads with the first that fails.
var checks = []check{
	{Continue, (*Checker).slotIsLost},
	{Continue, (*Checker).paused},
	{Admit | Continue, (*Checker).excludedFromTurns},
	{Admit | Continue | ForReboot, (*Checker).held},
	{Admit, (*Checker).clusterIsBlocked},
	{Continue, (*Checker).noLongerWanted},
	{Drain | Grant, (*Checker).uncordoned},
	{Commit, (*Checker).volumeIsAttached},
	{Admit | Start | Commit | ForReboot, (*Checker).hostIsUnfit},
	{Admit | ForReboot, (*Checker).notReady},
	{Admit | Continue | ForReboot, (*Checker).cordonedByOthers},
	{Start | Prepare | Drain | ForReboot, (*Checker).becameCanary},
	{Admit | Continue | ForReboot, (*Checker).minVersionIsNotStaged},
	{Admit | Continue | ForReboot, (*Checker).versionIsRefused},
	{Admit | Continue | ForReboot, (*Checker).updateIsSuspect},
	{Admit | Continue | ForReboot, (*Checker).awaitsCanaryGroup},
	{Admit | Continue | ForReboot, (*Checker).isSoaking},
	{Grant, (*Checker).stagedVersionChanged},
	// A node that is being drained waits for this to pass, which costs less than a second drain.
	{Admit | Start | Prepare | Commit | Grant | ForReboot, (*Checker).rebootIsUnsafe},
	{Admit | ForReboot, (*Checker).inRebootLoop},
	{Admit | Continue, (*Checker).podIsProtected},
	{Admit, (*Checker).podHasNoRoom},
	// A drain asks this of each pod as its time comes.
	{Admit | Start | Prepare, (*Checker).workloadIsAtRisk},
	{Admit | Continue | ForReboot, (*Checker).inhibited},
	{Admit, (*Checker).backingOff},
	{Admit | ForReboot, (*Checker).awaitsApproval},
	{Admit | Continue, (*Checker).outsideWindow},
	// This never applies after the reboot, or the turn's own drain could keep it from ending.
	{Admit | Commit, (*Checker).clusterIsUnhealthy},
	{Admit | ForReboot, (*Checker).recentlyBooted},
	// This comes last, since drain.maxWait does not start while anything else is in the way for long.
	{Admit | Continue, (*Checker).awaitsPods},
}

// Checker makes the checks of one decision.
type Checker struct {
	view.View
	ledger *ledger.Ledger
	// blockers keep every node from being admitted.
	blockers []protocol.Condition
	// late holds the deadlines of the nodes that would miss them if they kept to the windows.
	late Deadlines

	// These caches spare each of thousands of nodes the same work.
	health     *healthCache
	workloads  *workload.Survey
	windows    map[scheduleKey]*protocol.Condition
	limits     map[*policy.Group]int
	downgrades map[[2]protocol.Release]bool
}

// NewChecker returns a checker that knows of no condition that blocks the whole cluster.
func NewChecker(v workload.View, l *ledger.Ledger, late Deadlines) *Checker {
	return &Checker{
		View: v.View, ledger: l, late: late, workloads: workload.NewSurvey(v), health: &healthCache{},
		windows: map[scheduleKey]*protocol.Condition{}, limits: map[*policy.Group]int{}, downgrades: map[[2]protocol.Release]bool{},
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
	maintenance := subject.forMaintenance()
	for _, check := range checks {
		if !check.applies(stage, maintenance) {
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
	maintenance := node.WantsMaintenance()
	for _, check := range checks {
		if !check.applies(Admit, maintenance) {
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
