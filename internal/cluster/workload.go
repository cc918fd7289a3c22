package cluster

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
)

// Controller is a Deployment, a ReplicaSet or a StatefulSet.
type Controller struct {
	Namespace, Name string
	UID             types.UID
	Owner           Owner
	// Replicas is how many pods it wants: none, once it is being deleted.
	Replicas  int
	Placement Placement
	// Failure is what its own status says about why it cannot create pods.
	Failure string
	// Set is nil unless it is a StatefulSet.
	Set *StatefulSet
	// NoSurge quotes the part of a Deployment's strategy that forbids it an extra pod. It is empty if there is none.
	NoSurge string
	// MinReady is a Deployment's minReadySeconds.
	MinReady time.Duration
}

// StatefulSet is what decides whether a StatefulSet makes a pod again, and from which template.
type StatefulSet struct {
	// Ordered means that it makes a pod only once all those with a lower ordinal are ready.
	Ordered      bool
	FirstOrdinal int
	// A new pod gets Revision, if its ordinal is at least FirstUpdated.
	Revision     string
	FirstUpdated int
}

// Refused reports whether the API server refuses the controller's new pods. A full quota does not count, since an eviction makes room in it.
func (c *Controller) Refused() bool {
	return c.Failure != "" && !strings.Contains(c.Failure, "exceeded quota")
}

// Key implements Object.
func (c *Controller) Key() Key { return Key{c.Namespace, c.Name} }

func controllerOf(meta *metav1.ObjectMeta, replicas *int32, spec *corev1.PodSpec) *Controller {
	c := &Controller{Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, Owner: ownerOf(meta)}
	if replicas != nil && *replicas > 0 && meta.DeletionTimestamp == nil {
		c.Replicas, c.Placement = int(*replicas), placementOf(meta.Namespace, spec)
	}
	return c
}

// DeploymentOf reduces a Deployment.
func DeploymentOf(d *appsv1.Deployment) *Controller {
	c := controllerOf(&d.ObjectMeta, d.Spec.Replicas, &d.Spec.Template.Spec)
	c.MinReady = time.Duration(d.Spec.MinReadySeconds) * time.Second
	if strategy := d.Spec.Strategy; strategy.Type == appsv1.RecreateDeploymentStrategyType {
		c.NoSurge = "the strategy Recreate"
	} else if update := strategy.RollingUpdate; update != nil && strings.TrimSuffix(update.MaxSurge.String(), "%") == "0" {
		c.NoSurge = "maxSurge: 0"
	}
	return c
}

// StatefulSetOf reduces a StatefulSet.
func StatefulSetOf(s *appsv1.StatefulSet) *Controller {
	set := &StatefulSet{Ordered: s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement, Revision: s.Status.UpdateRevision}
	if s.Spec.Ordinals != nil {
		set.FirstOrdinal = int(s.Spec.Ordinals.Start)
	}
	if update := s.Spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil {
		set.FirstUpdated = set.FirstOrdinal + int(*update.Partition)
	}
	c := controllerOf(&s.ObjectMeta, s.Spec.Replicas, &s.Spec.Template.Spec)
	c.Set = set
	return c
}

// ReplicaSetOf reduces a ReplicaSet.
func ReplicaSetOf(r *appsv1.ReplicaSet) *Controller {
	c := controllerOf(&r.ObjectMeta, r.Spec.Replicas, &r.Spec.Template.Spec)
	for _, condition := range r.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue {
			c.Failure = protocol.Clean(condition.Message)
		}
	}
	return c
}

// Workload is what keeps a number of pods running, across rollouts.
type Workload struct {
	// Controllers is empty for a custom resource that owns pods directly. Rota then knows only its
	// pods.
	Controllers []*Controller
	Pods        []*Pod
	Wants       int
	// Gone means that it has been deleted.
	Gone bool
}

// Custom reports whether a custom resource owns the pods directly, so that Rota cannot see how many it wants.
func (w Workload) Custom() bool { return len(w.Controllers) == 0 && !w.Gone }

// Replacer returns the controller that would replace one of the workload's pods, or nil if none wants any.
// It is the pod's own unless that is scaled to zero, as an old ReplicaSet is at the end of a rollout.
func (w Workload) Replacer(pod *Pod) (replacer *Controller) {
	for _, c := range w.Controllers {
		if c.Replicas > 0 && (replacer == nil || c.UID == pod.Owner.UID) {
			replacer = c
		}
	}
	return replacer
}

// WorkloadOwner returns the owner that stands for a pod's workload. For the pod of a ReplicaSet,
// that is the Deployment or custom resource that owns the ReplicaSet, if there is one.
func (s *State) WorkloadOwner(pod *Pod) Owner {
	if set := s.ReplicaSetOf(pod); set != nil && set.Owner.UID != "" {
		return set.Owner
	}
	return *pod.Owner
}

// ReplicaSetOf returns the ReplicaSet that owns a pod, or nil.
func (s *State) ReplicaSetOf(pod *Pod) *Controller {
	if pod.Owner.Kind != KindReplicaSet {
		return nil
	}
	return controller(s.ReplicaSets, pod.Namespace, *pod.Owner)
}

// DeploymentOf returns the Deployment that owns a pod's ReplicaSet, or nil.
func (s *State) DeploymentOf(pod *Pod) *Controller {
	return controller(s.Deployments, pod.Namespace, s.WorkloadOwner(pod))
}

// Workload returns the current controllers and pods of an owner that WorkloadOwner returned.
func (s *State) Workload(namespace string, owner Owner) Workload {
	w := Workload{Pods: s.PodsOf(owner.UID)}
	for _, set := range s.ReplicaSets.group(0, string(owner.UID)) {
		w.Controllers = append(w.Controllers, set)
		w.Pods = append(w.Pods[:len(w.Pods):len(w.Pods)], s.PodsOf(set.UID)...)
		w.Wants += set.Replicas
	}
	var table *Table[*Controller]
	switch owner.Kind {
	case KindDeployment:
		table = s.Deployments
	case KindStatefulSet:
		table = s.StatefulSets
	case KindReplicaSet:
		table = s.ReplicaSets
	default:
		return w
	}
	top := controller(table, namespace, owner)
	if top == nil {
		return Workload{Gone: true}
	}
	w.Controllers, w.Wants = append(w.Controllers, top), top.Replicas
	return w
}

func controller(table *Table[*Controller], namespace string, owner Owner) *Controller {
	if c := table.Get(Key{namespace, owner.Name}); c != nil && c.UID == owner.UID {
		return c
	}
	return nil
}
