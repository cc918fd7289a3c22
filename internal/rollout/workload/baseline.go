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
	baseline := protocol.Baseline{Containers: v.containers(node), Volumes: []string{}}
	for _, pod := range pods {
		daemon := DaemonOf(pod)
		if v.steady(pod) && daemon != (protocol.NodeDaemon{}) && !slices.Contains(baseline.Daemons, daemon) && !v.oftenUnready(pod) {
			baseline.Daemons = append(baseline.Daemons, daemon)
		}
	}
	baseline, _ = v.Extend(baseline, node, pods, unrecovered)
	return baseline
}

// oftenUnready reports whether a tenth of a DaemonSet's pods run on healthy nodes without being ready. Its readiness then
// depends on something other than the node, as a log shipper's can on an app's pod, and says nothing about an update.
func (v View) oftenUnready(pod *cluster.Pod) bool {
	if pod.Essential || pod.Owner.Kind != cluster.KindDaemonSet {
		return false
	}
	pods := v.PodsOf(pod.Owner.UID)
	return 10*count(pods, func(other *cluster.Pod) bool {
		if !other.Running || other.Ready || other.NotReadyReason != "" {
			return false
		}
		node := v.Node(other.Node)
		return node != nil && node.Ready && (node.Turn == nil || node.Turn.Phase == protocol.Done)
	}) >= len(pods)
}

// AfterDrain gives a baseline the containers that a drained node still runs. It leaves out the daemons that the drain
// itself has made unready, since they depend on pods that have left, and would not be ready after the reboot either.
func (v View) AfterDrain(baseline protocol.Baseline, node *cluster.Node) protocol.Baseline {
	baseline.Containers = v.containers(node)
	baseline.Daemons = slices.DeleteFunc(slices.Clone(baseline.Daemons), func(daemon protocol.NodeDaemon) bool {
		return !daemon.Static && slices.ContainsFunc(v.PodsOn(node.Name), func(pod *cluster.Pod) bool {
			return DaemonOf(pod) == daemon && pod.Running && !pod.Ready && !pod.Essential
		})
	})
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
		for _, volume := range v.VolumesOf(pod) {
			if baseline.Volumes != nil && volume.Attachable && !v.Stays(rules, pod) && !slices.Contains(baseline.Volumes, volume.Name) {
				baseline.Volumes, grew = append(slices.Clip(baseline.Volumes), volume.Name), true
			}
		}
		record := protocol.FindWorkload(baseline.Workloads, string(v.WorkloadOwner(pod).UID))
		if record == nil {
			if workload, ok := v.describeWorkloadOf(pod, unrecovered); ok {
				baseline.Workloads, record, grew = append(slices.Clip(baseline.Workloads), workload), &workload, true
			}
		}
		if v.mightSurge(pod, record) && !slices.Contains(baseline.Surges, string(pod.UID)) {
			baseline.Surges, grew = append(slices.Clip(baseline.Surges), string(pod.UID)), true
		}
	}
	if len(ignoringCordon) > 0 {
		maps.Copy(ignoringCordon, baseline.IgnoringCordon)
		baseline.IgnoringCordon, grew = ignoringCordon, true
	}
	return baseline, grew
}

// containers gives a digest for each pod on a node that has a container.
func (v View) containers(node *cluster.Node) (digests []string) {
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
	record, workload, ok := v.workloadOf(pod)
	if !ok || !pod.Ready {
		return record, false
	}
	var serving int
	for _, sibling := range workload.Pods {
		if !v.serving(sibling) {
			continue
		}
		if serving++; !v.steady(sibling) {
			continue
		}
		record.Ready++
		if sibling.Node == pod.Node && v.replacementOf(sibling, workload).elsewhere((*cluster.Node).InService) == nil {
			record.Pinned++
		}
	}
	displaced := v.recordOfAnotherTurn(pod.Node, record.UID)
	if displaced != nil { // what that turn has evicted is to come back too
		record.Ready = max(record.Ready, displaced.Ready)
	}
	// Pods that Rota has evicted, in another turn or an earlier one, do not make a workload short in itself.
	record.Short = serving < v.wants(record, workload) && displaced == nil && protocol.FindWorkload(unrecovered, record.UID) == nil
	return record, true
}
