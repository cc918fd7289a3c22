// Package workload answers what a turn does to the apps on its node: which pods
// are serving, which one is the last that is ready, and when an app has recovered.
package workload

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/pkg/drain"
)

// crashLoopWindow is how long after a crash a pod still counts as crash-looping.
// It is twice kubelet's longest wait between restarts.
const crashLoopWindow = 10 * time.Minute

// View is a view of the cluster that also knows of evictions that the cache does not show yet.
type View struct {
	view.View
	// Leaving are the pods that have been evicted, or may have been.
	Leaving map[types.UID]bool
}

// steady reports whether a pod is ready, and not just between two crashes.
func (v View) steady(pod *cluster.Pod) bool {
	return pod.Ready && (pod.Crashed == 0 || v.Now().Sub(time.Unix(pod.Crashed, 0)) > crashLoopWindow)
}

// serving reports whether a pod is really ready. Its status is not believed if its
// node is down or about to be, or if that status is from before the node's reboot.
func (v View) serving(pod *cluster.Pod) bool {
	node := v.Node(pod.Node)
	switch {
	case !pod.Ready || node == nil || !node.Ready:
		return false
	case node.Turn == nil:
		return true
	}
	switch node.Turn.Phase {
	case protocol.Rebooting:
		return false
	case protocol.Verifying, protocol.Settling, protocol.Released:
		return ReadySinceReboot(pod, node.Turn)
	default:
		return true
	}
}

// ReadySinceReboot reports whether a pod on a turn's node is ready in a container
// from the new boot. kubelet can show a pod as it was before the reboot for a while.
func ReadySinceReboot(pod *cluster.Pod, record *protocol.Turn) bool {
	return pod.Ready && !slices.Contains(record.Baseline.Containers, pod.Container)
}

// lookUp gives the present state of a workload that a turn has recorded.
func (v View) lookUp(record protocol.Workload) cluster.Workload {
	return v.Workload(record.Namespace, cluster.Owner{Kind: cluster.Kind(record.Kind), Name: record.Name, UID: types.UID(record.UID)})
}

// DaemonOf gives the DaemonSet or the static pod that a pod stands for. It is zero for any other pod.
func DaemonOf(pod *cluster.Pod) protocol.NodeDaemon {
	switch {
	case pod.Class() == drain.Mirror:
		return protocol.NodeDaemon{Static: true, Namespace: pod.Namespace, Name: pod.Name}
	case pod.Owner.Kind == cluster.KindDaemonSet:
		return protocol.NodeDaemon{Namespace: pod.Namespace, Name: pod.Owner.Name}
	}
	return protocol.NodeDaemon{}
}

// WasRecreated reports whether a pod on a turn's node replaces one that the turn
// has evicted from it. Evicting such a pod too would go on for ever. The record may be nil.
func WasRecreated(pod *cluster.Pod, record *protocol.Turn) bool {
	if !pod.IgnoresCordon || record == nil {
		return false
	}
	originals, known := record.Baseline.IgnoringCordon[string(pod.Owner.UID)]
	return known && !slices.Contains(originals, string(pod.UID))
}

// couldMove reports whether some node other than its own fits a pod's template and
// volumes. A node that Rota has cordoned counts, since it will be back.
func (v View) couldMove(pod *cluster.Pod, workload cluster.Workload) bool {
	volumes := v.VolumesOf(pod)
	return slices.ContainsFunc(v.AllNodes(), func(node *cluster.Node) bool {
		cordonedByRota := node.Turn != nil && node.Turn.Marks.Cordon && !node.Turn.Phase.Ended()
		fits := func(c *cluster.Controller) bool {
			return c.Replicas > 0 && c.Placement.Selects(node) && c.Placement.Tolerates(node)
		}
		return node.Name != pod.Node && (node.Schedulable() || cordonedByRota) &&
			(len(workload.Controllers) == 0 || slices.ContainsFunc(workload.Controllers, fits)) &&
			!slices.ContainsFunc(volumes, func(volume *cluster.Volume) bool { return !volume.Reaches(node) })
	})
}

// displacedByAnotherTurn reports whether the turn of some other node found a
// workload with all its pods, and is taking pods from it.
func (v View) displacedByAnotherTurn(node, uid string) bool {
	return slices.ContainsFunc(v.Lease.Slots, func(slot protocol.Slot) bool {
		holder := v.Node(slot.Node)
		if holder == nil || holder.Name == node || holder.Turn == nil {
			return false
		}
		its := protocol.FindWorkload(holder.Turn.Baseline.Workloads, uid)
		return its != nil && !its.Short
	})
}
