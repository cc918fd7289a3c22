package rollout_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// world is a cluster in memory, whose hosts and controllers act at once unless
// a script stalls them.
type world struct {
	t   *testing.T
	log []string
	now time.Time

	version int // the last resourceVersion
	serial  int // the last number in a UID, boot id or container id
	turns   int

	nodes  map[string]*corev1.Node
	hosts  map[string]*host
	pods   map[string]*corev1.Pod
	apps   map[string]*app
	lease  *coordinationv1.Lease
	policy []string
	// guard, if set, is the answer to every write to the guarded Nodes, or to all if none is named.
	guard   error
	guarded []string
	// leaseGuard, if set, is the answer to every write to the Lease.
	leaseGuard error
	// jobsHang keeps the coordinators' probes and evictions from running.
	jobsHang bool
	// gate is why Prometheus's gates are closed.
	gate error
	// attached maps a volume, named after its app, to the node that it is attached to.
	attached               map[string]string
	showTaints, showEvents bool
	// heedsTaints makes the scheduler prefer the nodes that have no taint.
	heedsTaints bool
	// maySurge means that deploy/surge is installed.
	maySurge bool
	// showAppEvents logs the Events on workloads.
	showAppEvents bool

	coordinators map[string]*process
	// failing makes the next call of each named API method fail; true means after taking effect.
	failing map[string]bool
}

// host is a machine with its agent.
type host struct {
	report protocol.Report
	// stalled is the step that the host does not take: ack, accept, reboot, kubelet or report.
	stalled   string
	refuses   bool
	rollsBack bool
	// failsPods keeps the pods that start on it from getting ready.
	failsPods bool
	// needsAgain makes it want another reboot after each one.
	needsAgain protocol.Need
	goingDown  bool
}

func newWorld(t *testing.T) *world {
	w := &world{
		t:            t,
		now:          time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC), // a Saturday
		nodes:        map[string]*corev1.Node{},
		hosts:        map[string]*host{},
		pods:         map[string]*corev1.Pod{},
		apps:         map[string]*app{},
		coordinators: map[string]*process{},
		attached:     map[string]string{},
		failing:      map[string]bool{},
		policy:       []string{"settleTime: 0s", "minUptime: 0s", "drain: {postDelay: 0s}"},
		lease:        &coordinationv1.Lease{},
	}
	w.lease.Annotations = map[string]string{protocol.KeySlots: protocol.Slots{}.Encode()}
	w.touch(w.lease)
	t.Cleanup(func() {
		for _, p := range w.coordinators {
			p.stop()
		}
	})
	return w
}

func (w *world) touch(object metav1.Object) {
	w.version++
	object.SetResourceVersion(strconv.Itoa(w.version))
}

func (w *world) unique(prefix string) string {
	w.serial++
	return fmt.Sprintf("%s-%d", prefix, w.serial)
}

func (w *world) addNode(name string) {
	h := &host{report: protocol.Report{
		BootID: protocol.BootID(w.unique("boot")), BootTime: w.now.Add(-time.Hour),
		OS: "flatcar", Version: "1.0.0", Updater: protocol.UpdaterIdle,
	}}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(w.unique("node")), CreationTimestamp: metav1.NewTime(w.now.Add(-time.Hour)),
		Labels:      map[string]string{protocol.KeyManaged: "true", corev1.LabelHostname: name},
		Annotations: map[string]string{protocol.KeyReport: h.report.Encode()},
	}}
	node.Status.NodeInfo = corev1.NodeSystemInfo{BootID: string(h.report.BootID), MachineID: w.unique("machine"), SystemUUID: "uuid-" + name}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	w.nodes[name], w.hosts[name] = node, h
	w.touch(node)
}

// editNode changes a copy, since caches share the maps of the last version.
func (w *world) editNode(name string, change func(*corev1.Node)) {
	if w.nodes[name] == nil {
		w.t.Fatalf("no node %q", name)
	}
	node := w.nodes[name].DeepCopy()
	change(node)
	w.nodes[name] = node
	w.touch(node)
}

func (w *world) report(name string) {
	w.editNode(name, func(n *corev1.Node) { n.Annotations[protocol.KeyReport] = w.hosts[name].report.Encode() })
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// react lets every host and controller take one step, and reports whether any did.
func (w *world) react() bool {
	before := w.version
	for _, name := range sorted(w.nodes) {
		w.runHost(name)
	}
	w.runControllers()
	return w.version != before
}

func (w *world) runHost(name string) {
	h, node := w.hosts[name], cluster.NodeOf(w.nodes[name])
	turn := node.Turn
	_, labelled := node.Mode()
	mine := labelled && turn != nil && turn.BootID == h.report.BootID
	switch {
	case h.goingDown && h.stalled != "reboot":
		w.reboot(name)
	case node.BootID != h.report.BootID && h.stalled != "kubelet":
		w.editNode(name, func(n *corev1.Node) { n.Status.NodeInfo.BootID = string(h.report.BootID) })
		w.restartPods(name)
	case labelled && node.Report != nil && node.Report.BootID != h.report.BootID && h.stalled != "report":
		w.report(name)
	case mine && turn.Phase == protocol.Preparing && h.report.Acknowledged != turn.ID && h.stalled != "ack":
		h.report.Acknowledged = turn.ID
		w.report(name)
	case mine && turn.Phase == protocol.Rebooting && h.report.Accepted != turn.ID && h.stalled != "accept" &&
		node.Cordoned && !node.UserAnnotation(protocol.KeyHold).Set:
		h.report.Accepted, h.report.Refused, h.goingDown = turn.ID, h.refuses, !h.refuses
		w.report(name)
		w.logf("agent %s accepts%s", name, map[bool]string{true: ", and logind refuses"}[h.refuses])
	}
}

func (w *world) reboot(name string) {
	h := w.hosts[name]
	version := h.report.Version
	if h.report.Staged != "" && !h.rollsBack {
		version = h.report.Staged
	}
	h.goingDown = false
	if h.needsAgain != "" {
		defer func() { h.report.Need, h.report.NeedSince = h.needsAgain, w.now }()
	}
	h.report = protocol.Report{
		BootID: protocol.BootID(w.unique("boot")), BootTime: w.now,
		OS: h.report.OS, Version: version, Updater: protocol.UpdaterIdle,
	}
	w.version++
	var running []string
	for _, pod := range w.podsOn(name) {
		running = append(running, pod.Name)
	}
	if len(running) > 0 {
		w.logf("HOST %s REBOOTS into %s, under %v", name, version, running)
	} else {
		w.logf("HOST %s REBOOTS into %s", name, version)
	}
}
