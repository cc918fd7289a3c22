package workload

// This file finds the pods that put their node's turn off: those that are left to finish, and those whose surge cannot work.

import (
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// Awaited is a pod that its node waits for.
type Awaited struct {
	Pod *cluster.Pod
	// Why finishes a sentence that starts with the pod.
	Why string
	// Finishes means that the wait ends with the pod. NotBefore is when it ends by itself, if that is known.
	Finishes  bool
	NotBefore time.Time
}

// EndOfWait is when a node stops waiting for its pods. It is zero until that wait has been recorded on the Node.
func (v View) EndOfWait(node *cluster.Node) time.Time {
	if since := node.WaitingSince(); !since.IsZero() {
		return since.Add(v.Settings(node).Drain.MaxWait)
	}
	return time.Time{}
}

// mayWait reports whether a node's pods may still put its turn off.
func (v View) mayWait(node *cluster.Node) bool {
	end := v.EndOfWait(node)
	return !node.Urgent() && v.Settings(node).Drain.MaxWait > 0 && (end.IsZero() || !v.Reached(end))
}

// leftToRun gives why a pod asks not to be evicted yet, or nil.
func (v View) leftToRun(pod *cluster.Pod, settings *policy.Drain) *Awaited {
	annotations := pod.Annotations()
	for _, selector := range settings.WaitFor {
		if pod.Matches(selector) {
			return &Awaited{Pod: pod, Finishes: true, Why: fmt.Sprintf("is left to finish, because it matches %q in drain.waitFor", selector.String())}
		}
	}
	switch {
	case pod.Batch && annotations.DoNotDisrupt != "":
		return &Awaited{Pod: pod, Finishes: true, Why: "is left to finish, because of its " + annotations.DoNotDisrupt}
	case !annotations.NotBefore.IsZero() && !v.Reached(annotations.NotBefore):
		return &Awaited{Pod: pod, NotBefore: annotations.NotBefore, Why: fmt.Sprintf("is not to be moved before %s (%s)", v.Time(annotations.NotBefore), protocol.KeyNotBefore)}
	}
	return nil
}

// IsLeftToRun reports whether a pod that must leave its node may not be evicted yet.
func (v View) IsLeftToRun(pod *cluster.Pod, node *cluster.Node) bool {
	return pod.Active && v.leftToRun(pod, &v.Settings(node).Drain) != nil && v.mayWait(node)
}

// AwaitedOn lists the pods that put a node's turn off. The record is that of its running turn, or nil.
func (v View) AwaitedOn(node *cluster.Node, record *protocol.Turn) (awaited []Awaited) {
	pods, settings, rules := v.UnusualPodsOn(node.Name), &v.Settings(node).Drain, v.DrainRules(node)
	if len(settings.WaitFor) > 0 {
		pods = v.PodsOn(node.Name)
	}
	for _, pod := range pods {
		found := v.leftToRun(pod, settings)
		if found == nil && !pod.Annotations().Surge || !pod.Active || v.Stays(rules, pod) || WasRecreated(pod, record) {
			continue
		}
		if found == nil && !v.Leaving[pod.UID] {
			found = v.awaitsSurge(pod)
		}
		if found != nil {
			awaited = append(awaited, *found)
		}
	}
	if len(awaited) == 0 || !v.mayWait(node) {
		return nil
	}
	return awaited
}

// DescribeWait is the condition of a node that waits for these pods.
func (v View) DescribeWait(node *cluster.Node, awaited []Awaited) protocol.Condition {
	end, limit := v.EndOfWait(node), fmt.Sprintf("for %s at most, from when its pods begin to put its turn off", v.Settings(node).Drain.MaxWait)
	if !end.IsZero() {
		limit = "until " + v.Time(end) + " at most"
	}
	var others string
	if len(awaited) > 1 {
		others = fmt.Sprintf(", and %s on the node asked to wait too", phrase.Count(len(awaited)-1, "more pod"))
	}
	if !slices.ContainsFunc(awaited, func(a Awaited) bool { return a.NotBefore.IsZero() }) {
		if last := slices.MaxFunc(awaited, func(a, b Awaited) int { return a.NotBefore.Compare(b.NotBefore) }).NotBefore; last.Before(end) {
			end = last
		}
	}
	return protocol.NewCondition(protocol.AwaitingPods, "Pod %s %s%s. The node waits %s (drain.maxWait); to evict regardless, annotate it %s=true.",
		awaited[0].Pod.Pod, awaited[0].Why, others, limit, protocol.KeyUrgent).EndingAt(end)
}

// HasStandIn reports whether some open node would take the work that a waiting node turns away.
func (v View) HasStandIn(awaited []Awaited, open func(*cluster.Node) bool) bool {
	if len(awaited) == 0 {
		return slices.ContainsFunc(v.AllNodes(), open)
	}
	return !slices.ContainsFunc(awaited, func(a Awaited) bool {
		_, workload, _ := v.workloadOf(a.Pod)
		r := v.replacementOf(a.Pod, workload)
		return r.firstNode(func(n *cluster.Node) bool { return open(n) && r.fits(n) }) == nil
	})
}

// IsNeeded reports whether the scheduler has found no place for a new pod of some workload, and this node would do. An older
// pod than recovery.timeout does not count, since most clusters have one that stays Pending for a reason of its own.
func (v View) IsNeeded(node *cluster.Node) bool {
	free, timeout := v.FreeOn(node), v.Settings(node).Recovery.Timeout
	return slices.ContainsFunc(v.PodsOn(""), func(pod *cluster.Pod) bool {
		if _, lacks := free.Lacks(pod); lacks || pod.Batch || pod.NotReadyReason == "" {
			return false
		}
		_, workload, ok := v.workloadOf(pod)
		return ok && !v.Reached(time.Unix(pod.Created, 0).Add(timeout)) && v.replacementOf(pod, workload).startsOn(node)
	})
}
