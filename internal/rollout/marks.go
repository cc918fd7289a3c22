package rollout

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// A drained node looks unneeded, and a cordon protects it from neither autoscaler.
var autoscalerKeys = []string{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"}

// setMarks takes the node out of service, and claims only what it changes
// (invariant 6): kops keeps control-plane nodes out of load balancers for good.
func setMarks(after *cluster.Node) {
	marks := &after.Turn.Marks
	marks.Cordon, after.Cordoned = !after.Cordoned, true
	if _, excluded := after.Labels[corev1.LabelNodeExcludeBalancers]; !excluded {
		marks.LoadBalancer, after.Labels[corev1.LabelNodeExcludeBalancers] = true, ""
	}
	marks.Autoscalers = map[string]*string{}
	for _, key := range autoscalerKeys {
		if old, had := after.Annotations[key]; !had {
			marks.Autoscalers[key] = nil
		} else if old != "true" {
			marks.Autoscalers[key] = &old
		}
		after.Annotations[key] = "true"
	}
	after.Taints = slices.DeleteFunc(after.Taints, isPending)
}

// returnToService lifts the cordon and the load-balancer mark, if they are ours.
func returnToService(after *cluster.Node) {
	marks := &after.Turn.Marks
	after.Cordoned = after.Cordoned && !marks.Cordon
	if marks.LoadBalancer {
		delete(after.Labels, corev1.LabelNodeExcludeBalancers)
	}
	marks.Cordon, marks.LoadBalancer = false, false
	endHook(after)
}

func releaseToAutoscalers(after *cluster.Node) {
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

func undoMarks(after *cluster.Node) {
	returnToService(after)
	releaseToAutoscalers(after)
}

// Erase returns the node with no trace of Rota, and with what its turn record
// claims undone. A host that may still be going down keeps its cordon.
func Erase(node *cluster.Node) (after *cluster.Node, goingDown bool) {
	after = node.Edit()
	if record := node.Turn; record != nil {
		goingDown = (node.Accepted(record) || record.Phase == protocol.Released) && !node.Rebooted(record)
		if goingDown || node.UserAnnotation(protocol.KeyKeepCordoned).Set {
			after.Turn.Marks.Cordon = false
		}
		undoMarks(after)
	}
	ours := func(key, _ string) bool { return strings.HasPrefix(key, "rota/") }
	maps.DeleteFunc(after.Labels, ours)
	maps.DeleteFunc(after.Annotations, ours)
	after.Taints = slices.DeleteFunc(after.Taints, isPending)
	after.Report, after.ReportErr, after.Turn, after.TurnErr = nil, nil, nil, nil
	return after, goingDown
}

// spendWishes uses up the keys that a person set for this turn.
func spendWishes(after *cluster.Node) {
	for _, key := range protocol.OneShotKeys() {
		after.RemoveKey(key)
	}
}

// startHook clears the answers in the write that sets the label, so that none
// from an earlier turn can pass.
func startHook(after *cluster.Node, hook protocol.Hook, keys []string) {
	endHook(after)
	if len(keys) == 0 {
		return
	}
	after.Labels[protocol.KeyHook], after.Turn.Marks.Hooks = string(hook), keys
	for _, key := range keys {
		delete(after.Annotations, key)
	}
}

func endHook(after *cluster.Node) {
	delete(after.Labels, protocol.KeyHook)
	for _, key := range after.Turn.Marks.Hooks {
		delete(after.Annotations, key)
	}
	after.Turn.Marks.Hooks = nil
}

// unanswered lists the hook's annotations that are not yet true. If the policy
// has gained one since the hook started, it asks for a write that starts it again.
func (t turn) unanswered(hook protocol.Hook, keys []string) (open []string, started bool) {
	cleared := t.node.Labels[protocol.KeyHook] == string(hook) &&
		!slices.ContainsFunc(keys, func(key string) bool { return !slices.Contains(t.record.Marks.Hooks, key) })
	if len(keys) > 0 && !cleared {
		after := t.edit(t.record.Phase)
		startHook(after, hook, keys)
		t.write(Amend, after)
		return keys, false
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return strings.EqualFold(protocol.Unquote(t.node.Annotations[key]), "true")
	}), true
}
