package action

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// The writes to a pod, which are all part of a surge.
const (
	Detach   Step = "detach"    // takes it out of its ReplicaSet, which then makes another
	Reattach Step = "reattach"  // gives it its label back, so that the ReplicaSet adopts it
	EndSurge Step = "end-surge" // removes rota/surged from a pod that has been adopted
)

// WritePod changes a pod, unless it or its Node has changed since the decision.
type WritePod struct {
	Step Step
	Pod  *cluster.Pod
	// NodeVersion is the resourceVersion of the pod's Node, whose turn says whether the pod may be detached. It is empty if the Node is gone.
	NodeVersion string
}

// Subject implements Action.
func (a WritePod) Subject() string { return a.Pod.Node }

// Patch gives the write's merge patch.
func (a WritePod) Patch() ([]byte, error) {
	hash, surged := a.Pod.Labels[cluster.HashLabel], a.Pod.Annotations().Surged
	switch a.Step {
	case Detach:
		return cluster.PodPatch(a.Pod, "", &protocol.Surged{Hash: hash, ReplicaSet: a.Pod.Owner.Name, UID: string(a.Pod.Owner.UID)})
	case Reattach:
		return cluster.PodPatch(a.Pod, surged.Hash, surged)
	default:
		return cluster.PodPatch(a.Pod, hash, nil)
	}
}
