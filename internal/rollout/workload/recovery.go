package workload

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

const (
	// findWarningAfter is how long a workload must lack a pod before its Events are
	// looked up. A controller that can create pods does so sooner than this.
	findWarningAfter = 2 * time.Second
	findWarningEvery = 30 * time.Second
)

// Shortfall is a workload that has fewer ready pods than it had before a turn.
type Shortfall struct {
	Workload      protocol.Workload
	Ready, Wanted int
	// Late means that recovery.timeout has passed.
	Late bool
}

// FirstShortfall gives the first workload that a node's turn must still wait for, or nil.
func (v View) FirstShortfall(node *cluster.Node, turn *protocol.Turn) *Shortfall {
	settings := v.Settings(node).Recovery
	for _, record := range turn.Baseline.Workloads {
		workload := v.lookUp(record)
		ready, wanted := v.readyCount(record, workload, node.Cordoned)
		if ready >= wanted {
			continue
		}
		// Rota cannot see a custom resource being scaled down or deleted. After the timeout, only a pod that is not ready shows that it wants more.
		late, surelyWanted := v.Reached(turn.Since().Add(settings.Timeout)), !workload.Custom() || ready < count(workload.Pods, isActive)
		if !late || surelyWanted && settings.OnTimeout != policy.Continue {
			return &Shortfall{Workload: record, Ready: ready, Wanted: wanted, Late: late}
		}
	}
	return nil
}

// readyCount counts a workload's ready pods, and how many it must have to count as
// recovered. While the node is cordoned, that leaves out the pods that can run only there.
func (v View) readyCount(record protocol.Workload, workload cluster.Workload, stillCordoned bool) (ready, wanted int) {
	if wanted = record.Ready; !workload.Custom() {
		wanted = min(wanted, workload.Wants)
	}
	if stillCordoned {
		wanted = min(wanted, record.Ready-record.Pinned)
	}
	for _, pod := range workload.Pods {
		if v.serving(pod) && !v.Leaving[pod.UID] && !pod.Detached() {
			ready++
		}
	}
	return ready, wanted
}

// Recovered reports whether a workload has its pods back. A custom resource is taken
// to be deleted if it has no pods at all, and to be scaled down once it has been short for drain.maxWait.
func (v View) Recovered(record protocol.Workload) bool {
	workload := v.lookUp(record)
	ready, wanted := v.readyCount(record, workload, false)
	return ready >= wanted || workload.Custom() && (len(workload.Pods) == 0 || v.waitedOut(record.UID, v.Policy.LongestMaxWait()))
}

// Unrecovered lists the workloads that a turn would leave short of pods if it ended
// now. The Lease keeps them, so that the next turn does not take the reduced count for normal.
func (v View) Unrecovered(turn *protocol.Turn) []protocol.Workload {
	return slices.DeleteFunc(slices.Clone(turn.Baseline.Workloads), func(w protocol.Workload) bool { return w.Short || v.Recovered(w) })
}

// Explain says why a workload has lacked pods since a time, by quoting its controller, the
// scheduler or kubelet. If only an Event can tell, it also returns the probe that looks for one.
func (v View) Explain(record protocol.Workload, since time.Time) (cause string, probes []action.Action) {
	cause = whyShort(v.lookUp(record))
	if cause != "" || record.Kind == string(cluster.KindDeployment) || record.Kind == string(cluster.KindReplicaSet) {
		return cause, nil
	}
	// A StatefulSet says why it cannot create a pod only in an Event.
	probe, due := action.FindWarning{Namespace: record.Namespace, Owner: types.UID(record.UID)}, since.Add(findWarningAfter)
	if answer := v.Answer(probe, action.MaxAnswerAge); answer != nil {
		if due = answer.Asked.Add(findWarningEvery); answer.Problem != nil {
			cause = protocol.Clean(answer.Problem.Error())
		}
	}
	if v.Reached(due) {
		probes = []action.Action{probe}
	}
	return cause, probes
}

// whyShort quotes what a workload's controller or its first unready pod says, or is empty.
func whyShort(workload cluster.Workload) string {
	for _, controller := range workload.Controllers {
		if controller.Failure != "" {
			return controller.Failure
		}
	}
	for _, pod := range workload.Pods {
		if pod.Active && !pod.Ready {
			return "pod " + pod.Name + ": " + cmp.Or(pod.NotReadyReason, "not ready yet")
		}
	}
	return ""
}
