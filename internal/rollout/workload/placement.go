package workload

// This file predicts where a pod's replacement could run, from its spec.

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// replacement is the pod that would take the place of another.
type replacement struct {
	view      View
	of        *cluster.Pod
	workload  cluster.Workload
	placement cluster.Placement
	volumes   []*cluster.Volume
	// beside means that it would start while the other still runs.
	beside bool
}

func (v View) replacementOf(pod *cluster.Pod, workload cluster.Workload) replacement {
	r := replacement{view: v, of: pod, workload: workload, volumes: v.VolumesOf(pod)}
	if replacer := workload.Replacer(pod); replacer != nil {
		r.placement = replacer.Placement.Like(pod)
	} else if pod.Placement != nil {
		r.placement = *pod.Placement
	}
	return r
}

// fits reports whether a node suits the replacement's selector, node affinity, tolerations and volumes.
func (r replacement) fits(node *cluster.Node) bool {
	return r.placement.Tolerates(node) && r.placement.Selects(node) &&
		!slices.ContainsFunc(r.volumes, func(volume *cluster.Volume) bool { return !volume.Reaches(node) })
}

// elsewhere gives a node, among those that pass a test, on which the replacement could start
// while the workload's other pods stay where they are. It is nil if only the pod's own node will do.
func (r replacement) elsewhere(among func(*cluster.Node) bool) *cluster.Node {
	if r.sharesAnAttachment() {
		return nil
	}
	return r.firstNode(func(node *cluster.Node) bool { return node.Name != r.of.Node && among(node) && r.startsOn(node) })
}

// firstNode gives a node that passes a test, or nil. It starts at the pod's own, since the nodes of a pool tend to be neighbours by name.
func (r replacement) firstNode(test func(*cluster.Node) bool) *cluster.Node {
	nodes := r.view.AllNodes()
	own, _ := slices.BinarySearchFunc(nodes, r.of.Node, func(n *cluster.Node, name string) int { return strings.Compare(n.Name, name) })
	for _, part := range [][]*cluster.Node{nodes[own:], nodes[:own]} {
		if at := slices.IndexFunc(part, test); at >= 0 {
			return part[at]
		}
	}
	return nil
}

// startsOn is fits, with affinity and anti-affinity to the pods that run now.
func (r replacement) startsOn(node *cluster.Node) bool {
	return r.fits(node) && !slices.ContainsFunc(r.placement.Terms, func(term cluster.Term) bool { return !r.satisfies(term, node) })
}

// hasAPlace reports whether some node that is in service would take the replacement.
func (r replacement) hasAPlace() bool {
	return r.firstNode(func(n *cluster.Node) bool { return n.InService() && r.fits(n) && !r.isKeptOff(n) }) != nil
}

// isKeptOff reports whether anti-affinity to the pods that run now rules a node out.
func (r replacement) isKeptOff(node *cluster.Node) bool {
	return slices.ContainsFunc(r.placement.Terms, func(term cluster.Term) bool { return term.Anti && !r.satisfies(term, node) })
}

// sharesAnAttachment reports whether another pod of the workload keeps one of the volumes on the pod's node.
func (r replacement) sharesAnAttachment() bool {
	return slices.ContainsFunc(r.volumes, func(volume *cluster.Volume) bool {
		return volume.OneNode && slices.ContainsFunc(r.workload.Pods, func(other *cluster.Pod) bool {
			return other.UID != r.of.UID && slices.Contains(other.Claims, volume.Claim.Name)
		})
	})
}

// satisfies applies one term of pod affinity or anti-affinity to a node.
func (r replacement) satisfies(term cluster.Term, node *cluster.Node) bool {
	domain, labelled := node.Labels[term.TopologyKey]
	if !labelled {
		return term.Anti
	}
	inDomain := func(n *cluster.Node) bool { return n != nil && n.Labels[term.TopologyKey] == domain }
	counts := func(pod *cluster.Pod) bool {
		return pod.Active && term.Matches(pod) && (!term.Anti || r.beside || pod.UID != r.of.UID)
	}
	hosts := func(n *cluster.Node) bool { return inDomain(n) && slices.ContainsFunc(r.view.PodsOn(n.Name), counts) }
	switch {
	case term.Matches(r.of) && slices.ContainsFunc(r.workload.Pods, func(pod *cluster.Pod) bool { return counts(pod) && inDomain(r.view.Node(pod.Node)) }),
		hosts(node), term.TopologyKey != corev1.LabelHostname && slices.ContainsFunc(r.view.AllNodes(), hosts):
		return !term.Anti
	case term.Anti:
		return true
	}
	// The pod that it must be near may be on the same node, and move first.
	return !term.Matches(r.of) && slices.ContainsFunc(r.view.PodsOn(r.of.Node), func(pod *cluster.Pod) bool {
		_, its, moves := r.view.workloadOf(pod)
		return moves && counts(pod) && r.view.replacementOf(pod, its).fits(node)
	})
}

func anyNode(*cluster.Node) bool { return true }

// CouldMove reports whether a pod's replacement could start before the pod's own node is back.
func (v View) CouldMove(pod *cluster.Pod) bool {
	_, workload, _ := v.workloadOf(pod)
	return v.replacementOf(pod, workload).elsewhere((*cluster.Node).InService) != nil
}

// PodWaitsFor reports whether the scheduler has found no place for a pod that a turn displaced, and the turn's own node would do.
func (v View) PodWaitsFor(node *cluster.Node, turn *protocol.Turn) bool {
	return slices.ContainsFunc(turn.Baseline.Workloads, func(record protocol.Workload) bool {
		workload := v.lookUp(record)
		return slices.ContainsFunc(workload.Pods, func(pod *cluster.Pod) bool {
			return pod.Node == "" && pod.NotReadyReason != "" && v.replacementOf(pod, workload).fits(node)
		})
	})
}

// DependsOnHolders reports whether a node's drain would have to wait for one of the running turns
// to end. That turn could in the same way come to wait for this node, so the node should not join it.
func (v View) DependsOnHolders(node *cluster.Node, holdsSlot func(*cluster.Node) bool) bool {
	open := func(n *cluster.Node) bool { return n.InService() && !holdsSlot(n) }
	onHolder := func(pod *cluster.Pod) bool {
		n := v.Node(pod.Node)
		return n != nil && holdsSlot(n) && (n.Turn == nil || n.Turn.Phase.Ended())
	}
	rules := v.DrainRules(node)
	return slices.ContainsFunc(v.PodsOn(node.Name), func(pod *cluster.Pod) bool {
		record, workload, ok := v.workloadOf(pod)
		if !ok || !pod.Ready || v.Stays(rules, pod) {
			return false
		}
		r := v.replacementOf(pod, workload)
		// A turn that has only just got its slot has recorded no workloads yet, but still has its pods.
		shared := func() bool {
			return slices.ContainsFunc(workload.Pods, onHolder) || v.displacedByAnotherTurn(node.Name, record.UID)
		}
		return r.awaitedSibling(beforeCordon) != "" && shared() || r.elsewhere(open) == nil && (shared() || r.elsewhere(holdsSlot) != nil)
	})
}
