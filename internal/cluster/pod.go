package cluster

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// CoordinatorAccount is the service account by which coordinator pods are known.
const CoordinatorAccount = "rota-coordinator"

// Pod is a pod, reduced to what decisions need.
type Pod struct {
	drain.Pod
	ResourceVersion string
	Node            string
	// Owner is never nil. It is a pointer so that an owner's pods can share it.
	Owner *Owner
	// Requests are empty once it has ended.
	Requests Resources
	// Container is a digest of the first container's id. A reboot always changes it, so it shows
	// whether the pod's status is from before the reboot.
	Container string
	// Claims are the names of its PersistentVolumeClaims.
	Claims []string
	// NotReadyReason is what the scheduler or kubelet says about why it is not ready.
	NotReadyReason string
	// Crashed is when a container that keeps restarting last ended, in Unix seconds.
	Crashed int64
	// Created and ReadySince are in Unix seconds too.
	Created, ReadySince int64
	// Placement is set only if Rota has no template to read: a custom resource owns the pod, or it runs to an end.
	Placement   *Placement
	annotations *PodAnnotations
	// tolerations leaves out those that every pod gets.
	tolerations []corev1.Toleration
	// Active means neither terminating nor finished. Only an active pod is Running or Ready.
	Active, Running, Ready bool
	// Essential means that other pods on its node may not work without it: it has a critical priority, or the host's network.
	Essential bool
	// Batch means that it runs to an end, as a Job's pod does.
	Batch bool
	// IgnoresCordon means that a cordon does not keep this pod's replacement away.
	IgnoresCordon bool
	// Coordinator means that the pod runs as CoordinatorAccount, in any namespace.
	Coordinator bool
}

// Owner is the object that controls another. It is zero if none does.
type Owner struct {
	Kind Kind
	Name string
	UID  types.UID
	// APIVersion serves only to record an Event on it.
	APIVersion string
}

// Kind is the kind of an owner, followed by its group unless it is built in.
type Kind string

// The kinds that Rota tells apart.
const (
	KindDaemonSet   Kind = "DaemonSet"
	KindDeployment  Kind = "Deployment"
	KindReplicaSet  Kind = "ReplicaSet"
	KindStatefulSet Kind = "StatefulSet"
	KindJob         Kind = "Job"
)

// PodOf reduces a pod.
func PodOf(pod *corev1.Pod) *Pod {
	annotations := annotationsOf(pod)
	if annotations != nil && annotations.Surged != nil && !annotations.Adopted {
		pod = withReplicaSet(*pod, *annotations.Surged)
	}
	p := &Pod{
		annotations:     annotations,
		ResourceVersion: pod.ResourceVersion,
		Active:          pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed,
		Created:         pod.CreationTimestamp.Unix(),
		Claims:          claimsOf(pod),
		Pod:             drain.Describe(pod),
		Node:            pod.Spec.NodeName,
		Owner:           new(ownerOf(pod)),
		Container:       containerDigest(pod),
		IgnoresCordon:   tolerates(pod.Spec.Tolerations, cordonTaint) || createdWithNodeName(pod),
		Coordinator:     pod.Spec.ServiceAccountName == CoordinatorAccount,
	}
	p.Batch = p.Owner.Kind == KindJob || pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
	p.ReadySince, p.Ready = readiness(pod)
	p.Running = p.Active && pod.Status.Phase != corev1.PodPending
	p.Essential = pod.Spec.HostNetwork || strings.HasPrefix(pod.Spec.PriorityClassName, "system-")
	if p.Owner.UID != "" && !p.Batch && !p.Class().Stays() {
		p.tolerations = ownTolerations(pod)
		if p.Owner.Kind != KindReplicaSet && p.Owner.Kind != KindStatefulSet {
			p.Placement = placementOfPod(pod)
		}
	}
	if p.Active {
		p.Requests = requestsOf(pod)
	}
	if p.Active && p.Batch {
		p.Placement = placementOfPod(pod)
	}
	if p.Active && !p.Ready {
		p.NotReadyReason = notReadyReason(pod)
	}
	for _, container := range pod.Status.ContainerStatuses {
		// A single restart is not counted, since a reboot of the node causes one.
		if last := container.LastTerminationState.Terminated; last != nil && container.RestartCount > 1 {
			p.Crashed = max(p.Crashed, last.FinishedAt.Unix())
		}
	}
	return p
}

// withReplicaSet gives a surged pod the owner that it had, so that it goes on counting for its workload, and is not taken for a bare pod.
func withReplicaSet(pod corev1.Pod, surged protocol.Surged) *corev1.Pod {
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "apps/v1", Kind: string(KindReplicaSet), Name: protocol.Clean(surged.ReplicaSet), UID: types.UID(surged.UID), Controller: new(true),
	}}
	return &pod
}

// OfCustomResource reports whether a custom resource owns the pod directly, and keeps it running.
func (p *Pod) OfCustomResource() bool { return p.Placement != nil && !p.Batch }

func ownTolerations(pod *corev1.Pod) (own []corev1.Toleration) {
	for _, toleration := range pod.Spec.Tolerations {
		if !comesAndGoes(toleration.Key) {
			own = append(own, toleration)
		}
	}
	return own
}

func placementOfPod(pod *corev1.Pod) *Placement {
	placement := placementOf(pod.Namespace, &pod.Spec)
	if !createdWithNodeName(pod) {
		placement.nodeName = ""
	}
	return &placement
}

// Ordinal is the number in the name of a StatefulSet's pod.
func (p *Pod) Ordinal() int {
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(p.Name, p.Owner.Name+"-"))
	return ordinal
}

// Revision is that of the template from which a StatefulSet made the pod.
func (p *Pod) Revision() string { return p.Labels[appsv1.StatefulSetRevisionLabel] }

func claimsOf(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

func notReadyReason(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return protocol.Clean(condition.Message)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return protocol.Clean(strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": "))
		}
	}
	return ""
}

// Key implements Object.
func (p *Pod) Key() Key { return Key{p.Namespace, p.Name} }

// Matches reports whether a selector picks the pod.
func (p *Pod) Matches(selector labels.Selector) bool { return selector.Matches(labels.Set(p.Labels)) }

// Class returns how a drain treats the pod if no rule skips it.
func (p *Pod) Class() drain.Class { return drain.Rules{}.Classify(p.Pod) }

func ownerOf(object metav1.Object) Owner {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return Owner{}
	}
	kind := ref.Kind
	if group, _, grouped := strings.Cut(ref.APIVersion, "/"); grouped && group != "apps" && group != "batch" {
		kind += "." + group
	}
	return Owner{Kind: Kind(kind), Name: ref.Name, UID: ref.UID, APIVersion: ref.APIVersion}
}

func readiness(pod *corev1.Pod) (since int64, ready bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime.Unix(), pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning
		}
	}
	return 0, false
}

func containerDigest(pod *corev1.Pod) string {
	if len(pod.Status.ContainerStatuses) == 0 || pod.Status.ContainerStatuses[0].ContainerID == "" {
		return ""
	}
	digest := fnv.New32a()
	digest.Write([]byte(pod.Status.ContainerStatuses[0].ContainerID))
	return fmt.Sprintf("%08x", digest.Sum32())
}

// createdWithNodeName reports whether the pod was created with spec.nodeName set, and so bypassed
// the scheduler. managedFields shows this, because the scheduler's binding leaves no manager on
// that field.
func createdWithNodeName(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`))
	})
}
