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
	return pod.Ready && (pod.Crashed == 0 || v.Reached(time.Unix(pod.Crashed, 0).Add(crashLoopWindow)))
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

// roll is the Lease's record of the roll, which is empty while the Lease is missing.
func (v View) roll() *protocol.Roll {
	if v.Lease == nil {
		return &protocol.Roll{}
	}
	return &v.Lease.Roll
}

// workloadOf gives the workload that would have to replace a pod. It reports false for a pod that
// needs no replacement: one that has no owner, runs to an end, or belongs to its node.
func (v View) workloadOf(pod *cluster.Pod) (record protocol.Workload, workload cluster.Workload, ok bool) {
	owner := v.WorkloadOwner(pod)
	if owner.UID == "" || pod.Batch || DaemonOf(pod) != (protocol.NodeDaemon{}) {
		return record, workload, false
	}
	workload = v.Workload(pod.Namespace, owner)
	return protocol.Workload{Kind: string(owner.Kind), Namespace: pod.Namespace, Name: owner.Name, UID: string(owner.UID)}, workload, !workload.Gone
}

// wants is how many pods a workload should have. A custom resource does not say, so it is taken
// to want as many as it has now, had ready when the record was made, or had before an earlier turn.
func (v View) wants(record protocol.Workload, workload cluster.Workload) int {
	if !workload.Custom() {
		return workload.Wants
	}
	// A pod that is terminating may not have been replaced yet, so it shows at least that one is not enough.
	terminating := count(workload.Pods, func(pod *cluster.Pod) bool { return pod.Class() == drain.Terminating })
	active := count(workload.Pods, isActive)
	wants := max(record.Ready, active, min(2, active+terminating))
	if before := protocol.FindWorkload(v.roll().Unrecovered, record.UID); before != nil {
		wants = max(wants, before.Ready)
	}
	return wants
}

func isActive(pod *cluster.Pod) bool { return pod.Active }

func count(pods []*cluster.Pod, counts func(*cluster.Pod) bool) (n int) {
	for _, pod := range pods {
		if counts(pod) {
			n++
		}
	}
	return n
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

// displacedByAnotherTurn reports whether the turn of some other node found a
// workload with all its pods, and is taking pods from it.
func (v View) displacedByAnotherTurn(node, uid string) bool {
	return v.recordOfAnotherTurn(node, uid) != nil
}

// recordOfAnotherTurn gives that turn's record of the workload, or nil.
func (v View) recordOfAnotherTurn(node, uid string) *protocol.Workload {
	for _, displaced := range v.DisplacedBySlots(uid) {
		if displaced.Node != node {
			return displaced.Workload
		}
	}
	return nil
}
