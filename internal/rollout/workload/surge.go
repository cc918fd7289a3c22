package workload

// A surge takes a pod out of its ReplicaSet by label, so that the replacement starts while the pod still
// serves. No owner's spec is written, so neither an autoscaler nor a GitOps tool has anything to undo.

import (
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

// whyNoSurge gives a clause that says why a pod cannot be surged. It is empty if it can.
func (v View) whyNoSurge(pod *cluster.Pod, workload cluster.Workload) string {
	deployment, budget, r := v.DeploymentOf(pod), v.BudgetOf(pod), v.replacementOf(pod, workload)
	r.beside = true
	switch {
	case deployment == nil || pod.Labels[cluster.HashLabel] == "":
		return "only the pods of a Deployment can be surged"
	case deployment.NoSurge != "":
		return "its Deployment has " + deployment.NoSurge
	case slices.ContainsFunc(workload.Controllers, func(c *cluster.Controller) bool { return c != deployment && c.UID != pod.Owner.UID && c.Replicas > 0 }):
		return "its Deployment is in a rollout"
	case v.ReplicaSetOf(pod).Failure != "":
		return fmt.Sprintf("its ReplicaSet cannot create pods (%s)", phrase.Clause(v.ReplicaSetOf(pod).Failure))
	case v.ExclusiveClaim(pod) != "":
		return fmt.Sprintf("its claim %s cannot be used from two nodes at once", v.ExclusiveClaim(pod))
	case budget != nil && budget.SelectsOnHash():
		return fmt.Sprintf("PodDisruptionBudget %s selects on %s", budget.Name, cluster.HashLabel)
	case v.OverlappingBudgets(pod) != nil:
		return "it has more than one PodDisruptionBudget, so it could not be evicted afterwards"
	case pod.IgnoresCordon:
		return "it tolerates the cordon, so its replacement could start on the same node"
	case r.elsewhere((*cluster.Node).InService) == nil:
		return "no other node that is in service would take its replacement while it runs"
	}
	setup := v.SurgeSetup()
	if setup.Problem != nil {
		return phrase.Clause(setup.Problem.Error())
	}
	if at := slices.IndexFunc(setup.Services, func(s *cluster.ServiceSelector) bool { return s.Covers(pod) }); at >= 0 {
		return fmt.Sprintf("Service %s selects on %s", setup.Services[at].Name, cluster.HashLabel)
	}
	return ""
}

// failedLastDrain reports whether a pod's workload kept the last drain of its node from ending.
func (v View) failedLastDrain(pod *cluster.Pod, node *cluster.Node) bool {
	return node.Turn != nil && slices.Contains(node.Turn.Blockers, string(v.Key(pod)))
}

// surgesUnasked reports whether the last ready pod of a degraded workload is surged, which spares its node the
// wait. Such a workload runs several pods anyway. It is tried once, since its new pods may all fail.
func (v View) surgesUnasked(pod *cluster.Pod, workload cluster.Workload) bool {
	budget, unschedulable := v.BudgetOf(pod), func(other *cluster.Pod) bool { return other.Node == "" && other.NotReadyReason != "" }
	return !pod.Annotations().NoSurge && (budget == nil || !budget.Never || pod.Annotations().Surge) &&
		!v.failedLastDrain(pod, v.Node(pod.Node)) && !slices.ContainsFunc(workload.Pods, unschedulable) && v.whyNoSurge(pod, workload) == "" && !v.LacksRoom(pod)
}

// Surges reports whether a pod asks for a surge, and would get one.
func (v View) Surges(pod *cluster.Pod) bool {
	if !pod.Annotations().Surge || !pod.Ready {
		return false
	}
	_, workload, ok := v.workloadOf(pod)
	return ok && (pod.Detached() || v.whyNoSurge(pod, workload) == "")
}

// SurgeWarnings has a sentence for each workload of several pods that asks for a surge on a node, and would not get it.
func (v View) SurgeWarnings(node *cluster.Node) (warnings []string) {
	for _, pod := range v.UnusualPodsOn(node.Name) {
		if !pod.Annotations().Surge || !pod.Ready || pod.Detached() || v.Stays(v.DrainRules(node), pod) {
			continue
		}
		if record, workload, ok := v.workloadOf(pod); ok && v.wants(record, workload) > 1 {
			why := v.whyNoSurge(pod, workload)
			if warning := fmt.Sprintf("The pods of %s would be evicted with no surge, because %s.", record, why); why != "" && !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

// MayBeEvicted reports whether some coordinator may have asked for a detached pod's eviction, since its replacement serves.
func (v View) MayBeEvicted(pod *cluster.Pod) bool {
	_, workload, _ := v.workloadOf(pod)
	return workload.Wants > 0 && count(workload.Pods, func(other *cluster.Pod) bool { return !other.Detached() && v.serving(other) }) >= workload.Wants
}

// awaitsSurge gives why a pod that asks for a surge cannot have one, if its workload would have no ready pod without it.
func (v View) awaitsSurge(pod *cluster.Pod) *Awaited {
	record, workload, ok := v.workloadOf(pod)
	// A workload that wants several pods keeps its last ready one by the rules for those.
	if !ok || !pod.Ready || pod.Detached() || v.wants(record, workload) != 1 {
		return nil
	}
	if why := v.whyNoSurge(pod, workload); why != "" {
		return &Awaited{Pod: pod, Why: fmt.Sprintf("is the only one of %s, and cannot be surged, because %s", record, why)}
	}
	return nil
}

// mightSurge tells the pods that a turn records before it touches any, whatever is known of the setup by then.
func (v View) mightSurge(pod *cluster.Pod, record *protocol.Workload) bool {
	return record != nil && record.Kind == string(cluster.KindDeployment) && (pod.Annotations().Surge || record.Short && !pod.Annotations().NoSurge)
}

// holdForSurge gives the hold of a pod that is detached, or asks for a surge. It is nil once the ordinary rules apply.
func (v View) holdForSurge(pod *cluster.Pod, node *cluster.Node, turn *protocol.Turn, record protocol.Workload, workload cluster.Workload) *Hold {
	switch {
	case pod.Detached():
		if v.isReplaced(pod, record, workload) || v.givesUpSurge(pod, node, turn, workload) {
			return nil
		}
		return &Hold{Workload: record, Cause: SurgeUnderWay}
	case v.Surges(pod):
		return &Hold{Workload: record, Cause: SurgeDue}
	case pod.Annotations().Surge && v.mayWait(node):
		if awaited := v.awaitsSurge(pod); awaited != nil {
			return &Hold{Workload: record, Cause: NoSurge, Why: awaited.Why}
		}
	}
	return nil
}

// givesUpSurge reports whether a detached pod is evicted with no replacement, which may need the very room or quota that it takes. That is so once its node
// may wait no longer. A replacement that has a node and is not ready would fail after an eviction too, so the only pod that serves then stays, unless the node is urgent.
func (v View) givesUpSurge(pod *cluster.Pod, node *cluster.Node, turn *protocol.Turn, workload cluster.Workload) bool {
	settings := &v.Settings(node).Drain
	failing := func(other *cluster.Pod) bool { return other.Active && other.Node != "" && !other.Ready }
	return (!v.mayWait(node) || v.Reached(turn.Since().Add(settings.MaxWait))) && v.Reached(turn.Since().Add(settings.Timeout/2)) &&
		(node.Urgent() || v.servesElsewhere(pod, workload) || !slices.ContainsFunc(workload.Pods, failing))
}

// isReplaced reports whether a workload has enough available pods without a detached one: as many as before if
// the pod asked for its surge, and otherwise one.
func (v View) isReplaced(pod *cluster.Pod, record protocol.Workload, workload cluster.Workload) bool {
	needed, minReady := 1, time.Duration(0)
	if pod.Annotations().Surge {
		needed = max(1, record.Ready)
	}
	if deployment := v.DeploymentOf(pod); deployment != nil {
		minReady = deployment.MinReady
	}
	return min(needed, workload.Wants) <= count(workload.Pods, func(other *cluster.Pod) bool {
		// The API rounds the time down to a second.
		return v.servesInPlaceOf(pod, other) && (minReady == 0 || v.Reached(time.Unix(other.ReadySince+1, 0).Add(minReady)))
	})
}
