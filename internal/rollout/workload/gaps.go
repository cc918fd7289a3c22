package workload

// This file predicts which workloads a turn would leave with no ready pod.

import (
	"fmt"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// Gap is a workload that a turn would leave with no ready pod for a while.
type Gap struct {
	Workload protocol.Workload
	// Why is a clause.
	Why string
}

func (g Gap) String() string {
	return fmt.Sprintf("%s would have no ready pod for a while, because %s.", g.Workload, g.Why)
}

// Gaps lists those of a node's turn.
func (v View) Gaps(node *cluster.Node) (gaps []Gap) {
	rules := v.DrainRules(node)
	for _, pod := range v.PodsOn(node.Name) {
		record, workload, ok := v.workloadOf(pod)
		if !ok || !pod.Ready || pod.Coordinator && pod.Namespace == v.Self.Namespace || v.servesElsewhere(pod, workload) || v.displacedByAnotherTurn(node.Name, record.UID) ||
			slices.ContainsFunc(gaps, func(gap Gap) bool { return gap.Workload.UID == record.UID }) {
			continue
		}
		if why := v.whyGap(pod, record, workload, rules); why != "" {
			gaps = append(gaps, Gap{record, why})
		}
	}
	return gaps
}

// whyGap is empty if a workload whose ready pods are all on one node would keep serving.
func (v View) whyGap(pod *cluster.Pod, record protocol.Workload, workload cluster.Workload, rules drain.Rules) string {
	switch wants := v.wants(record, workload); {
	case wants == 0:
		return ""
	case v.Stays(rules, pod):
		return "its pods are left in place, and go down with the host"
	case v.Surges(pod) && !pod.Detached() && v.LacksRoom(pod):
		return "no other node has room for its surge, which is given up after drain.maxWait unless a node is added"
	case v.Surges(pod):
		return ""
	case wants == 1 && pod.Annotations().Surge:
		return "its only pod cannot be surged (" + v.whyNoSurge(pod, workload) + ")"
	case wants == 1 && v.DeploymentOf(pod) != nil && !pod.Annotations().NoSurge:
		return "it has one pod, which does not have the annotation " + protocol.KeySurge
	case wants == 1:
		return "it has one pod"
	case count(workload.Pods, v.serving) < wants:
		if v.surgesInsteadOfWaiting(pod, record, workload) {
			return ""
		}
		return "it has none on another node"
	case slices.ContainsFunc(workload.Pods, func(other *cluster.Pod) bool { return other.Ready && v.CouldMove(other) }):
		return ""
	}
	return "its pods cannot be moved one at a time"
}
