package rollout

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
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
	// Goes is false for a node that only someone's work on it can get a turn.
	Goes  bool `json:"goes"`
	Alone bool `json:"alone,omitempty"`
	// NotBefore is when its waits are over and its window is open.
	NotBefore time.Time            `json:"notBefore,omitzero"`
	Blockers  []protocol.Condition `json:"obstacles,omitempty"`
	Pods      []PlannedPod         `json:"pods,omitempty"`
}

// PlannedPod is a pod that a turn would evict.
type PlannedPod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Budget names a PodDisruptionBudget that allows no eviction of it now.
	Budget string `json:"budget,omitempty"`
}

// Plan lists the nodes that want a turn: those in one, then those that would go
// in their order, then the rest. Prometheus is not asked.
func Plan(snapshot Snapshot, now time.Time) []PlannedTurn {
	if snapshot.Lease == nil || snapshot.Lease.Uninitialized { // as it is before Rota first runs
		state := *snapshot.State
		state.Lease, snapshot.State = new(cluster.Lease).Edit(), &state
	}
	d := newDecider(snapshot, now)
	d.openBooks()
	d.moveTurns()

	var plan, stuck []PlannedTurn
	for _, name := range d.holders {
		if node := d.Node(name); node != nil && node.Turn != nil && !node.Turn.Phase.Ended() {
			turn := d.planTurn(waiter{node: node})
			turn.Phase, turn.Goes, turn.Blockers = node.Turn.Phase, true, []protocol.Condition{d.standing[name]}
			plan = append(plan, turn)
		}
	}
	turns := map[*cluster.Node]PlannedTurn{}
	var going []*cluster.Node
	for _, w := range d.waiters() {
		if turn := d.planTurn(w); turn.Goes {
			turns[w.node], going = turn, append(going, w.node)
		} else {
			stuck = append(stuck, turn)
		}
	}
	return slices.Concat(plan, d.planOrder(going, turns), stuck)
}

// planOrder admits the nodes in thought, a batch of equals at a time.
func (d *decider) planOrder(going []*cluster.Node, turns map[*cluster.Node]PlannedTurn) (plan []PlannedTurn) {
	tried := map[protocol.Release]bool{}
	for _, slot := range d.books.Slots {
		if holder := d.Node(slot.Node); holder != nil && holder.Turn != nil {
			tried[holder.Turn.Goal()] = true
		}
	}
	for clock := d.now; len(going) > 0; {
		// A later group waits for an earlier one's window too; otherwise order holds among those that could go.
		var earliestGroup int
		due := slices.DeleteFunc(slices.Clone(going), func(n *cluster.Node) bool { return n.Role() != protocol.Worker })
		if len(due) > 0 {
			earliestGroup = d.stage(slices.MinFunc(due, func(a, b *cluster.Node) int { return d.stage(a) - d.stage(b) }))
		}
		due = slices.DeleteFunc(slices.Clone(going), func(n *cluster.Node) bool {
			return n.Role() == protocol.Worker && !urgent(n) && d.stage(n) > earliestGroup
		})
		soonest := slices.MinFunc(due, func(a, b *cluster.Node) int { return turns[a].NotBefore.Compare(turns[b].NotBefore) })
		if turns[soonest].NotBefore.After(clock) {
			clock = turns[soonest].NotBefore
		}
		due = slices.DeleteFunc(due, func(n *cluster.Node) bool { return turns[n].NotBefore.After(clock) })

		zone := d.first(due).Zone()
		batch := slices.DeleteFunc(d.equals(due), func(n *cluster.Node) bool { return n.Zone() != zone })
		for reluctance := range mostReluctant + 1 {
			for _, node := range batch {
				if turn, waiting := turns[node]; waiting && d.reluctance(node) == reluctance {
					turn.Alone = turn.Alone && (!tried[targetOf(node)] || d.alwaysAlone(node))
					if clock.After(d.now) {
						turn.NotBefore = d.nextOpen(node, clock)
					}
					plan, tried[targetOf(node)] = append(plan, turn), true
					delete(turns, node)
				}
			}
		}
		going = slices.DeleteFunc(going, func(n *cluster.Node) bool { _, waiting := turns[n]; return !waiting })
		if d.books.Roll.Zone = zone; d.books.Roll.Started.IsZero() {
			d.books.Roll.Started = d.now
		}
	}
	return plan
}

func (d *decider) planTurn(w waiter) PlannedTurn {
	node, slot := w.node, d.slotFor(w.node, "")
	turn := PlannedTurn{
		Node: node.Name, Role: slot.Role, Zone: slot.Zone, Group: slot.Group, To: targetOf(node).Version,
		Phase: protocol.Idle, Goes: w.couldGetTurn(), Alone: slot.Alone, Blockers: w.obstacles,
	}
	if node.Report != nil {
		turn.From = node.Report.Version
	}
	for _, obstacle := range w.obstacles {
		if obstacle.Until.After(turn.NotBefore) {
			turn.NotBefore = d.nextOpen(node, obstacle.Until)
		}
	}
	rules, _ := d.rules(node)
	for _, pod := range d.PodsOn(node.Name) {
		if d.stays(rules, pod) || !pod.Active {
			continue
		}
		planned := PlannedPod{Namespace: pod.Namespace, Name: pod.Name}
		if d.blocked(pod) {
			planned.Budget = d.BudgetOf(pod).Name
		}
		turn.Pods = append(turn.Pods, planned)
	}
	return turn
}

// nextOpen is the first moment from t at which the node's window is open.
func (d *decider) nextOpen(node *cluster.Node, t time.Time) time.Time {
	_, group := d.group(node)
	if span, ok := d.Policy.Schedule(group).Next(t); ok && span.Start.After(t) && !urgent(node) {
		return span.Start
	}
	return t
}
