package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
)

// siblingCacheSize is how many owners, and how many nodes, SharingPodOf remembers a pod for. It is more than
// the number of owners with running pods in the largest cluster.
const siblingCacheSize = 1 << 14

// SharingPodOf returns a function like PodOf, whose pods share their labels, namespace, owner and requests in
// memory with another pod of the same owner, and their node's name with its other pods. The labels alone
// would otherwise take half of a coordinator's memory.
func SharingPodOf() func(*corev1.Pod) *Pod {
	siblings, nodes := lru.New(siblingCacheSize), lru.New(siblingCacheSize)
	return func(full *corev1.Pod) *Pod {
		pod := PodOf(full)
		if name, ok := nodes.Get(pod.Node); ok {
			pod.Node = name.(string)
		} else {
			nodes.Add(pod.Node, pod.Node)
		}
		if pod.Owner.UID == "" || pod.Batch { // batch pods seldom have siblings
			return pod
		}
		if known, ok := siblings.Get(*pod.Owner); ok {
			if sibling := known.(*Pod); sibling.Namespace == pod.Namespace && maps.Equal(sibling.Labels, pod.Labels) {
				pod.Namespace, pod.Owner, pod.Labels = sibling.Namespace, sibling.Owner, sibling.Labels
				if slices.Equal(sibling.Requests, pod.Requests) {
					pod.Requests = sibling.Requests
				}
				return pod
			}
		}
		siblings.Add(*pod.Owner, pod)
		return pod
	}
}
