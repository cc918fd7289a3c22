package rollout

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/admission"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/internal/rollout/workload"
)

// PlannedTurn is what one node's turn would be, were nothing else to change.
type PlannedTurn struct {
	Node  string           `json:"node"`
	Role  protocol.Role    `json:"role"`
	Zone  string           `json:"zone,omitempty"`
	Group string           `json:"group,omitempty"`
	From  protocol.Version `json:"from,omitempty"`
	To    protocol.Version `json:"to,omitempty"`
	// Phase is Idle unless the turn is under way.
	Phase protocol.Phase `json:"phase"`
	// Goes is false for a node that gets no turn until someone acts.
	Goes  bool `json:"goes"`
	Alone bool `json:"alone,omitempty"`
	// NotBefore is when its waits are over and its window is open.
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Start and End are zero if something of unknown length comes first. Window is the one that it starts in, if that closes.
	Start  time.Time      `json:"start,omitzero"`
	End    time.Time      `json:"end,omitzero"`
	Window *PlannedWindow `json:"window,omitempty"`
	// Deadline is when patchWithin ends. It is set only if the node would be Late, were it to keep to the windows.
	Deadline   time.Time            `json:"deadline,omitzero"`
	Late       bool                 `json:"late,omitempty"`
	Conditions []protocol.Condition `json:"obstacles,omitempty"`
	Pods       []PlannedPod         `json:"pods,omitempty"`
	// Warnings name each workload that the turn would leave with no ready pod, and a pod that has no room elsewhere.
	Warnings []string `json:"warnings,omitempty"`
}

// PlannedPod is a pod that a turn would evict.
type PlannedPod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Budget names a PodDisruptionBudget that allows no eviction of it now.
	Budget string `json:"budget,omitempty"`
	// Surge means that its replacement would start first.
	Surge bool `json:"surge,omitempty"`
}

// PlannedWindow is a time in which turns may start.
type PlannedWindow struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// Planned is a forecast of the turns that are wanted now.
type Planned struct {
	protocol.Forecast
	Assumptions []string
	// Turns are those that are under way, then those that would follow in their order, and then the rest.
	Turns []PlannedTurn
}

// Plan makes that forecast. The gates on Prometheus and on objects are not checked.
func Plan(snapshot view.Snapshot, now time.Time) Planned {
	if snapshot.Lease == nil || snapshot.Lease.Uninitialized { // as it is before Rota first runs
		state := *snapshot.State
		state.Lease, snapshot.State = new(cluster.Lease).Edit(), &state
	}
	d := advanceTurns(view.New(snapshot, now), nil, nil)
	forecast := d.checker.Forecast(d.checker.Queue(d.turns.InTurn), d.turns.Running)
	plan := Planned{Forecast: forecast.Forecast, Assumptions: forecast.Assumptions}
	plan.Finish = plan.Finish.UTC().Round(time.Second)
	for _, name := range d.turns.Holders {
		if node := d.Node(name); node != nil && node.Turn != nil && !node.Turn.Phase.Ended() {
			running := admission.Expected{Goes: true}
			if at := slices.IndexFunc(forecast.Running, func(e admission.Expected) bool { return e.Node == node }); at >= 0 {
				running = forecast.Running[at]
			}
			running.Candidate = admission.Candidate{Node: node, Conditions: []protocol.Condition{d.turns.Conditions[name]}}
			planned := d.planTurn(running, forecast.Late)
			planned.Phase = node.Turn.Phase
			plan.Turns = append(plan.Turns, planned)
		}
	}
	for _, expected := range forecast.Waiting {
		plan.Turns = append(plan.Turns, d.planTurn(expected, forecast.Late))
	}
	return plan
}

// WhatIf is the version that SupposeUpdate gives a host.
const WhatIf protocol.Version = "what-if"

// SupposeUpdate changes a snapshot as if the chosen nodes had just staged a new version. It leaves a node that needs a reboot already as it is.
func SupposeUpdate(snapshot *view.Snapshot, chosen func(node string) bool, now time.Time) {
	for _, node := range slices.Clone(snapshot.AllNodes()) {
		if node.Report == nil || node.Need() != "" || !chosen(node.Name) {
			continue
		}
		supposed, report := *node, *node.Report
		report.Need, report.NeedSince, report.Staged = protocol.NeedUpdate, now, WhatIf
		supposed.Report = &report
		snapshot.Nodes.Put(&supposed)
	}
	if allowed := &snapshot.Policy.AllowedVersions; len(*allowed) > 0 { // the real version would be added to the list
		for _, entry := range *allowed {
			*allowed = append(slices.Clip(*allowed), entry.With(WhatIf))
		}
	}
}

func (d decision) planTurn(expected admission.Expected, late admission.Deadlines) PlannedTurn {
	node, workloads := expected.Node, workload.View{View: d.View}
	slot := d.ledger.SlotFor(node, "")
	planned := PlannedTurn{
		Node: node.Name, Role: slot.Role, Zone: slot.Zone, Group: slot.Group, To: node.Target().Version, Phase: protocol.Idle,
		Goes: expected.Goes, Alone: expected.Alone, NotBefore: expected.NotBefore, Conditions: expected.Conditions,
	}
	if planned.Deadline, planned.Late = late[node.Name]; expected.Timed {
		planned.Start, planned.End = expected.Start.UTC().Round(time.Second), expected.End.UTC().Round(time.Second)
	}
	if window := expected.Window; expected.Timed && !window.Start.IsZero() && !window.End.IsZero() {
		planned.Window = &PlannedWindow{window.Start.UTC(), window.End.UTC()}
	}
	if node.Report != nil {
		planned.From = node.Report.Version
	}
	if expected.Goes {
		for _, gap := range workloads.Gaps(node) {
			planned.Warnings = append(planned.Warnings, gap.String())
		}
		planned.Warnings = append(planned.Warnings, d.checker.PodWarnings(node)...)
	}
	rules := d.DrainRules(node)
	for _, pod := range d.PodsOn(node.Name) {
		if d.Stays(rules, pod) || !pod.Active {
			continue
		}
		evicted := PlannedPod{Namespace: pod.Namespace, Name: pod.Name, Surge: workloads.Surges(pod)}
		if d.BudgetBlocks(pod) {
			evicted.Budget = d.BudgetOf(pod).Name
		}
		planned.Pods = append(planned.Pods, evicted)
	}
	return planned
}
