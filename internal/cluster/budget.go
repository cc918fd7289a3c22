package cluster

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Budget is a PodDisruptionBudget. Rota uses it only to time and order evictions; the API server
// enforces it.
type Budget struct {
	Namespace, Name string
	ResourceVersion string
	// Allowed is how many evictions would pass now.
	Allowed int
	// Never means that its spec allows no eviction, however many pods are ready.
	Never bool
	// evictsUnready means that a pod which is not ready may be evicted even if Allowed is zero.
	evictsUnready bool
	selector      labels.Selector
}

// BudgetOf reduces a PodDisruptionBudget.
func BudgetOf(pdb *policyv1.PodDisruptionBudget) *Budget {
	b := &Budget{Namespace: pdb.Namespace, Name: pdb.Name, ResourceVersion: pdb.ResourceVersion}
	if pdb.Status.ObservedGeneration >= pdb.Generation {
		b.Allowed = max(0, int(pdb.Status.DisruptionsAllowed))
	}
	b.Never = slices.Contains([]string{"0", "0%"}, pdb.Spec.MaxUnavailable.String()) || pdb.Spec.MinAvailable.String() == "100%"
	policy, status := pdb.Spec.UnhealthyPodEvictionPolicy, pdb.Status
	b.evictsUnready = policy != nil && *policy == policyv1.AlwaysAllow || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	var err error
	if b.selector, err = metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err != nil {
		b.selector = labels.Nothing() // as the eviction API reads it
	}
	return b
}

// Covers reports whether the budget selects a pod.
func (b *Budget) Covers(pod *Pod) bool {
	return pod.Namespace == b.Namespace && pod.Matches(b.selector)
}

// SelectsOnHash reports whether the budget would lose a pod that is taken out of its ReplicaSet.
func (b *Budget) SelectsOnHash() bool {
	requirements, _ := b.selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == HashLabel })
}

// Key implements Object.
func (b *Budget) Key() Key { return Key{b.Namespace, b.Name} }
