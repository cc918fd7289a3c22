package admission

// The checks in this file are about the Node, its pods, and what people have set on it.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/internal/rollout/workload"
	"github.com/rota/rota/pkg/drain"
)

// ExcludedFromTurns gives the label, hold or scale-down by which someone keeps Rota from a node, or nil.
func (c *Checker) ExcludedFromTurns(node *cluster.Node) *protocol.Condition {
	return cmp.Or(c.excludedFromTurns(Subject{Node: node}), c.held(Subject{Node: node}))
}

func (c *Checker) held(s Subject) *protocol.Condition {
	holds := s.Holds()
	if mode, _ := s.Mode(); len(holds) == 0 || !mode.TakesTurns() {
		return nil
	}
	return new(protocol.NewCondition(protocol.Held, "The node is on hold%s; to let it have a turn, run `kubectl rota unhold %s`.",
		protocol.Parenthesize(holds.Describe(c.Policy.TimeZone)), s.Name).EndingAt(holds.End()))
}

func (c *Checker) excludedFromTurns(s Subject) *protocol.Condition {
	node := s.Node
	switch mode, labelled := node.Mode(); {
	case !labelled:
		return fails(protocol.NotManaged, "The label %s was removed, so Rota leaves the node alone.", protocol.KeyManaged)
	case mode == protocol.ModeRestore:
		return restoring(node)
	case !mode.TakesTurns():
		return fails(protocol.InvalidLabel, "The label %s=%q is not a value that Rota knows; run `kubectl label --overwrite node %s %[1]s=true`, or use frozen or restore.",
			protocol.KeyManaged, mode, node.Name)
	case node.Terminating:
		return fails(protocol.MarkedForRemoval, "The node is being deleted or scaled down, so it gets no turn; there is nothing to do.")
	}
	return nil
}

func restoring(node *cluster.Node) *protocol.Condition {
	switch {
	case node.Report == nil:
		return noReport(node)
	case node.Report.Mode != protocol.ModeRestore:
		return fails(protocol.Restoring, "Before it switches the host's own updates and reboots back on, the agent waits for %s.", AgentAwaits(node.Report))
	}
	return fails(protocol.Restored, "The host's own updates and reboots are on again; finish with `kubectl rota opt-out %s`.", node.Name)
}

// notReady passes a node with a request, since a reboot may be the repair.
func (c *Checker) notReady(s Subject) *protocol.Condition {
	if s.Ready || s.Requested() {
		return nil
	}
	return fails(protocol.NodeNotReady, "The node is not Ready; repair it, or run `kubectl rota request %s` to reboot it as it is.", s.Name)
}

// cordonedByOthers leaves a node to whoever is working on it, unless someone requests its reboot.
func (c *Checker) cordonedByOthers(s Subject) *protocol.Condition {
	if !s.Cordoned || s.Record != nil && s.Record.Marks.Cordon || s.IsSetAside() || s.Requested() {
		return nil
	}
	return fails(protocol.Cordoned, "Someone else cordoned the node; uncordon it, or run `kubectl rota request %s` to reboot it and leave it cordoned.", s.Name)
}

// podIsProtected names a pod that the policy does not allow to be disturbed.
func (c *Checker) podIsProtected(s Subject) *protocol.Condition {
	if _, err := view.SkipPods(s.Node); err != nil {
		return invalidAnnotation(s.Node, protocol.KeySkipPods, err.Error())
	}
	pods, rules, blocking := c.UnusualPodsOn(s.Name), c.DrainRules(s.Node), c.Settings(s.Node).Gates.BlockingPods
	if len(blocking) > 0 || !rules.EvictEmptyDir {
		pods = c.PodsOn(s.Name)
	}
	for _, selector := range blocking {
		if at := slices.IndexFunc(pods, func(p *cluster.Pod) bool { return p.Active && p.Matches(selector) }); at >= 0 {
			return fails(protocol.BlockingPod, "Pod %s matches %q in gates.blockingPods; wait for it to end, or move it.", pods[at].Pod, selector.String())
		}
	}
	for _, pod := range pods {
		switch why, protected := rules.Protects(pod.Pod); {
		case !protected || c.Stays(rules, pod) || workload.WasRecreated(pod, s.Record) || c.workloads.IsLeftToRun(pod, s.Node):
		case why == drain.Bare:
			return fails(protocol.BarePod, "Pod %s has no controller, so a drain would lose it; delete it once it can go, or set drain.barePods: evict.", pod.Pod)
		default:
			return fails(protocol.LocalData, "Pod %s has an emptyDir, which a drain would lose; delete it once it can go, or set drain.emptyDir: evict.", pod.Pod)
		}
	}
	return nil
}

// podHasNoRoom applies drain.noRoom: block.
func (c *Checker) podHasNoRoom(s Subject) *protocol.Condition {
	if c.Settings(s.Node).Drain.NoRoom != policy.Block || s.Urgent() {
		return nil
	}
	if clause := c.workloads.NoRoom(s.Node); clause != "" {
		return fails(protocol.NoRoom, "The node waits, because %s; add a node or make room, or annotate it %s=true to let the pod wait for its reboot.", clause, protocol.KeyUrgent)
	}
	return nil
}

// PodWarnings are sentences about what a node's turn would do to its pods, and that does not keep it waiting.
func (c *Checker) PodWarnings(node *cluster.Node) []string {
	warnings := c.workloads.SurgeWarnings(node)
	if clause := c.workloads.NoRoom(node); clause != "" && c.podHasNoRoom(Subject{Node: node}) == nil {
		warnings = append(warnings, fmt.Sprintf("A pod may stay Pending through the reboot, because %s.", clause))
	}
	return warnings
}

// workloadIsAtRisk keeps a node waiting, uncordoned, if its drain would cost a workload its service or
// could not end. Of several risks it gives the one that lasts longest, and one with no end comes first.
func (c *Checker) workloadIsAtRisk(s Subject) (longest *protocol.Condition) {
	for _, risk := range c.workloads.Risks(s.Node) {
		if risk.Until.IsZero() {
			return &risk.Condition
		} else if longest == nil || risk.Until.After(longest.Until) {
			longest = &risk.Condition
		}
	}
	return longest
}

// backingOff keeps a node whose last turn failed waiting for a while, so that others get their turn.
func (c *Checker) backingOff(s Subject) *protocol.Condition {
	last := s.Turn
	if last == nil || s.Urgent() || c.Reached(last.NotBefore) {
		return nil
	}
	cause := "A person released it"
	if last.Cause != nil {
		cause = phrase.Clause(last.Cause.Message)
	}
	return new(protocol.NewCondition(protocol.BackOff, "The next try is at %s, because %s ended without a reboot. The cause of the last one: %s.",
		c.Time(last.NotBefore), phrase.Count(last.Failures, "turn"), cause).EndingAt(last.NotBefore))
}

// invalidAnnotation takes a problem that finishes a sentence about the annotation.
func invalidAnnotation(node *cluster.Node, key, problem string) *protocol.Condition {
	return fails(protocol.InvalidAnnotation, "The annotation %s %s; correct it, or run `kubectl annotate node %s %[1]s-`.", key, phrase.Clause(problem), node.Name)
}
