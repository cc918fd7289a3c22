package cluster

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/pkg/drain"
)

// CoordinatorAccount is the service account by which coordinator pods are known.
const CoordinatorAccount = "rota-coordinator"

// Pod is a pod.
type Pod struct {
	drain.Pod
	Node  string
	Owner Owner
	// Container is a digest of the first container's id, which no reboot keeps.
	Container string
	// Ready is never set on a pod that is terminating or has finished.
	Ready bool
	// Returner means that a cordon does not keep this pod's replacement away.
	Returner bool
	// Coordinator means that the pod runs as CoordinatorAccount, in any namespace.
	Coordinator bool
}

// Owner is the object that controls another. It is zero if none does.
type Owner struct {
	Kind Kind
	Name string
	UID  types.UID
}

// Kind is the kind of an owner.
type Kind string

// The kinds that Rota tells apart.
const (
	KindDaemonSet Kind = "DaemonSet"
)

// PodOf reduces a pod.
func PodOf(pod *corev1.Pod) *Pod {
	return &Pod{
		Pod:         drain.Describe(pod),
		Node:        pod.Spec.NodeName,
		Owner:       ownerOf(pod),
		Container:   containerDigest(pod),
		Ready:       isReady(pod),
		Returner:    tolerates(pod.Spec.Tolerations, cordonTaint) || namesItsNode(pod),
		Coordinator: pod.Spec.ServiceAccountName == CoordinatorAccount,
	}
}

// Key implements Object.
func (p *Pod) Key() Key { return Key{p.Namespace, p.Name} }

// Class is the pod's class when nothing is skipped.
func (p *Pod) Class() drain.Class { return drain.Rules{}.Classify(p.Pod) }

func ownerOf(object metav1.Object) Owner {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return Owner{}
	}
	return Owner{Kind: Kind(ref.Kind), Name: ref.Name, UID: ref.UID}
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
}

func containerDigest(pod *corev1.Pod) string {
	if len(pod.Status.ContainerStatuses) == 0 || pod.Status.ContainerStatuses[0].ContainerID == "" {
		return ""
	}
	digest := fnv.New32a()
	digest.Write([]byte(pod.Status.ContainerStatuses[0].ContainerID))
	return fmt.Sprintf("%08x", digest.Sum32())
}

// namesItsNode tells a pod created on its node from a scheduled one: a binding
// leaves no manager on spec.nodeName.
func namesItsNode(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`))
	})
}
