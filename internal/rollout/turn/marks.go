package turn

// A turn's marks are the cordon, label and annotations that it sets on its Node. Its
// record claims each one that it changed, so that it undoes those and no others.

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// autoscalerKeys keep an autoscaler from removing a drained node, which looks unneeded. A cordon does not.
var autoscalerKeys = []string{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"}

// setMarks takes the node out of service in an edit. It claims only what it changes (invariant 6
// of docs/guarantees.md): kops, for one, keeps control-plane nodes out of load balancers for good.
func setMarks(after *cluster.Node) {
	marks := &after.Turn.Marks
	marks.Cordon, after.Cordoned = marks.Cordon || !after.Cordoned, true
	if _, excluded := after.Labels[corev1.LabelNodeExcludeBalancers]; !excluded {
		marks.LoadBalancer, after.Labels[corev1.LabelNodeExcludeBalancers] = true, ""
	}
	restoreAutoscalerKeys(after) // which the last turn may have left set
	marks.Autoscalers = map[string]*string{}
	for _, key := range autoscalerKeys {
		if old, had := after.Annotations[key]; !had {
			marks.Autoscalers[key] = nil
		} else if old != "true" {
			marks.Autoscalers[key] = &old
		}
		after.Annotations[key] = "true"
	}
	removeTaints(after)
}

func removeTaints(after *cluster.Node) {
	after.SetTaint(cluster.Pending, false)
	after.SetTaint(cluster.Waiting, false)
}

// returnToService lifts the cordon and the load-balancer label, if the turn set them, and ends any hook.
// A node on whose version pods do not run keeps its cordon.
func returnToService(after *cluster.Node) {
	marks := &after.Turn.Marks
	if !after.Turn.MoveBack.IsBad() {
		after.Cordoned, marks.Cordon = after.Cordoned && !marks.Cordon, false
	}
	if marks.LoadBalancer {
		delete(after.Labels, corev1.LabelNodeExcludeBalancers)
	}
	marks.LoadBalancer = false
	endHook(after)
}

// restoreAutoscalerKeys gives those annotations the values that they had before the turn.
func restoreAutoscalerKeys(after *cluster.Node) {
	for key, old := range after.Turn.Marks.Autoscalers {
		switch {
		case after.Annotations[key] != "true": // someone has changed it since
		case old == nil:
			delete(after.Annotations, key)
		default:
			after.Annotations[key] = *old
		}
	}
	after.Turn.Marks.Autoscalers = nil
}

// keepAutoscalerKeys takes back, in an edit of a node, what restoreAutoscalerKeys has done.
func keepAutoscalerKeys(after, before *cluster.Node) {
	after.Turn.Marks.Autoscalers = before.Turn.Marks.Autoscalers
	for key := range after.Turn.Marks.Autoscalers {
		if value, set := before.Annotations[key]; set {
			after.Annotations[key] = value
		}
	}
}

func undoMarks(after *cluster.Node) {
	returnToService(after)
	restoreAutoscalerKeys(after)
}

// Erase returns the node with no trace of Rota, and with what its turn record
// claims undone. A host that may still be going down, or is being repaired, keeps its cordon.
func Erase(node *cluster.Node) (after *cluster.Node, goingDown bool) {
	after = node.Edit()
	if record := node.Turn; record != nil {
		goingDown = (node.Accepted(record) || record.Phase == protocol.Released) && !node.Rebooted(record) || record.HandedOver() && node.WantsMaintenance()
		if goingDown || node.UserAnnotation(protocol.KeyKeepCordoned).Set {
			after.Turn.Marks.Cordon = false
		}
		after.Turn.MoveBack = nil
		undoMarks(after)
	}
	ours := func(key, _ string) bool { return strings.HasPrefix(key, protocol.KeyPrefix) }
	maps.DeleteFunc(after.Labels, ours)
	maps.DeleteFunc(after.Annotations, ours)
	removeTaints(after)
	after.Report, after.ReportErr, after.Turn, after.TurnErr = nil, nil, nil, nil
	return after, goingDown
}
