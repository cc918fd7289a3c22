package rollout

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

const (
	// crashMemory is twice kubelet's longest wait between restarts.
	crashMemory = 10 * time.Minute
	// doubtLasts outlasts the API server's own limit on a request.
	doubtLasts = 90 * time.Second
)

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

func findWorkload(workloads []protocol.Workload, uid types.UID) *protocol.Workload {
	if at := slices.IndexFunc(workloads, func(w protocol.Workload) bool { return w.UID == string(uid) }); at >= 0 {
		return &workloads[at]
	}
	return nil
}

// displaced describes the workload that loses this pod, if that is to be made good.
func (t turn) displaced(pod *cluster.Pod) (record protocol.Workload, ok bool) {
	owner := t.WorkloadOwner(pod)
	if owner.UID == "" || pod.Batch || !pod.Ready || residentOf(pod) != (protocol.NodeDaemon{}) {
		return record, false
	}
	workload := t.Workload(pod.Namespace, owner)
	record = protocol.Workload{Kind: string(owner.Kind), Namespace: pod.Namespace, Name: owner.Name, UID: string(owner.UID)}
	var serving int
	for _, sibling := range workload.Pods {
		if !t.serving(sibling) {
			continue
		}
		if serving++; !t.steady(sibling) {
			continue
		}
		record.Ready++
		if sibling.Node == t.node.Name && !t.couldMove(sibling, workload) {
			record.Pinned++
		}
	}
	// What Rota has evicted, in this turn or an earlier one, is no shortage of its own.
	record.Short = serving < workload.Wants && !t.displacedByAnother(owner.UID) && findWorkload(t.books.Roll.Unrecovered, owner.UID) == nil
	return record, !workload.Gone
}

// displacedByAnother reports whether another holder found the workload whole, and is taking pods from it.
func (t turn) displacedByAnother(uid types.UID) bool {
	return slices.ContainsFunc(t.books.Slots, func(slot protocol.Slot) bool {
		holder := t.Node(slot.Node)
		if holder == nil || holder == t.node || holder.Turn == nil {
			return false
		}
		its := findWorkload(holder.Turn.Baseline.Workloads, uid)
		return its != nil && !its.Short
	})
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
	record := findWorkload(t.record.Baseline.Workloads, t.WorkloadOwner(pod).UID)
	if record == nil || record.Short || !pod.Ready {
		return nil
	}
	workload := t.workload(*record)
	wants := workload.Wants
	if len(workload.Controllers) == 0 && !workload.Gone {
		wants = record.Ready
	}
	// A pod that came back to a draining node is about to go down with it.
	another := func(other *cluster.Pod) bool {
		return other.UID != pod.UID && t.serving(other) && !t.mayBeLeaving(other) && !t.aboard(other)
	}
	// A pod with nowhere to go need not wait, unless its sibling is only away with another holder.
	if wants < 2 || slices.ContainsFunc(workload.Pods, another) || !t.couldMove(pod, workload) && !t.displacedByAnother(types.UID(record.UID)) {
		return nil
	}
	return record
}

func (d *decider) aboard(pod *cluster.Pod) bool {
	record := d.Node(pod.Node).Turn
	return record != nil && record.Phase == protocol.Draining && cameBack(pod, record)
}

// mayBeLeaving covers the time before the cache shows an eviction.
func (d *decider) mayBeLeaving(pod *cluster.Pod) bool {
	if d.asked[pod.UID] {
		return true
	}
	for _, progress := range d.Memory.turns {
		asked := progress.attempts[pod.UID]
		if asked.Why == drain.Leaving || asked.Why == drain.Unanswered && !d.reached(asked.at.Add(doubtLasts)) {
			return true
		}
	}
	return false
}
