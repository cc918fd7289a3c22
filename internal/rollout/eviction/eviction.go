// Package eviction decides which of a draining node's pods to evict, and how fast.
package eviction

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/workload"
	"github.com/rota/rota/pkg/drain"
)

// UnknownEvictionTTL is how long an eviction that got no answer may still take
// effect. It outlasts the API server's own limit on a request.
const UnknownEvictionTTL = 90 * time.Second

// Attempts holds the last request for each pod's eviction, for one turn.
type Attempts map[types.UID]attempt

type attempt struct {
	drain.Remaining
	at time.Time
	// budgetVersion is the resourceVersion that the pod's budget had when it was last considered.
	budgetVersion string
}

// Record records the answers to a batch of evictions.
func (a Attempts) Record(asked []drain.Pod, result drain.Result) {
	for _, pod := range asked {
		answer := drain.Remaining{Pod: pod, Why: drain.Leaving} // the result leaves out a pod that is already gone
		if at := slices.IndexFunc(result.Remaining, func(r drain.Remaining) bool { return r.Pod.UID == pod.UID }); at >= 0 {
			answer = result.Remaining[at]
		}
		if answer.Why != drain.Deferred { // an eviction that was not sent leaves the last answer standing
			last := a[pod.UID]
			last.Remaining = answer
			a[pod.UID] = last
		}
	}
}

// Evicted lists the pods that have been evicted, or may have been. reached says whether a time has come.
func (a Attempts) Evicted(reached func(time.Time) bool) (pods []types.UID) {
	for uid, last := range a {
		if last.Why == drain.Leaving || last.Why == drain.Unanswered && !reached(last.at.Add(UnknownEvictionTTL)) {
			pods = append(pods, uid)
		}
	}
	return pods
}

// Refused reports whether the API server said no to a pod's last eviction.
func (a Attempts) Refused(pod types.UID) bool {
	return a[pod].Why == drain.Budget || a[pod].Why == drain.Refused
}

func (a Attempts) anySucceeded() bool {
	for _, last := range a {
		if last.Why == drain.Leaving {
			return true
		}
	}
	return false
}

// MustLeave keeps those of a node's pods that have to be off it before its reboot.
func MustLeave(v workload.View, node *cluster.Node, turn *protocol.Turn, pods []*cluster.Pod) []*cluster.Pod {
	rules := v.DrainRules(node)
	return slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return v.Stays(rules, pod) || workload.WasRecreated(pod, turn) })
}

// Drain is the state of one node's drain, while it still has pods that must leave.
type Drain struct {
	view     workload.View
	node     *cluster.Node
	turn     *protocol.Turn
	attempts Attempts

	// pods are all that must leave. due are those whose place in the order has
	// come, and later are the rest, such as critical pods.
	pods, due []*cluster.Pod
	later     []drain.Remaining
}

// NewDrain describes the drain of these pods, which are from MustLeave.
func NewDrain(v workload.View, node *cluster.Node, turn *protocol.Turn, pods []*cluster.Pod, attempts Attempts) Drain {
	byUID, described := map[types.UID]*cluster.Pod{}, make([]drain.Pod, len(pods))
	for i, pod := range pods {
		byUID[pod.UID], described[i] = pod, pod.Pod
	}
	due, result := v.DrainRules(node).Plan(described)
	d := Drain{view: v, node: node, turn: turn, attempts: attempts, pods: pods, later: result.Remaining}
	for _, pod := range due {
		d.due = append(d.due, byUID[pod.UID])
	}
	return d
}

// isKnownBlocker reports whether a pod is known to be able to fail the drain: its workload
// failed the node's last one, it has several budgets, for which the API server refuses its eviction, or its surge has no room.
func (d Drain) isKnownBlocker(pod *cluster.Pod) bool {
	return slices.Contains(d.turn.Blockers, string(d.view.Key(pod))) || string(pod.UID) == d.turn.Blocker || d.view.OverlappingBudgets(pod) != nil ||
		d.view.Surges(pod) && d.view.LacksRoom(pod)
}

// HasKnownBlocker reports whether a node has a pod that must leave, and that is known to be able to fail its drain.
func HasKnownBlocker(v workload.View, node *cluster.Node, turn *protocol.Turn) bool {
	return slices.ContainsFunc(MustLeave(v, node, turn, v.PodsOn(node.Name)), Drain{view: v, turn: turn}.isKnownBlocker)
}

func (d Drain) isLeaving(pod *cluster.Pod) bool {
	return pod.Class() == drain.Terminating || d.attempts[pod.UID].Why == drain.Leaving
}
