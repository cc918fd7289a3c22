package turn

// The second node onto an update is its test. It hands one pod to the first node before it lets the
// others go, and is not rebooted while any pod that it displaced is failing there.

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/eviction"
	"github.com/rota/rota/internal/rollout/workload"
)

const (
	// taintWait is the longest that the first eviction waits for the other nodes to get rota/pending.
	taintWait = 5 * time.Second
	// placementWait is how long a controller and the scheduler get to place a replacement. One
	// that takes longer may be waiting for this very turn, as a StatefulSet's can.
	placementWait = 10 * time.Second
)

// planPodTest is nil unless the turn's pods are to be tried on the first node of its scope.
func (t turn) planPodTest() *protocol.PodTest {
	first := t.Ledger.NodeToTest(t.node)
	if first == nil || t.record.Maintenance != nil {
		return nil
	}
	test := &protocol.PodTest{Release: t.node.Target(), Node: first.Name}
	// A drain that may be doomed disturbs no pod for the test. Its commit still waits for those that it has moved.
	if ready, _ := t.OrdinaryPods(first); ready == 0 && !eviction.HasKnownBlocker(t.View, t.node, t.record) {
		if pod := t.PodToHandOver(t.node, first); pod != nil {
			test.Pod, test.Workload = string(pod.UID), string(t.Key(pod))
		}
	}
	return test
}

// testedNode gives the first node while the turn's test is on, and otherwise nil.
func (t turn) testedNode() *cluster.Node {
	test := t.record.PodTest
	if test == nil || t.record.Phase == protocol.Draining && t.slot.Committed {
		return nil
	}
	if first := t.Node(test.Node); first != nil && first.Turn != nil && first.Turn.Phase == protocol.Done && (test.Version == "" || first.RunsExactly(test.Release)) {
		return first
	}
	return nil
}

// latePodsOn gives the pods that the turn displaced to the first node, and that have not got ready there in time.
func (t turn) latePodsOn(first *cluster.Node) []*cluster.Pod {
	return t.Late(t.TrialOn(first, t.record.Baseline.Workloads, t.node.Cordoned), t.record.Times[protocol.Draining])
}

// testPods is the step of a drain that has failed its test, or still waits for the pod that it hands over.
func (t turn) testPods(leaving []*cluster.Pod) (s step, waits bool) {
	first, test := t.testedNode(), t.record.PodTest
	if first == nil {
		return step{}, false
	}
	if late := t.latePodsOn(first); len(late) > 0 {
		return t.backOut(protocol.NewCondition(protocol.VersionSuspect, "Pod %s did not get ready on %s, the first node with %s, within recovery.timeout%s.",
			late[0].Pod, first.Name, describeUpdate(test.Release), protocol.Parenthesize(phrase.Clause(late[0].NotReadyReason)))), true
	}
	if test.Pod == "" || !test.Passed.IsZero() {
		return step{}, false
	}
	if s, waits := t.handOver(first, leaving); waits {
		return s, true
	}
	after, passed := t.edit(protocol.Draining), *test
	passed.Passed = t.Stamp()
	after.Turn.PodTest = &passed
	return doing("Draining the other pods.", t.write(action.Amend, after)), true
}

// handOver evicts or surges the test's pod, and waits to see where its replacement goes and whether it gets ready.
func (t turn) handOver(first *cluster.Node, leaving []*cluster.Pod) (s step, waits bool) {
	test := t.record.PodTest
	at := slices.IndexFunc(leaving, func(pod *cluster.Pod) bool { return pod.UID == types.UID(test.Pod) && !pod.Detached() })
	if at >= 0 && leaving[at].Active && !t.Leaving[leaving[at].UID] {
		pod := leaving[at]
		untainted := func(node *cluster.Node) bool { return node.CompetesWith(test) && !node.HasTaint(cluster.Pending) }
		switch hold := t.HoldOf(pod, t.node, t.record); {
		case t.memory.attempts.Refused(pod.UID) || hold != nil && hold.Cause != workload.SurgeDue:
			return step{}, false
		case slices.ContainsFunc(t.AllNodes(), untainted) && !t.Reached(t.record.Since().Add(taintWait)):
			return doing("Steering its pods to " + first.Name + ", the first node with the update."), true
		}
		return t.evictPods([]*cluster.Pod{pod}), true
	}

	if t.memory.handedOver.IsZero() || at >= 0 && !t.drainIsLate() { // a StatefulSet replaces a pod only once that has gone
		t.memory.handedOver = t.Now()
	}
	records := slices.DeleteFunc(slices.Clone(t.record.Baseline.Workloads), func(w protocol.Workload) bool { return w.UID != test.Workload })
	return t.awaitTrial(first, t.TrialOn(first, records, true), t.memory.handedOver)
}

// awaitPodsOnFirstNode holds the commit of a drained node while a pod that it displaced is not ready on the first node.
func (t turn) awaitPodsOnFirstNode() (s step, waits bool) {
	first := t.testedNode()
	if first == nil {
		return step{}, false
	}
	return t.awaitTrial(first, t.TrialOn(first, t.record.Baseline.Workloads, true), t.memory.drainedSince)
}

func (t turn) awaitTrial(first *cluster.Node, trial workload.Trial, evicted time.Time) (s step, waits bool) {
	if len(trial.Failing) > 0 {
		pod := trial.Failing[0]
		return doing("Before its own reboot, waiting for pod " + pod.String() + " to be ready on " + first.Name + ", the first node with " +
			describeUpdate(t.record.PodTest.Release) + protocol.Parenthesize(phrase.Clause(pod.NotReadyReason)) + "."), true
	}
	return doing("Waiting to see whether its pods go to " + first.Name + ", the first node with the update."), trial.Unplaced && !t.Reached(evicted.Add(placementWait))
}

func describeUpdate(release protocol.Release) string {
	if release.Version == "" {
		return "the update"
	}
	return "version " + string(release.Version)
}
