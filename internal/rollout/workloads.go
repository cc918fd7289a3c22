package rollout

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// crashMemory is twice kubelet's longest wait between restarts.
const crashMemory = 10 * time.Minute

// steady is ready, and not just between two crashes.
func (d *decider) steady(pod *cluster.Pod) bool {
	return pod.Ready && (pod.Crashed == 0 || d.now.Sub(time.Unix(pod.Crashed, 0)) > crashMemory)
}

// serving distrusts the status of a pod whose node is down, or about to be.
func (d *decider) serving(pod *cluster.Pod) bool {
	node := d.Node(pod.Node)
	if !pod.Ready || node == nil || !node.Ready {
		return false
	}
	record := node.Turn
	switch {
	case record == nil:
		return true
	case record.Phase == protocol.Rebooting:
		return false
	case record.Phase == protocol.Verifying || record.Phase == protocol.Settling || record.Phase == protocol.Released:
		return !slices.Contains(record.Baseline.Containers, pod.Container)
	}
	return true
}

func (d *decider) workload(record protocol.Workload) cluster.Workload {
	return d.Workload(record.Namespace, cluster.Owner{Kind: cluster.Kind(record.Kind), Name: record.Name, UID: types.UID(record.UID)})
}

func findWorkload(baseline protocol.Baseline, uid types.UID) *protocol.Workload {
	if at := slices.IndexFunc(baseline.Workloads, func(w protocol.Workload) bool { return w.UID == string(uid) }); at >= 0 {
		return &baseline.Workloads[at]
	}
	return nil
}

// displaced describes the workload that loses this pod, if that is to be made good.
func (t turn) displaced(pod *cluster.Pod) (record protocol.Workload, ok bool) {
	owner := t.WorkloadOwner(pod)
	if owner.UID == "" || pod.Batch || !t.steady(pod) || residentOf(pod) != (protocol.Resident{}) {
		return record, false
	}
	workload := t.Workload(pod.Namespace, owner)
	record = protocol.Workload{Kind: string(owner.Kind), Namespace: pod.Namespace, Name: owner.Name, UID: string(owner.UID)}
	for _, sibling := range workload.Pods {
		if !t.steady(sibling) || !t.serving(sibling) {
			continue
		}
		record.Ready++
		if sibling.Node == t.node.Name && !t.couldMove(sibling, workload) {
			record.Pinned++
		}
	}
	record.Short = record.Ready < workload.Wants
	for _, slot := range t.books.Slots { // what another holder has evicted is no shortage of its own
		if holder := t.Node(slot.Node); holder != nil && holder != t.node && holder.Turn != nil {
			if earlier := findWorkload(holder.Turn.Baseline, owner.UID); earlier != nil && !earlier.Short {
				record.Short = false
			}
		}
	}
	return record, !workload.Gone
}

// couldMove reports whether some other node fits the pod's template and
// volumes. One that Rota has cordoned counts, since it will be back.
func (t turn) couldMove(pod *cluster.Pod, workload cluster.Workload) bool {
	volumes := t.VolumesOf(pod)
	return slices.ContainsFunc(t.AllNodes(), func(node *cluster.Node) bool {
		ours := node.Turn != nil && node.Turn.Marks.Cordon && !node.Turn.Phase.Ended()
		fits := func(c *cluster.Controller) bool {
			return c.Replicas > 0 && c.Placement.Selects(node) && c.Placement.Tolerates(node)
		}
		return node != t.node && (node.Schedulable() || ours) &&
			(len(workload.Controllers) == 0 || slices.ContainsFunc(workload.Controllers, fits)) &&
			!slices.ContainsFunc(volumes, func(v *cluster.Volume) bool { return !v.Reaches(node) })
	})
}

// lastReady names the workload that would be left with no ready pod by losing
// this one, budget or not, and whichever holders its pods are on.
func (t turn) lastReady(pod *cluster.Pod) *protocol.Workload {
	record := findWorkload(t.record.Baseline, t.WorkloadOwner(pod).UID)
	if record == nil || record.Short || !pod.Ready {
		return nil
	}
	workload := t.workload(*record)
	another := func(other *cluster.Pod) bool {
		return other.UID != pod.UID && t.serving(other) && !t.mayBeLeaving(other)
	}
	if workload.Wants < 2 || slices.ContainsFunc(workload.Pods, another) || !t.couldMove(pod, workload) {
		return nil
	}
	return record
}

// mayBeLeaving covers the time before the cache shows an eviction.
func (d *decider) mayBeLeaving(pod *cluster.Pod) bool {
	if d.asked[pod.UID] {
		return true
	}
	for _, progress := range d.Memory.turns {
		if why := progress.attempts[pod.UID].Why; why == drain.Leaving || why == drain.Unanswered {
			return true
		}
	}
	return false
}
