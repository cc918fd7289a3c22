package view

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// SkipPods reads a node's rota/skip-pods. The selector is nil if that is unset or cannot be parsed.
func SkipPods(node *cluster.Node) (selector labels.Selector, err error) {
	if node.UserAnnotation(protocol.KeySkipPods).Set {
		// This parses the whole value, since the annotation's Text is cut short for display.
		if selector, err = policy.ParseSelector(cmp.Or(node.Annotations[protocol.KeySkipPods], node.Labels[protocol.KeySkipPods])); err != nil {
			return nil, err
		}
	}
	return selector, nil
}

// DrainRules joins the policy with what a person has set on one node. It leaves
// out a rota/skip-pods that cannot be parsed: such a node gets no turn.
func (v View) DrainRules(node *cluster.Node) (rules drain.Rules) {
	settings := &v.Settings(node).Drain
	rules.EvictBare, rules.EvictEmptyDir = settings.BarePods == policy.Evict, settings.EmptyDir == policy.Evict
	if settings.SkipSelector != nil {
		rules.Skip = append(rules.Skip, settings.SkipSelector)
	}
	// A request may have set this for its reboot, while a repair can keep the host off for days.
	if node.UserAnnotation(protocol.KeySkipDrain).Set && !node.WantsMaintenance() {
		rules.Skip = append(rules.Skip, labels.Everything())
	}
	if selector, _ := SkipPods(node); selector != nil {
		rules.Skip = append(rules.Skip, selector)
	}
	return rules
}

// Stays reports whether a pod is left on its node, to go down with the host. The
// coordinator's own pods are, so that even a one-node cluster comes back.
func (v View) Stays(rules drain.Rules, pod *cluster.Pod) bool {
	return pod.Coordinator && pod.Namespace == v.Self.Namespace || rules.Classify(pod.Pod).Stays()
}
