package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// SurgeSetup is what a surge depends on, and no watch shows.
type SurgeSetup struct {
	// Problem finishes the sentence "It cannot be surged, because". It is nil if the coordinator has the rights for it.
	Problem error
	// Services are those that select on the label which a surge removes.
	Services []*ServiceSelector
	// Asked is when the API server was asked.
	Asked time.Time
}

// ServiceSelector says which pods a Service selects.
type ServiceSelector struct {
	Namespace, Name string
	selector        labels.Set
}

// ServiceSelectorOf reduces a Service.
func ServiceSelectorOf(service *corev1.Service) *ServiceSelector {
	return &ServiceSelector{service.Namespace, service.Name, service.Spec.Selector}
}

// Key implements Object.
func (s *ServiceSelector) Key() Key { return Key{s.Namespace, s.Name} }

// SelectsOnHash reports whether the Service would lose a pod that is taken out of its ReplicaSet.
func (s *ServiceSelector) SelectsOnHash() bool { return s.selector.Has(HashLabel) }

// Covers reports whether the Service selects a pod.
func (s *ServiceSelector) Covers(pod *Pod) bool {
	return pod.Namespace == s.Namespace && pod.Matches(s.selector.AsSelectorPreValidated())
}
