package workload

import (
	"maps"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// Baseline records what a node runs now, so that its turn can tell when all of
// that runs again. unrecovered are the workloads that earlier turns left short of pods.
func (v View) Baseline(node *cluster.Node, unrecovered []protocol.Workload) protocol.Baseline {
	pods := v.PodsOn(node.Name)
	baseline := protocol.Baseline{Containers: v.Containers(node)}
	for _, pod := range pods {
		daemon := DaemonOf(pod)
		if v.steady(pod) && daemon != (protocol.NodeDaemon{}) && !slices.Contains(baseline.Daemons, daemon) {
			baseline.Daemons = append(baseline.Daemons, daemon)
		}
	}
	baseline, _ = v.Extend(baseline, node, pods, unrecovered)
	return baseline
}

// Extend adds to a baseline what it must hold before these pods are evicted. It
// can lack some, since the scheduler may still place a pod just after the cordon.
func (v View) Extend(baseline protocol.Baseline, node *cluster.Node, pods []*cluster.Pod, unrecovered []protocol.Workload) (extended protocol.Baseline, grew bool) {
	ignoringCordon, rules := map[string][]string{}, v.DrainRules(node)
	for _, pod := range pods {
		owner := string(pod.Owner.UID)
		if _, known := baseline.IgnoringCordon[owner]; pod.IgnoresCordon && owner != "" && !known && !v.Stays(rules, pod) {
			ignoringCordon[owner] = append(ignoringCordon[owner], string(pod.UID))
		}
		if protocol.FindWorkload(baseline.Workloads, string(v.WorkloadOwner(pod).UID)) != nil {
			continue
		}
		if workload, ok := v.describeWorkloadOf(pod, unrecovered); ok {
			baseline.Workloads, grew = append(slices.Clip(baseline.Workloads), workload), true
		}
	}
	if len(ignoringCordon) > 0 {
		maps.Copy(ignoringCordon, baseline.IgnoringCordon)
		baseline.IgnoringCordon, grew = ignoringCordon, true
	}
	return baseline, grew
}

// Containers gives a digest for each pod on a node that has a container.
func (v View) Containers(node *cluster.Node) (digests []string) {
	for _, pod := range v.PodsOn(node.Name) {
		if pod.Container != "" {
			digests = append(digests, pod.Container)
		}
	}
	return digests
}

// describeWorkloadOf records the workload that loses this pod. It reports false if the
// turn need not wait for a replacement, as for a Job's pod, a daemon or a pod that is not ready.
func (v View) describeWorkloadOf(pod *cluster.Pod, unrecovered []protocol.Workload) (record protocol.Workload, ok bool) {
	owner := v.WorkloadOwner(pod)
	if owner.UID == "" || pod.Batch || !pod.Ready || DaemonOf(pod) != (protocol.NodeDaemon{}) {
		return record, false
	}
	workload := v.Workload(pod.Namespace, owner)
	record = protocol.Workload{Kind: string(owner.Kind), Namespace: pod.Namespace, Name: owner.Name, UID: string(owner.UID)}
	var serving int
	for _, sibling := range workload.Pods {
		if !v.serving(sibling) {
			continue
		}
		if serving++; !v.steady(sibling) {
			continue
		}
		record.Ready++
		if sibling.Node == pod.Node && !v.couldMove(sibling, workload) {
			record.Pinned++
		}
	}
	// Pods that Rota has evicted, in another turn or an earlier one, do not make a workload short in itself.
	record.Short = serving < workload.Wants && !v.displacedByAnotherTurn(pod.Node, record.UID) && protocol.FindWorkload(unrecovered, record.UID) == nil
	return record, !workload.Gone
}
