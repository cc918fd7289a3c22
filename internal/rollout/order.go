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

func (d *decider) rank(node *cluster.Node) rank {
	stage, _ := d.group(node)
	if node.Role() == protocol.ControlPlane {
		stage = -1
		if d.Policy.Order == policy.WorkersFirst {
			stage = len(d.Policy.Groups) + 1
		}
	}
	var failures int
	if node.Turn != nil {
		failures = node.Turn.Failures
	}
	roll := d.books.Roll
	return rank{later(!urgent(node)), later(d.joinedLate(node)), stage, failures, later(!roll.Started.IsZero() && node.Zone() != roll.Zone)}
}

// first picks among the candidates, which come sorted by name.
func (d *decider) first(candidates []*cluster.Node) *cluster.Node {
	var best rank
	var equals []*cluster.Node
	for _, node := range candidates {
		switch r := d.rank(node); {
		case equals == nil || slices.Compare(r[:], best[:]) < 0:
			best, equals = r, []*cluster.Node{node}
		case r == best:
			equals = append(equals, node)
		}
	}
	slices.SortStableFunc(equals, func(a, b *cluster.Node) int { return cmp.Compare(a.Zone(), b.Zone()) })

	var leader string
	if self := d.Pods.Get(d.Self); self != nil {
		leader = self.Node
	}
	// A closed budget orders but does not veto: some operators open it on seeing the cordon.
	for _, suits := range []func(*cluster.Node) bool{
		func(n *cluster.Node) bool { return n.Name != leader && !d.hasBlockedPod(n) },
		func(n *cluster.Node) bool { return n.Name == leader && !d.hasBlockedPod(n) },
		func(n *cluster.Node) bool { return n.Name != leader },
	} {
		if at := slices.IndexFunc(equals, suits); at >= 0 {
			return equals[at]
		}
	}
	return equals[0]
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
			w.stoppedBy(protocol.Held, protocol.InvalidLabel, protocol.BackOff, protocol.MarkedForRemoval) {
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
				waiters[i].obstacles = append(w.obstacles, behindGroup(d.Policy.Groups[ahead.index].Name, ahead.node.Name))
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
