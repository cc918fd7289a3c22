package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Term requires that a pod run in a topology domain that has certain other pods, or with Anti has none of them.
type Term struct {
	Anti        bool
	TopologyKey string
	selector    labels.Selector
	// namespaces is nil for all of them.
	namespaces []string
}

// Matches reports whether a pod is one of those that the term is about.
func (t Term) Matches(pod *Pod) bool {
	return (t.namespaces == nil || slices.Contains(t.namespaces, pod.Namespace)) && pod.Matches(t.selector)
}

// termsOf leaves out the terms that depend on the labels of namespaces, or on labels that a pod
// gets when it is created. Rota then assumes that the pod can move, and so waits for it to.
func termsOf(namespace string, affinity *corev1.Affinity) (terms []Term) {
	add := func(anti bool, required []corev1.PodAffinityTerm) {
		for _, term := range required {
			selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
			if err != nil || term.NamespaceSelector.Size() > 0 || len(term.MatchLabelKeys)+len(term.MismatchLabelKeys) > 0 {
				continue
			}
			namespaces := term.Namespaces
			if term.NamespaceSelector != nil {
				namespaces = nil
			} else if len(namespaces) == 0 {
				namespaces = []string{namespace}
			}
			terms = append(terms, Term{Anti: anti, TopologyKey: term.TopologyKey, selector: selector, namespaces: namespaces})
		}
	}
	if affinity != nil && affinity.PodAffinity != nil {
		add(false, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if affinity != nil && affinity.PodAntiAffinity != nil {
		add(true, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}
