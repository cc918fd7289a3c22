package rollout

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// admit gives the first node that could go a slot, and each of the others its reason.
func (d *decider) admit() {
	var candidates []*cluster.Node
	for _, node := range d.AllNodes() {
		if _, labelled := node.Mode(); !labelled {
			continue
		}
		if _, inTurn := d.standing[node.Name]; inTurn {
			continue
		}
		if obstacle := d.obstacleToAdmission(node); obstacle != nil {
			d.standing[node.Name] = *obstacle
		} else {
			candidates = append(candidates, node)
		}
	}
	if len(candidates) == 0 {
		return
	}
	if len(d.holders) == 0 {
		first := d.first(candidates)
		after, slot := d.Lease.Edit(), d.slotFor(first, d.NextTurn)
		after.Slots = append(after.Slots, slot)
		d.writeLease(WriteLease{Step: Admit, After: after, Slot: slot})
		d.holders = append(d.holders, first.Name)
	}
	waiting := queued(d.holders)
	for _, node := range candidates {
		d.standing[node.Name] = waiting
	}
}

// obstacleToAdmission puts first what a person would want to hear first.
func (d *decider) obstacleToAdmission(node *cluster.Node) *protocol.Obstacle {
	if obstacle := personObstacle(node); obstacle != nil {
		return obstacle
	}
	if !wantsTurn(node) {
		if len(d.Missing.Coordinator) > 0 { // shown before any node needs a turn
			return d.pause()
		}
		return cmp.Or(d.hostObstacle(node), new(upToDate()))
	}
	if len(d.stops) > 0 {
		return &d.stops[0]
	}
	if obstacle := d.hostObstacle(node); obstacle != nil {
		return obstacle
	}
	requested, last := node.Wish(protocol.KeyRequest).Set, node.Turn
	switch upEnough := node.Report.BootTime.Add(d.Policy.MinUptime); {
	case !node.Ready && !requested:
		return new(notReady(node.Name))
	case node.Cordoned && !requested:
		return new(cordoned(node.Name))
	case d.Policy.MinUptime > 0 && !d.reached(upEnough):
		return new(recentlyBooted(upEnough))
	case last != nil && !d.reached(last.NotBefore):
		return new(backOff(last))
	}
	return d.protectedPod(node, nil)
}

func wantsTurn(node *cluster.Node) bool {
	return node.Wish(protocol.KeyRequest).Set || node.Report != nil && node.Report.Need != ""
}

// personObstacle is a person's wish that this node be left alone.
func personObstacle(node *cluster.Node) *protocol.Obstacle {
	mode, labelled := node.Mode()
	switch hold := node.Wish(protocol.KeyHold); {
	case !labelled:
		return new(notManaged())
	case !mode.TakesTurns():
		return new(invalidLabel(node.Name, mode))
	case hold.Set:
		return new(held(node.Name, hold.Text))
	}
	return nil
}

func (d *decider) agentUnauthorized() *protocol.Obstacle {
	if len(d.Missing.Agent) == 0 {
		return nil
	}
	return new(missingPermission("agent", d.Missing.Agent))
}

// hostObstacle is nil only if there is a report, of this boot, with no fault.
func (d *decider) hostObstacle(node *cluster.Node) *protocol.Obstacle {
	switch report := node.Report; {
	case node.ReportErr != nil:
		return new(unreadableReport(node.Name, node.ReportErr))
	case report == nil:
		return cmp.Or(d.agentUnauthorized(), new(noReport(node.Name)))
	case report.BootID != node.BootID:
		return cmp.Or(d.agentUnauthorized(), new(staleReport(node.Name)))
	case report.Fault != nil:
		return new(hostError(node.Name, *report.Fault))
	}
	return nil
}

// first picks among the candidates, which come sorted by name.
func (d *decider) first(candidates []*cluster.Node) *cluster.Node {
	type ranked struct {
		node *cluster.Node
		rank []int
	}
	var leader string
	if self := d.Pods.Get(d.Self); self != nil {
		leader = self.Node
	}
	ranking := make([]ranked, len(candidates))
	for i, node := range candidates {
		var failures int
		if node.Turn != nil {
			failures = node.Turn.Failures
		}
		// A closed budget orders but does not veto: some operators open it on seeing the cordon.
		blocked := slices.ContainsFunc(d.PodsOn(node.Name), func(p *cluster.Pod) bool { return !d.stays(p) && d.blocked(p) })
		ranking[i] = ranked{node, []int{failures, later(blocked), later(node.Name == leader)}}
	}
	return slices.MinFunc(ranking, func(a, b ranked) int { return slices.Compare(a.rank, b.rank) }).node
}

func later(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
