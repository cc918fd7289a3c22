package lab_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

const (
	keyBalancers  = corev1.LabelNodeExcludeBalancers
	keyAutoscaler = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	keyKarpenter  = "karpenter.sh/do-not-disrupt"
)

func marksOf(node *corev1.Node) map[string]string {
	marks := map[string]string{}
	for key, values := range map[string]map[string]string{keyBalancers: node.Labels, keyAutoscaler: node.Annotations, keyKarpenter: node.Annotations} {
		if value, ok := values[key]; ok {
			marks[key] = value
		}
	}
	return marks
}

func TestMarksLastForATurnAndThoseFromBeforeSurviveIt(t *testing.T) {
	s := start(t, 2)
	plain, marked := s.Nodes[0], s.Nodes[1]
	editNode(s, marked, fmt.Sprintf(`{"metadata":{"labels":{%q:"kops"},"annotations":{%q:"true",%q:"false"}}}`, keyBalancers, keyAutoscaler, keyKarpenter))

	for node, label := range map[*lab.Node]string{plain: "", marked: "kops"} {
		before := marksOf(s.Object(node))
		node.KeepDown()
		s.Stage(node)
		s.AwaitDown(node)
		assert.Equal(t, "marks while "+node.Name+" is down", marksOf(s.Object(node)),
			map[string]string{keyBalancers: label, keyAutoscaler: "true", keyKarpenter: "true"})

		s.Must(node.Boot(t.Context()))
		s.AwaitOutcome(node, protocol.OutcomeRebooted)
		assert.Equal(t, "marks after the turn of "+node.Name, marksOf(s.Object(node)), before)
	}
}

func awaitPendingTaint(s *labtest.Story, node *lab.Node, want bool) {
	s.Await(func() error {
		taints := s.Object(node).Spec.Taints
		if slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return taint.Key == protocol.KeyPending }) != want {
			return fmt.Errorf("%s has taints %v; want the pending one: %t", node.Name, taints, want)
		}
		return nil
	})
}

func TestPendingTaintSteersAPodPastTheNextNode(t *testing.T) {
	s := start(t, 3)
	first, next, spare := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	app := s.Deploy(workload.App{Name: "web", Replicas: 1, Prefers: []string{first.Name, next.Name}})
	first.KeepDown()

	stageInOrder(s, first, next)
	s.AwaitDown(first)
	awaitPendingTaint(s, next, true)

	s.AnnotateLease(protocol.KeyPaused, "lunch")
	awaitPendingTaint(s, next, false)
	s.AnnotateLease(protocol.KeyPaused, "")
	awaitPendingTaint(s, next, true)

	s.Must(first.Boot(t.Context()))
	s.ExpectRolled(first, next)
	assert.Equal(t, "nodes of the pods", s.History().Placements(app), []string{first.Name, spare.Name})
	for _, node := range s.Nodes {
		awaitPendingTaint(s, node, false)
	}
}
