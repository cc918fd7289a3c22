package cluster

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulingv1 "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/rota/rota/internal/protocol"
)

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Placement is where a pod template may run.
type Placement struct {
	nodeName    string
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
	// Terms are its required affinity and anti-affinity to other pods.
	Terms []Term
}

func placementOf(namespace string, spec *corev1.PodSpec) Placement {
	return Placement{
		Terms:       termsOf(namespace, spec.Affinity),
		nodeName:    spec.NodeName,
		affinity:    nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec}),
		tolerations: spec.Tolerations,
	}
}

// Selects reports whether the template's name, selector and affinity fit a node.
func (p Placement) Selects(node *Node) bool {
	// An affinity that does not parse matches nothing for the scheduler either.
	match, _ := p.affinity.Match(node.forMatching())
	return match && (p.nodeName == "" || p.nodeName == node.Name)
}

// Tolerates reports whether a new pod tolerates the node's taints. A pod that names its node
// bypasses the scheduler, so only NoExecute keeps it away.
func (p Placement) Tolerates(node *Node) bool {
	for _, taint := range node.Taints {
		keepsAway := taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && p.nodeName == ""
		if keepsAway && !comesAndGoes(taint.Key) && !tolerates(p.tolerations, taint) {
			return false
		}
	}
	return true
}

// comesAndGoes reports whether a taint stands for a node's condition, its cordon or its wait for pods. None of those outlasts a turn.
func comesAndGoes(key string) bool {
	return strings.HasPrefix(key, "node.kubernetes.io/") || key == protocol.KeyWaiting
}

// Like returns the placement of a new pod that is like a running one. That pod's tolerations
// count too, since admission plugins and webhooks add some that no template shows.
func (p Placement) Like(pod *Pod) Placement {
	if len(pod.tolerations) > 0 {
		p.tolerations = slices.Concat(p.tolerations, pod.tolerations)
	}
	return p
}

func (n *Node) forMatching() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
}

func tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return schedulingv1.TolerationsTolerateTaint(klog.Logger{}, tolerations, &taint, true)
}

var rebooterName = regexp.MustCompile(`\b(kured|flatcar-linux-update-(agent|operator))\b`)

// DaemonSet is a DaemonSet, reduced to what decisions need.
type DaemonSet struct {
	Namespace, Name string
	UID             types.UID
	Deleting        bool
	// Rebooter means that it is another tool's reboot daemon.
	Rebooter  bool
	Placement Placement
}

// DaemonSetOf reduces a DaemonSet.
func DaemonSetOf(set *appsv1.DaemonSet) *DaemonSet {
	return &DaemonSet{
		Namespace: set.Namespace,
		Name:      set.Name,
		UID:       set.UID,
		Rebooter: rebooterName.MatchString(set.Name) ||
			slices.ContainsFunc(set.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return rebooterName.MatchString(c.Image) }),
		Deleting:  set.DeletionTimestamp != nil,
		Placement: placementOf(set.Namespace, &set.Spec.Template.Spec),
	}
}

// Key implements Object.
func (d *DaemonSet) Key() Key { return Key{d.Namespace, d.Name} }
