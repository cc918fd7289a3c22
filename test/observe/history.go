package observe

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/test/workload"
)

// History is what an Observer saw, in order.
type History []event

// Reboots counts the changes of each node's boot id, as its kubelet reports it.
// A node with none is left out.
func (h History) Reboots() map[string]int {
	reboots, boots := map[string]int{}, map[string]string{}
	for _, e := range h {
		if e.node == nil {
			continue
		}
		name, boot := e.node.Name, e.node.Status.NodeInfo.BootID
		if boots[name] != "" && boots[name] != boot {
			reboots[name]++
		}
		boots[name] = boot
	}
	return reboots
}

// MostOut is the most nodes that were cordoned, not Ready or down at one moment.
func (h History) MostOut() int {
	most := 0
	for _, w := range h.replay() {
		out := 0
		for name, node := range w.nodes {
			if node.Spec.Unschedulable || !nodeReady(node) || w.isDown(name) {
				out++
			}
		}
		most = max(most, out)
	}
	return most
}

// EverCordoned reports whether the node was cordoned at any moment.
func (h History) EverCordoned(node string) bool {
	return slices.ContainsFunc(h, func(e event) bool {
		return e.node != nil && e.node.Name == node && e.node.Spec.Unschedulable
	})
}

// Placements names the node of each pod that the app has had, oldest first.
func (h History) Placements(app workload.App) (nodes []string) {
	placed := map[types.UID]bool{}
	for _, e := range h {
		if e.pod != nil && belongs(e.pod, app) && e.pod.Spec.NodeName != "" && !placed[e.uid] {
			placed[e.uid], nodes = true, append(nodes, e.pod.Spec.NodeName)
		}
	}
	return nodes
}

func belongs(pod *corev1.Pod, app workload.App) bool {
	return pod.Namespace == app.Namespace && pod.Labels[workload.LabelApp] == app.Name
}

// FewestReady is the fewest pods of the app that served at one moment, since it
// first had all its replicas; 0 if it never had. A pod whose host is down does
// not serve, whatever the API still says of it.
func (h History) FewestReady(app workload.App) int {
	fewest, complete := 0, false
	for _, w := range h.replay() {
		ready := 0
		for _, pod := range w.pods {
			if belongs(pod, app) && workload.Serves(pod) && !w.isDown(pod.Spec.NodeName) {
				ready++
			}
		}
		if !complete && ready >= int(app.Replicas) {
			fewest, complete = ready, true
		}
		fewest = min(fewest, ready)
	}
	return fewest
}

// CheckServing returns nil if each of the apps has had a serving pod at every moment, since it first had all its replicas.
func (h History) CheckServing(apps ...workload.App) error {
	var errs []error
	for _, app := range apps {
		if h.FewestReady(app) == 0 {
			errs = append(errs, fmt.Errorf("%s was left with no pod that served", app.Name))
		}
	}
	return errors.Join(errs...)
}

// CheckEnded returns nil if every node is back in service, and was cordoned only once for each of its reboots.
func (h History) CheckEnded() error {
	cordons, cordoned := map[string]int{}, map[string]bool{}
	for _, e := range h {
		if e.node == nil {
			continue
		}
		if e.node.Spec.Unschedulable && !cordoned[e.node.Name] {
			cordons[e.node.Name]++
		}
		cordoned[e.node.Name] = e.node.Spec.Unschedulable
	}
	var errs []error
	reboots := h.Reboots()
	for name, still := range cordoned {
		if still || cordons[name] != reboots[name] {
			errs = append(errs, fmt.Errorf("%s had %d cordons for %d reboots; still cordoned: %t", name, cordons[name], reboots[name], still))
		}
	}
	return errors.Join(errs...)
}

// Shutdown is the state of a node at the moment when its host went down.
type Shutdown struct {
	Node     string
	Cordoned bool
	// Evictable names the pods that a drain should have removed first.
	Evictable []string
}

// Shutdowns lists the shutdowns in order.
func (h History) Shutdowns() []Shutdown {
	var shutdowns []Shutdown
	for e, w := range h.replay() {
		if e.shutdown == "" {
			continue
		}
		node := w.nodes[e.shutdown]
		s := Shutdown{Node: e.shutdown, Cordoned: node != nil && node.Spec.Unschedulable}
		for _, pod := range w.pods {
			if pod.Spec.NodeName == s.Node && evictable(pod) {
				s.Evictable = append(s.Evictable, pod.Namespace+"/"+pod.Name)
			}
		}
		slices.Sort(s.Evictable)
		shutdowns = append(shutdowns, s)
	}
	return shutdowns
}

// CheckDrained returns nil if every host that went down was cordoned and drained.
func (h History) CheckDrained() error {
	var errs []error
	for _, s := range h.Shutdowns() {
		if !s.Cordoned {
			errs = append(errs, fmt.Errorf("%s went down without a cordon", s.Node))
		}
		if len(s.Evictable) > 0 {
			errs = append(errs, fmt.Errorf("%s went down with pods %v", s.Node, s.Evictable))
		}
	}
	return errors.Join(errs...)
}

// CheckWentDown returns nil if these hosts went down, drained, once for each
// time that they are named, and no other did.
func (h History) CheckWentDown(nodes ...string) error {
	var got []string
	for _, s := range h.Shutdowns() {
		got = append(got, s.Node)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(nodes))) {
		return fmt.Errorf("the hosts that went down are %v, want %v", got, nodes)
	}
	return h.CheckDrained()
}

// world is the cluster at one moment.
type world struct {
	nodes map[string]*corev1.Node
	pods  map[types.UID]*corev1.Pod
	ended map[string]string // by node, the boot that last shut down
}

// replay yields each event with the world just after it.
func (h History) replay() iter.Seq2[event, world] {
	return func(yield func(event, world) bool) {
		w := world{map[string]*corev1.Node{}, map[types.UID]*corev1.Pod{}, map[string]string{}}
		for _, e := range h {
			w.apply(e)
			if !yield(e, w) {
				return
			}
		}
	}
}

func (w world) apply(e event) {
	switch {
	case e.node != nil && e.deleted:
		delete(w.nodes, e.node.Name)
	case e.node != nil:
		w.nodes[e.node.Name] = e.node
	case e.pod != nil && e.deleted:
		delete(w.pods, e.uid)
	case e.pod != nil:
		w.pods[e.uid] = e.pod
	case w.nodes[e.shutdown] != nil:
		w.ended[e.shutdown] = w.nodes[e.shutdown].Status.NodeInfo.BootID
	}
}

func (w world) isDown(name string) bool {
	boot, ended := w.ended[name]
	node := w.nodes[name]
	return ended && (node == nil || node.Status.NodeInfo.BootID == boot)
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// evictable reports whether a drain should have removed the pod. It does not use pkg/drain, so that
// a mistake there cannot hide itself.
func evictable(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	daemon := owner != nil && owner.Kind == "DaemonSet"
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	// A coordinator goes down with its host, so that a one-node cluster comes back.
	coordinator := pod.Spec.ServiceAccountName == "rota-coordinator"
	return !mirror && !daemon && !finished && !coordinator
}
