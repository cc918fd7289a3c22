package rollout

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// rank orders the nodes that could go now. Lower goes sooner.
type rank [5]int

// Stage is the node's place among the control plane and the groups. Lower goes sooner.
func Stage(p *policy.Policy, node *cluster.Node) int {
	switch {
	case node.Role() == protocol.Worker:
		index, _ := groupOf(p, node)
		return index
	case p.Order == policy.WorkersFirst:
		return len(p.Groups) + 1
	}
	return -1
}

func (d *decider) stage(node *cluster.Node) int { return Stage(&d.Policy, node) }

func (d *decider) rank(node *cluster.Node) rank {
	var failures int
	if node.Turn != nil {
		failures = node.Turn.Failures
	}
	roll := &d.books.Roll
	return rank{later(!urgent(node)), later(d.joinedLate(node)), d.stage(node), failures, later(!roll.Started.IsZero() && node.Zone() != roll.Zone)}
}

// equals keeps the candidates of the best rank, by zone and then as they came.
func (d *decider) equals(candidates []*cluster.Node) (equals []*cluster.Node) {
	var best rank
	for _, node := range candidates {
		switch r := d.rank(node); {
		case equals == nil || slices.Compare(r[:], best[:]) < 0:
			best, equals = r, []*cluster.Node{node}
		case r == best:
			equals = append(equals, node)
		}
	}
	slices.SortStableFunc(equals, func(a, b *cluster.Node) int { return cmp.Compare(a.Zone(), b.Zone()) })
	return equals
}

const mostReluctant = 3

// reluctance orders equals. A closed budget does not veto, since some operators
// open it only on seeing the cordon; and the leader's node costs an election.
func (d *decider) reluctance(node *cluster.Node) int {
	self := d.Pods.Get(d.Self)
	return 2*later(d.hasBlockedPod(node)) + later(self != nil && self.Node == node.Name)
}

// first picks among the candidates, which come sorted by name.
func (d *decider) first(candidates []*cluster.Node) (first *cluster.Node) {
	least := mostReluctant + 1
	for _, node := range d.equals(candidates) {
		if reluctance := d.reluctance(node); reluctance == 0 {
			return node
		} else if reluctance < least {
			first, least = node, reluctance
		}
	}
	return first
}

func (d *decider) hasBlockedPod(node *cluster.Node) bool {
	rules, _ := d.rules(node)
	return slices.ContainsFunc(d.PodsOn(node.Name), func(p *cluster.Pod) bool { return !d.stays(rules, p) && d.blocked(p) })
}

// waitForEarlierGroups adds that obstacle to the workers of later groups.
func (d *decider) waitForEarlierGroups(waiters []waiter) {
	if len(d.Policy.Groups) == 0 {
		return
	}
	type laggard struct {
		index int
		node  *cluster.Node
	}
	// earliest is by OS, where "" holds up all: a blocked version holds up only its own.
	earliest := map[string]laggard{}
	for _, w := range waiters {
		if w.node.Role() != protocol.Worker || d.joinedLate(w.node) ||
			w.stoppedBy(protocol.Held, protocol.Frozen, protocol.InvalidLabel, protocol.BackOff, protocol.MarkedForRemoval) {
			continue
		}
		var os string
		if w.stoppedBy(protocol.VersionBlocked) {
			os = w.node.Report.OS
		}
		index, _ := d.group(w.node)
		if known, ok := earliest[os]; !ok || index < known.index {
			earliest[os] = laggard{index, w.node}
		}
	}
	for i, w := range waiters {
		index, _ := d.group(w.node)
		for _, os := range []string{"", targetOf(w.node).OS} {
			if ahead, ok := earliest[os]; ok && ahead.index < index && w.node.Role() == protocol.Worker && !urgent(w.node) {
				waiters[i].obstacles = append(waiters[i].obstacles, behindGroup(d.Policy.Groups[ahead.index].Name, ahead.node.Name))
				break
			}
		}
	}
}

func later(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
