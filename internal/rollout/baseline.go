package rollout

import (
	"maps"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// baseline is what the node runs now.
func (t turn) baseline() protocol.Baseline {
	pods := t.PodsOn(t.node.Name)
	baseline := protocol.Baseline{Containers: t.containers()}
	for _, pod := range pods {
		resident := residentOf(pod)
		if t.steady(pod) && resident != (protocol.NodeDaemon{}) && !slices.Contains(baseline.Daemons, resident) {
			baseline.Daemons = append(baseline.Daemons, resident)
		}
	}
	baseline, _ = t.extend(baseline, pods)
	return baseline
}

// extend adds what a baseline lacks for evicting these pods. The scheduler can
// still place one just after the cordon.
func (t turn) extend(baseline protocol.Baseline, pods []*cluster.Pod) (extended protocol.Baseline, grew bool) {
	returners, rules := map[string][]string{}, t.drainRules()
	for _, pod := range pods {
		owner := string(pod.Owner.UID)
		if _, known := baseline.IgnoringCordon[owner]; pod.IgnoresCordon && owner != "" && !known && !t.stays(rules, pod) {
			returners[owner] = append(returners[owner], string(pod.UID))
		}
		if findWorkload(baseline.Workloads, t.WorkloadOwner(pod).UID) != nil {
			continue
		}
		if workload, ok := t.displaced(pod); ok {
			baseline.Workloads, grew = append(slices.Clip(baseline.Workloads), workload), true
		}
	}
	if len(returners) > 0 {
		maps.Copy(returners, baseline.IgnoringCordon)
		baseline.IgnoringCordon, grew = returners, true
	}
	return baseline, grew
}

func (t turn) containers() []string {
	var digests []string
	for _, pod := range t.PodsOn(t.node.Name) {
		if pod.Container != "" {
			digests = append(digests, pod.Container)
		}
	}
	return digests
}

// cameBack reports whether a pod replaces one that this turn evicted. Evicting
// it too would go on for ever.
func cameBack(pod *cluster.Pod, record *protocol.Turn) bool {
	if !pod.IgnoresCordon || record == nil {
		return false
	}
	originals, known := record.Baseline.IgnoringCordon[string(pod.Owner.UID)]
	return known && !slices.Contains(originals, string(pod.UID))
}
