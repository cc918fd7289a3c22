package cluster

import (
	"maps"
	"slices"
	"strings"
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
	// Terminating means that the Node is being deleted, or an autoscaler or the cloud is about to remove it.
	Terminating bool

	Labels map[string]string
	// Annotations leaves out the report and the turn.
	Annotations map[string]string
	Taints      []corev1.Taint
	Cordoned    bool
	// ControlPlane is what Role goes by.
	ControlPlane bool

	// The fields from here on are as kubelet reports them. A node whose network is unavailable is not Ready.
	Ready bool
	// Starting means that Ready is absent, or has been False since the node registered.
	Starting              bool
	BootID                protocol.BootID
	MachineID, SystemUUID string
	// Attached are the handles of its attached volumes.
	Attached    []string
	Allocatable Resources

	// Report and Turn are nil if their annotation is absent or cannot be decoded. In the second
	// case ReportErr or TurnErr says why.
	Report    *protocol.Report
	ReportErr error
	Turn      *protocol.Turn
	TurnErr   error

	// keys is zero in a copy from Edit, whose labels and annotations may change.
	keys keySummary
}

// keySummary answers the questions that each decision asks of every node's labels and annotations many times.
type keySummary struct {
	known, labelled bool
	mode            protocol.Mode
	zone            string
	// none means that it has no key of Rota's besides its label, its report and its turn, as nearly all nodes do.
	none bool
}

func (n *Node) summarizeKeys() keySummary {
	summary := keySummary{known: true, zone: n.Zone(), none: true}
	summary.mode, summary.labelled = n.Mode()
	for _, values := range []map[string]string{n.Labels, n.Annotations} {
		for key := range values {
			summary.none = summary.none && (key == protocol.KeyManaged || !strings.HasPrefix(key, protocol.KeyPrefix))
		}
	}
	return summary
}

// NodeOf reduces a Node.
func NodeOf(node *corev1.Node) *Node {
	n := &Node{
		Name:            node.Name,
		UID:             node.UID,
		ResourceVersion: node.ResourceVersion,
		Created:         node.CreationTimestamp.Time,
		Terminating:     node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, marksRemoval),
		Starting:        true,
		ControlPlane:    inControlPlane(node.Labels),
		Labels:          node.Labels,
		Annotations:     maps.Clone(node.Annotations),
		Taints:          node.Spec.Taints,
		Allocatable:     resourcesOf(node.Status.Allocatable),
		Cordoned:        node.Spec.Unschedulable,
		BootID:          protocol.BootID(node.Status.NodeInfo.BootID),
		MachineID:       protocol.Clean(node.Status.NodeInfo.MachineID),
		SystemUUID:      protocol.Clean(node.Status.NodeInfo.SystemUUID),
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
	n.Report, n.ReportErr = popAnnotation(n.Annotations, protocol.KeyReport, protocol.DecodeReport)
	n.Turn, n.TurnErr = popAnnotation(n.Annotations, protocol.KeyTurn, protocol.DecodeTurn)
	n.keys = n.summarizeKeys()
	return n
}

func marksRemoval(taint corev1.Taint) bool {
	switch taint.Key {
	case "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "aws-node-termination-handler/spot-itn", "cloud.google.com/impending-node-termination":
		return true
	}
	return false
}

// popAnnotation removes an annotation from the map and decodes it. It returns nil if the annotation
// is absent.
func popAnnotation[T any](annotations map[string]string, key string, decode func(string) (T, error)) (*T, error) {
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

// Matches reports whether a selector picks the node.
func (n *Node) Matches(selector labels.Selector) bool { return selector.Matches(labels.Set(n.Labels)) }

// Schedulable reports whether new pods can start on the node.
func (n *Node) Schedulable() bool { return n.Ready && !n.Cordoned }

// InService reports whether the node takes pods, or will once its turn has ended.
func (n *Node) InService() bool {
	return n.Schedulable() || n.Turn != nil && n.Turn.Marks.Cordon && !n.Turn.Phase.Ended()
}

// TakesAnyPod reports whether a pod needs no toleration to start on the node.
func (n *Node) TakesAnyPod() bool { return n.Schedulable() && Placement{}.Tolerates(n) }

// Zone is the value of the zone label. Nodes without that label count as one zone.
func (n *Node) Zone() string {
	if n.keys.known {
		return n.keys.zone
	}
	return n.Labels[corev1.LabelTopologyZone]
}

// Edit returns a copy whose labels, annotations, taints and turn may be changed.
func (n *Node) Edit() *Node {
	edit := *n
	edit.Labels, edit.Annotations = editable(n.Labels), editable(n.Annotations)
	edit.Taints, edit.keys = slices.Clone(n.Taints), keySummary{}
	if n.Turn != nil {
		turn := *n.Turn
		turn.Times = editable(turn.Times)
		edit.Turn = &turn
	}
	return &edit
}

// RemoveKey removes a key, whether it was set as an annotation or as a label. Call it only on a
// copy from Edit.
func (n *Node) RemoveKey(key string) {
	delete(n.Annotations, key)
	delete(n.Labels, key)
}

// ClearOneShotAnnotations removes the keys that a person set for one turn. It keeps rota/urgent while what it was set for is still
// to be served, which may take another reboot. A repair leaves a waiting request its keys. Call it only on a copy from Edit.
func (n *Node) ClearOneShotAnnotations() {
	afterRepair := n.Turn != nil && n.Turn.Maintenance != nil
	for _, key := range protocol.OneShotKeys() {
		keeps := n.Requested() && (key == protocol.KeyUrgent || afterRepair && key != protocol.KeyKeepCordoned)
		if key == protocol.KeyUrgent && n.UrgentForRepair() {
			keeps = n.WantsMaintenance()
		}
		if !keeps {
			n.RemoveKey(key)
		}
	}
}

func editable[K comparable, V any](m map[K]V) map[K]V {
	edit := make(map[K]V, len(m))
	maps.Copy(edit, m)
	return edit
}
