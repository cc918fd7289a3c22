// Package drain empties a Kubernetes node by eviction, without blocking.
//
// One call of [Pass] asks for the evictions that are due and returns at once
// with what remains. It keeps no state: list the node's pods and call it again,
// from any process, until nothing remains. Pods are evicted by UID and never
// deleted. Cordoning the node is left to the caller.
package drain

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Priorities from here up are reserved for the two system-critical classes.
const criticalPriority = 2_000_000_000

// Pod is what a drain needs to know of a pod, small enough to cache for a
// whole cluster. Make one with [Describe].
type Pod struct {
	Namespace string
	Name      string
	UID       types.UID
	Labels    map[string]string

	daemonSet, mirror, finished, terminating, bare, emptyDir, critical bool
}

// Describe reduces a pod to what a drain needs.
func Describe(pod *corev1.Pod) Pod {
	owner := metav1.GetControllerOfNoCopy(pod)
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return Pod{
		Namespace:   pod.Namespace,
		Name:        pod.Name,
		UID:         pod.UID,
		Labels:      pod.Labels,
		daemonSet:   owner != nil && owner.Kind == "DaemonSet",
		mirror:      mirror,
		finished:    pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
		terminating: pod.DeletionTimestamp != nil,
		bare:        owner == nil && !isOpenShiftGuard(pod),
		emptyDir:    slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }),
		critical:    pod.Spec.Priority != nil && *pod.Spec.Priority >= criticalPriority,
	}
}

// isOpenShiftGuard reports whether a pod is one of those that OpenShift runs beside each static pod of
// its control plane, so that a budget covers that. It has no owner, but its operator makes it again.
func isOpenShiftGuard(pod *corev1.Pod) bool {
	return pod.Labels["app"] == "guard" && strings.HasPrefix(pod.Namespace, "openshift-")
}

// String gives namespace/name.
func (p Pod) String() string { return p.Namespace + "/" + p.Name }

// Class is what kind of pod a drain sees.
type Class string

// The classes. A pod has the first that fits.
const (
	Mirror      Class = "Mirror"      // stays: kubelet runs it from a file
	DaemonSet   Class = "DaemonSet"   // stays: it would only come back
	Finished    Class = "Finished"    // stays: nothing of it runs
	Skipped     Class = "Skipped"     // stays: Rules.Skip matches it
	Terminating Class = "Terminating" // already leaving, so the drain waits for it
	Ordinary    Class = "Ordinary"    // evicted, unless the rules protect it
)

// Stays reports whether a drained node may still hold a pod of this class.
func (c Class) Stays() bool {
	return c == Mirror || c == DaemonSet || c == Finished || c == Skipped
}

// Rules say which pods a drain may evict. The zero value evicts no pod that would be lost for good,
// or would lose data.
type Rules struct {
	// EvictBare allows evicting pods that nothing will replace.
	EvictBare bool
	// EvictEmptyDir allows evicting pods with an emptyDir volume.
	EvictEmptyDir bool
	// Skip leaves every pod that one of these selectors matches.
	Skip []labels.Selector
}

// Classify gives the class of a pod.
func (r Rules) Classify(pod Pod) Class {
	switch {
	case pod.mirror:
		return Mirror
	case pod.daemonSet:
		return DaemonSet
	case pod.finished:
		return Finished
	case slices.ContainsFunc(r.Skip, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) }):
		return Skipped
	case pod.terminating:
		return Terminating
	}
	return Ordinary
}
