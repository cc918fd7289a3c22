package workload

// This file asks of each pod on a node, before the cordon: if it goes, does its workload keep serving, and does it come back?

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// Risk is what keeps a node waiting for one of its workloads.
type Risk struct {
	protocol.Condition
	// Degraded is the workload, if drain.maxWait ends the wait for it.
	Degraded *protocol.Workload
}

// Survey finds the risks of nodes during one decision.
type Survey struct {
	View
	// safe holds, for each controller that has been looked at, whether any one node can lose all
	// its pods. Nearly all can, so this spares thousands of waiting nodes the closer look.
	safe map[types.UID]bool
	// free holds the resources of each node that has been looked at, and roomy those nodes that had room for a pod.
	free  map[*cluster.Node]cluster.Resources
	roomy []*cluster.Node
	// mostFree is the most of each resource that any node has free. It is empty until some pod has found no room.
	mostFree cluster.Resources
}

// NewSurvey returns a survey that has looked at nothing yet.
func NewSurvey(v View) *Survey {
	return &Survey{View: v, safe: map[types.UID]bool{}, free: map[*cluster.Node]cluster.Resources{}}
}

// Risks gives at most one risk for each workload with a pod that must leave the node.
func (s *Survey) Risks(node *cluster.Node) (risks []Risk) {
	rules := s.DrainRules(node)
	var reported []types.UID
	for _, pod := range s.PodsOn(node.Name) {
		if !pod.Ready || s.isSafe(pod) || s.Stays(rules, pod) || slices.Contains(reported, s.Key(pod)) {
			continue
		}
		if risk := s.riskOf(pod, node); risk != nil {
			risks, reported = append(risks, *risk), append(reported, s.Key(pod))
		}
	}
	return risks
}

// Key is the UID of a pod's workload, or its own if it has none.
func (v View) Key(pod *cluster.Pod) types.UID {
	if owner := v.WorkloadOwner(pod); owner.UID != "" {
		return owner.UID
	}
	return pod.UID
}

// isSafe goes by one pod for all those of its ReplicaSet, which are alike unless they have volumes.
func (s *Survey) isSafe(pod *cluster.Pod) bool {
	if pod.Owner.Kind != cluster.KindReplicaSet || len(pod.Claims) > 0 {
		return false
	}
	safe, known := s.safe[pod.Owner.UID]
	if !known {
		_, workload, ok := s.workloadOf(pod)
		first := slices.IndexFunc(workload.Pods, s.dependable)
		spread := first >= 0 && slices.ContainsFunc(workload.Pods[first:], func(other *cluster.Pod) bool { return other.Node != workload.Pods[first].Node && s.dependable(other) })
		// The answer must not depend on the node of the pod that happens to be asked first.
		r := s.replacementOf(pod, workload)
		safe = !ok || (workload.Wants < 2 || spread) && len(r.placement.Terms) == 0 && r.hasAPlace() && r.whyNever(beforeCordon) == ""
		s.safe[pod.Owner.UID] = safe
	}
	return safe
}

func (v View) dependable(pod *cluster.Pod) bool { return v.steady(pod) && v.serving(pod) }

// backsUp returns the test of whether another pod can be counted on to serve in this one's place.
// A pod that keeps crashing cannot, unless this one does too.
func (v View) backsUp(pod *cluster.Pod) func(*cluster.Pod) bool {
	if v.steady(pod) {
		return v.dependable
	}
	return v.serving
}

// whyUncounted names a pod that shows as ready and still cannot serve in this one's place. It is empty if there is none.
func (v View) whyUncounted(pod *cluster.Pod, workload cluster.Workload) string {
	backsUp := v.backsUp(pod)
	for _, other := range workload.Pods {
		switch {
		case !other.Ready || backsUp(other):
		case v.serving(other):
			return "pod " + other.Name + " does not count, since it has crashed lately"
		default:
			return "pod " + other.Name + " does not count, since its node " + other.Node + " is down or has not finished a reboot"
		}
	}
	return ""
}

// isAlone reports whether a workload that wants several pods would have none that serves without this pod's node.
func (v View) isAlone(pod *cluster.Pod, record protocol.Workload, workload cluster.Workload) bool {
	return !v.servesElsewhere(pod, workload) && v.wants(record, workload) > 1
}

func (v View) servesElsewhere(pod *cluster.Pod, workload cluster.Workload) bool {
	backsUp := v.backsUp(pod)
	return slices.ContainsFunc(workload.Pods, func(other *cluster.Pod) bool { return other.Node != pod.Node && backsUp(other) })
}

// surgesInsteadOfWaiting reports whether the drain would surge the last ready pod of a degraded workload.
func (v View) surgesInsteadOfWaiting(pod *cluster.Pod, record protocol.Workload, workload cluster.Workload) bool {
	return !v.leftShort(record) && count(workload.Pods, v.serving) < workload.Wants && v.surgesUnasked(pod, workload)
}

func (v View) riskOf(pod *cluster.Pod, node *cluster.Node) *Risk {
	record, workload, ok := v.workloadOf(pod)
	// What a running turn has displaced comes back before that turn ends, and DependsOnHolders keeps this node from getting in its way.
	if !ok || v.displacedByAnotherTurn(node.Name, record.UID) {
		return nil
	}
	r, alone := v.replacementOf(pod, workload), v.isAlone(pod, record, workload)
	never, lostMember := r.whyNever(beforeCordon), v.lostAMember(node, record, workload)
	if never == "" && !alone && !lostMember {
		return nil
	}

	ready, wants := count(workload.Pods, v.backsUp(pod)), v.wants(record, workload)
	chosen := v.Settings(node).Drain.Degraded == policy.Evict && !v.leftShort(record)
	switch {
	case never != "" && (ready >= wants || !chosen || !alone):
		reason := protocol.ReplacementRefused
		if alone {
			reason = protocol.LastReadyPod
		}
		return &Risk{Condition: protocol.NewCondition(reason, "Pod %s of %s would not come back if it were evicted, because %s. "+
			"Fix that; to reboot with the pod in place, annotate the node with %s or %s.", pod.Pod, record, never, protocol.KeySkipPods, protocol.KeySkipDrain)}
	case chosen || node.Urgent() || v.waitedOut(record.UID, v.Settings(node).Drain.MaxWait) || !lostMember && r.confined(wants):
		return nil
	case v.surgesInsteadOfWaiting(pod, record, workload):
		return nil
	case !alone:
		return v.degraded(node, record, protocol.WorkloadsRecovering,
			fmt.Sprintf("%s has %d of the %d pods that it had before an earlier turn, and would lose pod %s too. Unless it was scaled down, repair it", record, ready, wants, pod.Pod))
	case ready < wants:
		return v.degraded(node, record, protocol.LastReadyPod, fmt.Sprintf("%s has %d of %d pods ready%s, and would have none without pod %s. Get another of its pods ready",
			record, ready, wants, protocol.Parenthesize(phrase.Clause(cmp.Or(whyShort(workload), v.whyUncounted(pod, workload)))), pod.Pod))
	}
	if out := r.elsewhere(anyNode); out != nil && r.elsewhere((*cluster.Node).InService) == nil {
		return &Risk{Condition: protocol.NewCondition(protocol.LastReadyPod, "All the ready pods of %s are on this node, and each other node that fits them is cordoned or not Ready. "+
			"Bring back %s; %s.", record, out.Name, v.howToAccept(record))}
	}
	return nil
}

// leftShort reports whether a workload lacks pods because of an earlier turn. drain.degraded is not about such a shortage.
func (v View) leftShort(record protocol.Workload) bool {
	return protocol.FindWorkload(v.roll().Unrecovered, record.UID) != nil
}

func (v View) howToAccept(record protocol.Workload) string {
	const urgent = "to evict regardless, annotate the node " + protocol.KeyUrgent + "=true"
	if v.leftShort(record) {
		return urgent
	}
	return urgent + ", or set drain.degraded: evict"
}

// MaxDegraded bounds the workloads for which the Lease records how long they have kept a node waiting.
const MaxDegraded = 128

// degraded completes a message that says what is wrong and how to repair it.
func (v View) degraded(node *cluster.Node, record protocol.Workload, reason protocol.Reason, message string) *Risk {
	if known := protocol.FindWorkload(v.roll().Degraded, record.UID); known != nil {
		record.Since = known.Since
	} else if record.Since = v.Stamp(); len(v.roll().Degraded) >= MaxDegraded {
		return &Risk{Condition: protocol.NewCondition(reason, "%s; %s.", message, v.howToAccept(record))}
	}
	until := record.Since.Add(v.Settings(node).Drain.MaxWait)
	v.WakeAt(until)
	return &Risk{Degraded: &record, Condition: protocol.NewCondition(reason, "%s; %s. The node waits until %s at most (drain.maxWait).", message, v.howToAccept(record), v.Time(until)).EndingAt(until)}
}

// waitedOut reports whether a workload that is short of pods has kept a node waiting for drain.maxWait.
func (v View) waitedOut(uid string, maxWait time.Duration) bool {
	record := protocol.FindWorkload(v.roll().Degraded, uid)
	return record != nil && v.Reached(record.Since.Add(maxWait))
}

// Whole reports whether a workload has all the pods that it wants, and none of them keeps crashing.
func (v View) Whole(record protocol.Workload) bool {
	workload := v.lookUp(record)
	return count(workload.Pods, v.dependable) >= v.wants(record, workload)
}

// lostAMember reports whether a custom resource has not replaced a pod that an earlier turn evicted.
// It may have been scaled down, but it may as well be a quorum that cannot afford to lose another.
func (v View) lostAMember(node *cluster.Node, record protocol.Workload, workload cluster.Workload) bool {
	return workload.Custom() && v.Settings(node).Recovery.OnTimeout == policy.Wait && count(workload.Pods, isActive) < v.wants(record, workload)
}

// confined reports whether none of a workload's pods could ever serve through this node's reboot, so that no wait would help.
func (r replacement) confined(wants int) bool {
	pods := r.workload.Pods
	return len(r.view.AllNodes()) == 1 || count(pods, isActive) >= wants && !slices.ContainsFunc(pods, func(pod *cluster.Pod) bool {
		return pod.Active && (pod.Node != r.of.Node || r.view.replacementOf(pod, r.workload).elsewhere(anyNode) != nil)
	})
}
