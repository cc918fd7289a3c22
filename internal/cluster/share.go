package cluster

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
)

// siblingCacheSize is more than the largest cluster has at work.
const siblingCacheSize = 1 << 14

// SharingPodOf returns a PodOf whose pods share what they have in common with
// a sibling. Their labels alone would otherwise be half of a coordinator's memory.
func SharingPodOf() func(*corev1.Pod) *Pod {
	siblings := lru.New(siblingCacheSize)
	return func(full *corev1.Pod) *Pod {
		pod := PodOf(full)
		if pod.Owner.UID == "" || pod.Batch { // which seldom have siblings
			return pod
		}
		if known, ok := siblings.Get(pod.Owner); ok {
			if sibling := known.(*Pod); sibling.Namespace == pod.Namespace && maps.Equal(sibling.Labels, pod.Labels) {
				pod.Namespace, pod.Owner, pod.Labels = sibling.Namespace, sibling.Owner, sibling.Labels
				return pod
			}
		}
		siblings.Add(pod.Owner, pod)
		return pod
	}
}
