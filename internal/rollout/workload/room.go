package workload

// This file finds the pods for which no other node has room. It goes by one pod at a time, since that is firm
// evidence, whereas the scheduler need not pack several pods as Rota would.

import (
	"fmt"
	"slices"

	"github.com/rota/rota/internal/cluster"
)

// NoRoom gives a clause about a pod that must leave a node, and that has room on none of the other nodes that suit it. It is
// empty if there is none. A pod that suits no other node at all is not meant, since it just waits for its own.
func (s *Survey) NoRoom(node *cluster.Node) string {
	return s.noRoomAmong(node, (*cluster.Node).InService)
}

// NoRoomBeside is NoRoom for a node that would be drained while the holders are out.
func (s *Survey) NoRoomBeside(node *cluster.Node, holdsSlot func(*cluster.Node) bool) string {
	return s.noRoomAmong(node, func(n *cluster.Node) bool { return n.InService() && !holdsSlot(n) })
}

func (s *Survey) noRoomAmong(node *cluster.Node, among func(*cluster.Node) bool) string {
	rules := s.DrainRules(node)
	for _, pod := range s.PodsOn(node.Name) {
		if !pod.Active || s.Stays(rules, pod) {
			continue
		}
		record, workload, ok := s.workloadOf(pod)
		if !ok {
			continue
		}
		r := s.replacementOf(pod, workload)
		takes := func(n *cluster.Node) bool {
			if n.Name == node.Name || !among(n) {
				return false
			}
			_, lacks := s.freeOn(n).Lacks(pod)
			return !lacks && r.startsOn(n)
		}
		// The nodes that have taken other pods are tried first, since in a full cluster they are few.
		if slices.ContainsFunc(s.roomy, takes) {
			continue
		}
		if _, lacks := s.mostFree.Lacks(pod); !lacks {
			if roomy := r.firstNode(takes); roomy != nil {
				s.roomy = append(s.roomy, roomy)
				continue
			}
			s.findMostFree()
		}
		if full := r.elsewhere(among); full != nil {
			needed, _ := s.freeOn(full).Lacks(pod)
			return fmt.Sprintf("no other node has room for pod %s of %s (it needs %s, which %s does not have free)", pod.Pod, record, needed, full.Name)
		}
	}
	return ""
}

// findMostFree spares each further pod that is too large for any node a look at them all.
func (s *Survey) findMostFree() {
	if s.mostFree != nil {
		return
	}
	for _, node := range s.AllNodes() {
		if !node.InService() {
			continue
		}
		if len(node.Allocatable) == 0 { // it may have room for anything
			s.mostFree = cluster.Resources{}
			return
		}
		s.mostFree = s.mostFree.Max(s.freeOn(node))
	}
}

// LacksRoom reports whether other nodes suit one pod's replacement, and none has room for it.
func (v View) LacksRoom(pod *cluster.Pod) bool {
	_, workload, _ := v.workloadOf(pod)
	r := v.replacementOf(pod, workload)
	return r.elsewhere(func(n *cluster.Node) bool { _, lacks := v.FreeOn(n).Lacks(pod); return n.InService() && !lacks }) == nil && r.elsewhere((*cluster.Node).InService) != nil
}

func (s *Survey) freeOn(node *cluster.Node) cluster.Resources {
	free, known := s.free[node]
	if !known {
		free = s.FreeOn(node)
		s.free[node] = free
	}
	return free
}
