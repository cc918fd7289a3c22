package rollout

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// obstacles lists all that keeps a node which wants a turn from being admitted,
// bar the queue. What a person would want to hear first comes first.
func (d *decider) obstacles(node *cluster.Node) []protocol.Condition {
	var found []protocol.Condition
	add := func(obstacles ...*protocol.Condition) {
		for _, obstacle := range obstacles {
			if obstacle != nil {
				found = append(found, *obstacle)
			}
		}
	}
	add(personObstacle(node))
	found = append(found, d.stops...)
	add(
		d.hostObstacle(node),
		ownStateObstacle(node),
		minVersionObstacle(node),
		d.versionObstacle(node),
		unsafeToReboot(node),
		d.loopObstacle(node),
		d.podObstacle(node, nil),
		inhibitorObstacle(node),
		d.backOffObstacle(node),
		d.checkpointObstacle(node),
		d.windowObstacle(node),
		d.healthObstacle(node, d.now.Add(startingGrace)), // whatever the skew of the clocks
		d.uptimeObstacle(node),
	)
	return found
}

// personObstacle is someone's wish that this node be left alone.
func personObstacle(node *cluster.Node) *protocol.Condition {
	mode, labelled := node.Mode()
	switch hold := node.UserAnnotation(protocol.KeyHold); {
	case !labelled:
		return new(notManaged())
	case mode == protocol.ModeRestore:
		return new(restoring(node.Name, node.Report))
	case !mode.TakesTurns():
		return new(invalidLabel(node.Name, mode))
	case hold.Set:
		return new(held(node.Name, hold.Text))
	case node.Terminating:
		return new(markedForRemoval())
	}
	return nil
}

func ownStateObstacle(node *cluster.Node) *protocol.Condition {
	switch {
	case requested(node):
		return nil
	case !node.Ready:
		return new(notReady(node.Name))
	case node.Cordoned:
		return new(cordoned(node.Name))
	}
	return nil
}

func (d *decider) agentUnauthorized() *protocol.Condition {
	// With no DaemonSet and no role at all, the agents are host units.
	if len(d.Missing.Agent) == 0 || d.Missing.NoAgentRole && d.agentDaemonSet() == nil {
		return nil
	}
	return new(missingPermission("agent", d.Missing.Agent))
}

// hostObstacle is nil only if there is a report, of this boot, with no fault.
func (d *decider) hostObstacle(node *cluster.Node) *protocol.Condition {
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

func inhibitorObstacle(node *cluster.Node) *protocol.Condition {
	if node.Report == nil || node.Report.Inhibitor == nil {
		return nil
	}
	return new(inhibited(*node.Report.Inhibitor))
}

func (d *decider) uptimeObstacle(node *cluster.Node) *protocol.Condition {
	if node.Report == nil || d.Policy.MinUptime == 0 {
		return nil
	}
	if upEnough := node.Report.BootTime.Add(d.Policy.MinUptime); !d.reached(upEnough) {
		return new(recentlyBooted(upEnough))
	}
	return nil
}

func (d *decider) backOffObstacle(node *cluster.Node) *protocol.Condition {
	if last := node.Turn; last != nil && !urgent(node) && !d.reached(last.NotBefore) {
		return new(backOff(last))
	}
	return nil
}

// podObstacle names a pod that the policy will not have disturbed.
func (d *decider) podObstacle(node *cluster.Node, record *protocol.Turn) *protocol.Condition {
	rules, err := d.rules(node)
	if err != nil {
		return new(invalidAnnotation(node.Name, protocol.KeySkipPods, err))
	}
	pods := d.PodsOn(node.Name)
	for _, selector := range d.Policy.Gates.BlockingPods {
		if at := slices.IndexFunc(pods, func(p *cluster.Pod) bool { return p.Active && p.Matches(selector) }); at >= 0 {
			return new(blockingPod(pods[at].Pod, selector.String()))
		}
	}
	for _, pod := range pods {
		if why, protected := rules.Protects(pod.Pod); protected && !d.stays(rules, pod) && !cameBack(pod, record) {
			if why == drain.Bare {
				return new(barePod(pod.Pod))
			}
			return new(localData(pod.Pod))
		}
	}
	return nil
}

// groupOf gives the node's place in the policy's groups. Those in none come last.
func groupOf(p *policy.Policy, node *cluster.Node) (index int, group *policy.Group) {
	for i := range p.Groups {
		if node.Matches(p.Groups[i].Selector) {
			return i, &p.Groups[i]
		}
	}
	return len(p.Groups), nil
}

func (d *decider) group(node *cluster.Node) (int, *policy.Group) { return groupOf(&d.Policy, node) }

// windowObstacle also asks to be woken when the window opens, or closes.
func (d *decider) windowObstacle(node *cluster.Node) *protocol.Condition {
	if urgent(node) {
		return nil
	}
	_, group := d.group(node)
	obstacle, known := d.windows[group]
	if !known {
		switch span, ok := d.Policy.Schedule(group).Next(d.now); {
		case !ok:
			obstacle = new(noWindow())
		case !d.reached(span.Start):
			obstacle = new(outsideWindow(span.Start.In(d.Policy.TimeZone)))
		case !span.End.IsZero():
			d.reached(span.End)
		}
		d.windows[group] = obstacle
	}
	return obstacle
}
