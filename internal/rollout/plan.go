package rollout

import (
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
	NotBefore  time.Time            `json:"notBefore,omitzero"`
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

// Plan lists the nodes that want a turn: those in one, then those that would go
// in their order, then the rest. The gates on Prometheus and on objects are not checked.
func Plan(snapshot view.Snapshot, now time.Time) (plan []PlannedTurn) {
	if snapshot.Lease == nil || snapshot.Lease.Uninitialized { // as it is before Rota first runs
		state := *snapshot.State
		state.Lease, snapshot.State = new(cluster.Lease).Edit(), &state
	}
	d := advanceTurns(view.New(snapshot, now), nil)
	for _, name := range d.turns.Holders {
		if node := d.Node(name); node != nil && node.Turn != nil && !node.Turn.Phase.Ended() {
			running := admission.Candidate{Node: node, Conditions: []protocol.Condition{d.turns.Conditions[name]}}
			planned := d.planTurn(admission.Expected{Candidate: running, Goes: true, Alone: d.ledger.SlotFor(node, "").Alone})
			planned.Phase = node.Turn.Phase
			plan = append(plan, planned)
		}
	}
	for _, expected := range d.checker.Forecast(d.checker.Queue(d.turns.InTurn)) {
		plan = append(plan, d.planTurn(expected))
	}
	return plan
}

func (d decision) planTurn(expected admission.Expected) PlannedTurn {
	node, workloads := expected.Node, workload.View{View: d.View}
	slot := d.ledger.SlotFor(node, "")
	planned := PlannedTurn{
		Node: node.Name, Role: slot.Role, Zone: slot.Zone, Group: slot.Group, To: node.Target().Version, Phase: protocol.Idle,
		Goes: expected.Goes, Alone: expected.Alone, NotBefore: expected.NotBefore, Conditions: expected.Conditions,
	}
	if node.Report != nil {
		planned.From = node.Report.Version
	}
	if expected.Goes {
		for _, gap := range workloads.Gaps(node) {
			planned.Warnings = append(planned.Warnings, gap.String())
		}
		if warning := d.checker.RoomWarning(node); warning != "" {
			planned.Warnings = append(planned.Warnings, warning)
		}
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
