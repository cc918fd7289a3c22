package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Amount is so much of one resource: millicores of CPU, and whole units of any other.
type Amount struct {
	Name  corev1.ResourceName
	Value int64
}

// String spells it as a manifest would, such as "memory 2Gi".
func (a Amount) String() string {
	quantity := resource.NewQuantity(a.Value, resource.BinarySI)
	if a.Name == corev1.ResourceCPU {
		quantity = resource.NewMilliQuantity(a.Value, resource.DecimalSI)
	}
	return string(a.Name) + " " + quantity.String()
}

// Resources are amounts. Zero amounts are left out.
type Resources []Amount

func resourcesOf(list corev1.ResourceList) (resources Resources) {
	resources = slices.Grow(resources, len(list))
	for name, quantity := range list {
		amount := Amount{name, quantity.Value()}
		if name == corev1.ResourceCPU {
			amount.Value = quantity.MilliValue()
		}
		if amount.Value > 0 {
			resources = append(resources, amount)
		}
	}
	slices.SortFunc(resources, func(a, b Amount) int { return cmp.Compare(a.Name, b.Name) })
	return resources
}

// requestsOf counts init containers, sidecars, overhead and resizes as the scheduler does.
func requestsOf(pod *corev1.Pod) Resources {
	return resourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
}

func (r Resources) index(name corev1.ResourceName) int {
	return slices.IndexFunc(r, func(a Amount) bool { return a.Name == name })
}

// Of gives the amount of one resource.
func (r Resources) Of(name corev1.ResourceName) int64 {
	if at := r.index(name); at >= 0 {
		return r[at].Value
	}
	return 0
}

// Max gives the greater amount of each resource. It may change r.
func (r Resources) Max(other Resources) Resources {
	for _, amount := range other {
		if at := r.index(amount.Name); at >= 0 {
			r[at].Value = max(r[at].Value, amount.Value)
		} else {
			r = append(r, amount)
		}
	}
	return r
}

// onePod is what each pod takes of a node, besides its requests.
var onePod = Amount{corev1.ResourcePods, 1}

// Lacks gives an amount that a pod needs and that is not free. A node that has not reported its resources lacks nothing.
func (r Resources) Lacks(pod *Pod) (needed Amount, lacks bool) {
	for _, request := range pod.Requests {
		if len(r) > 0 && r.Of(request.Name) < request.Value {
			return request, true
		}
	}
	return onePod, len(r) > 0 && r.Of(onePod.Name) < onePod.Value
}

// FreeOn gives a node's allocatable resources, less the requests of its pods. A pod that is terminating
// does not count, since its room is about to be free.
func (s *State) FreeOn(node *Node) Resources {
	free := slices.Clone(node.Allocatable)
	take := func(amount Amount) {
		if at := free.index(amount.Name); at >= 0 {
			free[at].Value -= amount.Value
		}
	}
	for _, pod := range s.PodsOn(node.Name) {
		if !pod.Active {
			continue
		}
		take(onePod)
		for _, request := range pod.Requests {
			take(request)
		}
	}
	return free
}
