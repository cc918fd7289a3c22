package rollout

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

const (
	// A controller that can create pods does so sooner than this.
	explainAfter = 2 * time.Second
	explainEvery = 30 * time.Second
)

// unrecovered is the first displaced workload that still lacks ready pods.
func (t turn) unrecovered() *protocol.Condition {
	for _, record := range t.record.Baseline.Workloads {
		workload := t.workload(record)
		ready, wanted := t.tally(record, workload, t.node.Cordoned)
		if ready >= wanted {
			continue
		}
		// Rota cannot see a custom resource being scaled down or deleted, so it waits only so long.
		late := t.reached(t.record.Since().Add(t.Policy.Recovery.Timeout))
		if late && (len(workload.Controllers) == 0 || t.Policy.Recovery.OnTimeout == policy.Continue) {
			continue
		}
		short := shortfall(record, ready, wanted, t.causeOfShortfall(record, workload))
		if late {
			t.stalled = append(t.stalled, t.node.Name)
			return new(notRecovered(t.node.Name, short))
		}
		return new(recovering(short))
	}
	return nil
}

// tally counts a workload's ready pods, and those that it is owed.
func (d *decider) tally(record protocol.Workload, workload cluster.Workload, stillCordoned bool) (ready, wanted int) {
	if wanted = record.Ready; len(workload.Controllers) > 0 || workload.Gone {
		wanted = min(wanted, workload.Wants)
	}
	if stillCordoned {
		wanted = min(wanted, record.Ready-record.Pinned)
	}
	for _, pod := range workload.Pods {
		if d.serving(pod) && !d.mayBeLeaving(pod) {
			ready++
		}
	}
	return ready, wanted
}

// whole reports whether a workload has its pods back, or is past protecting.
func (d *decider) whole(record protocol.Workload) bool {
	workload := d.workload(record)
	ready, wanted := d.tally(record, workload, false)
	return ready >= wanted || len(workload.Controllers) == 0
}

// leftShort lists what a turn that ends now would leave unrecovered, so that
// the next does not take that for the workload's own shortage.
func (t turn) leftShort() []protocol.Workload {
	return slices.DeleteFunc(slices.Clone(t.record.Baseline.Workloads), func(w protocol.Workload) bool { return w.Short || t.whole(w) })
}

// causeOfShortfall quotes whoever knows: the controller, the scheduler or kubelet.
func (t turn) causeOfShortfall(record protocol.Workload, workload cluster.Workload) string {
	for _, controller := range workload.Controllers {
		if controller.Failure != "" {
			return controller.Failure
		}
	}
	if at := slices.IndexFunc(workload.Pods, func(p *cluster.Pod) bool { return p.Active && !p.Ready }); at >= 0 {
		pod := workload.Pods[at]
		return "pod " + pod.Name + ": " + cmp.Or(pod.NotReadyReason, "not ready yet")
	}
	if record.Kind == string(cluster.KindDeployment) || record.Kind == string(cluster.KindReplicaSet) {
		return ""
	}
	// A StatefulSet says why it cannot create a pod only in an Event.
	progress, owner := t.remember(t.record.ID), types.UID(record.UID)
	if progress.warning.owner != owner {
		progress.warning = warning{owner: owner, due: t.now.Add(explainAfter)}
	}
	if t.reached(progress.warning.due) {
		progress.warning.due = t.now.Add(explainEvery)
		t.act(FindWarning{Turn: t.record.ID, Namespace: record.Namespace, Owner: owner})
	}
	return progress.warning.text
}
