package cluster

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
)

// Node is a Node, with Rota's annotations decoded.
type Node struct {
	Name            string
	UID             types.UID
	ResourceVersion string
	Created         time.Time
	// Doomed means that the Node is being deleted, or an autoscaler is removing it.
	Doomed bool

	Labels map[string]string
	// Annotations leaves out the report and the turn.
	Annotations map[string]string
	Taints      []corev1.Taint
	Cordoned    bool

	// These are kubelet's word. A node whose network is unavailable is not Ready.
	Ready bool
	// Starting means that Ready is absent, or has been False since the node registered.
	Starting  bool
	BootID    protocol.BootID
	MachineID string
	// Attached are the handles of its attached volumes.
	Attached []string

	// Each is nil if its annotation is absent or has the error beside it.
	Report    *protocol.Report
	ReportErr error
	Turn      *protocol.Turn
	TurnErr   error
}

// NodeOf reduces a Node.
func NodeOf(node *corev1.Node) *Node {
	n := &Node{
		Name:            node.Name,
		UID:             node.UID,
		ResourceVersion: node.ResourceVersion,
		Created:         node.CreationTimestamp.Time,
		Doomed:          node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, marksRemoval),
		Starting:        true,
		Labels:          node.Labels,
		Annotations:     maps.Clone(node.Annotations),
		Taints:          node.Spec.Taints,
		Cordoned:        node.Spec.Unschedulable,
		BootID:          protocol.BootID(node.Status.NodeInfo.BootID),
		MachineID:       protocol.Clean(node.Status.NodeInfo.MachineID),
	}
	var networkDown bool
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			n.Ready = condition.Status == corev1.ConditionTrue
			// Both times are in whole seconds.
			n.Starting = condition.Status == corev1.ConditionFalse && !condition.LastTransitionTime.After(n.Created.Add(time.Second))
		}
		networkDown = networkDown || condition.Type == corev1.NodeNetworkUnavailable && condition.Status == corev1.ConditionTrue
	}
	n.Ready = n.Ready && !networkDown
	for _, volume := range node.Status.VolumesAttached {
		n.Attached = append(n.Attached, string(volume.Name))
	}
	n.Report, n.ReportErr = take(n.Annotations, protocol.KeyReport, protocol.DecodeReport)
	n.Turn, n.TurnErr = take(n.Annotations, protocol.KeyTurn, protocol.DecodeTurn)
	return n
}

func marksRemoval(taint corev1.Taint) bool {
	return taint.Key == "ToBeDeletedByClusterAutoscaler" || taint.Key == "karpenter.sh/disrupted"
}

// take removes an annotation and decodes it.
func take[T any](annotations map[string]string, key string, decode func(string) (T, error)) (*T, error) {
	text, ok := annotations[key]
	if !ok {
		return nil, nil //nolint:nilnil // absent is neither a value nor an error
	}
	delete(annotations, key)
	value, err := decode(text)
	if err != nil {
		return nil, err
	}
	return &value, nil
}

// Key implements Object.
func (n *Node) Key() Key { return Key{Name: n.Name} }

// Mode gives the value of rota/managed, and whether the node has that label.
func (n *Node) Mode() (mode protocol.Mode, labelled bool) {
	value, labelled := n.Labels[protocol.KeyManaged]
	return protocol.Mode(value), labelled
}

// Wish reads one of a person's keys.
func (n *Node) Wish(key string) protocol.Wish { return protocol.ReadWish(key, n.Annotations, n.Labels) }

// MinVersion reads rota/min-version.
func (n *Node) MinVersion() (wanted protocol.Release, set bool) {
	return protocol.ReadMinVersion(n.Annotations, n.Labels)
}

// Runs reports whether the agent says, of the present boot, that the host runs this release or a later one.
func (n *Node) Runs(wanted protocol.Release) bool {
	return n.Report != nil && n.Report.BootID == n.BootID && n.Report.Running().AtLeast(wanted)
}

// Rebooted reports whether the boot that a turn was to end is over. It takes the
// word of kubelet or of the agent; both must agree before the cordon lifts.
func (n *Node) Rebooted(turn *protocol.Turn) bool {
	differs := func(boot protocol.BootID) bool { return boot != "" && boot != turn.BootID }
	return differs(n.BootID) || n.Report != nil && differs(n.Report.BootID)
}

// Accepted reports whether the host may be going down for a turn. With no report
// to read, it may.
func (n *Node) Accepted(turn *protocol.Turn) bool {
	return turn.Phase == protocol.Rebooting && (n.Report == nil || n.Report.Stands(turn.ID))
}

// Matches reports whether a selector picks the node.
func (n *Node) Matches(selector labels.Selector) bool { return selector.Matches(labels.Set(n.Labels)) }

// Schedulable reports whether new pods can start on the node.
func (n *Node) Schedulable() bool { return n.Ready && !n.Cordoned }

// TakesAnyPod reports whether a pod needs no toleration to start on the node.
func (n *Node) TakesAnyPod() bool { return n.Schedulable() && Placement{}.Tolerates(n) }

// Zone is empty for all nodes that have no zone label, which makes them one zone.
func (n *Node) Zone() string { return n.Labels[corev1.LabelTopologyZone] }

// Role goes by the node-role labels, the only sign that every installer sets.
func (n *Node) Role() protocol.Role {
	for _, label := range []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"} {
		if _, ok := n.Labels[label]; ok {
			return protocol.ControlPlane
		}
	}
	return protocol.Worker
}

// Edit returns a copy whose labels, annotations, taints and turn may be changed.
func (n *Node) Edit() *Node {
	edit := *n
	edit.Labels, edit.Annotations = editable(n.Labels), editable(n.Annotations)
	edit.Taints = slices.Clone(n.Taints)
	if n.Turn != nil {
		turn := *n.Turn
		turn.Times = editable(turn.Times)
		edit.Turn = &turn
	}
	return &edit
}

// Forget removes a person's key from an edit, whichever way it was set.
func (n *Node) Forget(key string) {
	delete(n.Annotations, key)
	delete(n.Labels, key)
}

func editable[K comparable, V any](m map[K]V) map[K]V {
	edit := make(map[K]V, len(m))
	maps.Copy(edit, m)
	return edit
}
