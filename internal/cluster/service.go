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
	Services []*Service
	// Asked is when the API server was asked.
	Asked time.Time
}

// Service is a Service's selector.
type Service struct {
	Namespace, Name string
	selector        labels.Set
}

// ServiceOf reduces a Service.
func ServiceOf(service *corev1.Service) *Service {
	return &Service{service.Namespace, service.Name, service.Spec.Selector}
}

// Key implements Object.
func (s *Service) Key() Key { return Key{s.Namespace, s.Name} }

// SelectsOnHash reports whether the Service would lose a pod that is taken out of its ReplicaSet.
func (s *Service) SelectsOnHash() bool { return s.selector.Has(HashLabel) }

// Covers reports whether the Service selects a pod.
func (s *Service) Covers(pod *Pod) bool {
	return pod.Namespace == s.Namespace && pod.Matches(s.selector.AsSelectorPreValidated())
}
