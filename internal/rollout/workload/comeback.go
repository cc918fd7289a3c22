package workload

// This file answers whether an evicted pod would come back.

import (
	"fmt"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
)

// moment is when a question about a pod is asked.
type moment bool

const (
	beforeCordon moment = false
	inDrain      moment = true
)

// whyNever gives a clause that says why the replacement would not come, even with the pod's own node back. It is empty if it would.
func (r replacement) whyNever(when moment) string {
	replacer, own := r.workload.Replacer(r.of), r.view.Node(r.of.Node)
	switch {
	case replacer == nil && !r.workload.Custom(): // no pod is wanted
		return ""
	case replacer != nil && replacer.Refused():
		return fmt.Sprintf("its controller cannot create pods (%s)", phrase.Clause(replacer.Failure))
	case own != nil && !r.fits(own) && !r.hasAPlace():
		return "its node selector, affinity, tolerations and volumes fit no node that is in service, not even its own"
	}
	return r.awaitedSibling(when)
}

// awaitedSibling gives a clause about the pod that keeps a StatefulSet from replacing this one with a pod that works, or is empty.
func (r replacement) awaitedSibling(when moment) string {
	replacer := r.workload.Replacer(r.of)
	if replacer == nil || replacer.Set == nil {
		return ""
	}
	set, ordinal, pods := replacer.Set, r.of.Ordinal(), r.workload.Pods
	failing := func(pod *cluster.Pod) bool { return pod.Active && pod.Node != "" && !pod.Ready }
	if set.Ordered {
		// In a drain, a pod that has no node may be waiting for the drain itself to end.
		lowerReady := count(pods, func(pod *cluster.Pod) bool { return pod.Ordinal() < ordinal && r.view.serving(pod) })
		if at := slices.IndexFunc(pods, func(pod *cluster.Pod) bool { return pod.Ordinal() < ordinal && failing(pod) }); at >= 0 {
			return fmt.Sprintf("the StatefulSet makes its pods in order, and %s is not ready", pods[at].Name)
		} else if when == beforeCordon && lowerReady < ordinal-set.FirstOrdinal {
			return "the StatefulSet makes its pods in order, and one before it is not running"
		}
	}
	updated := func(pod *cluster.Pod) bool { return pod.Revision() == set.Revision }
	if set.Revision == "" || updated(r.of) || ordinal < set.FirstUpdated || slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return updated(pod) && pod.Ready }) {
		return ""
	}
	if at := slices.IndexFunc(pods, func(pod *cluster.Pod) bool { return updated(pod) && failing(pod) }); at >= 0 {
		return fmt.Sprintf("the StatefulSet would make it from a new template, whose pod %s is not ready", pods[at].Name)
	}
	return ""
}
