package lab_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/workload"
)

func TestPodThatComesBackIsEvictedOnce(t *testing.T) {
	s := start(t, 2)
	node := s.Nodes[0]
	named := s.Deploy(workload.App{Name: "named", Replicas: 1, Adjust: func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeName = node.Name }})
	tolerant := s.Deploy(workload.App{Name: "tolerant", Replicas: 1, Adjust: func(pod *corev1.PodTemplateSpec) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}})

	s.Stage(node)

	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	for _, app := range []workload.App{named, tolerant} {
		assert.Equal(t, "nodes of the pods of "+app.Name, s.History().Placements(app), []string{node.Name, node.Name})
	}
}

func TestWishesShapeOneTurnEach(t *testing.T) {
	s := start(t, 2)
	node := s.Nodes[0]
	s.DeployStubborn(on(node, "db", 1))
	s.Deploy(on(node, "web", 1))
	// turn gives the apps whose pods went down with the host.
	turn := func(wishes map[string]string) (apps []string) {
		last, _ := s.Turn(t.Context(), node.Name) // none at first
		for key, value := range wishes {
			s.Annotate(node, key, value)
		}
		s.Annotate(node, protocol.KeyRequest, "true") // the command would drop a skip-drain that it was not given
		awaitTurnAfter(s, node, last.ID)
		s.AwaitOutcome(node, protocol.OutcomeRebooted)
		for key := range wishes {
			assert.Equal(t, key+" after its turn", s.Object(node).Annotations[key], "")
		}
		shutdowns := s.History().Shutdowns()
		for _, pod := range shutdowns[len(shutdowns)-1].Evictable {
			app, _, _ := strings.Cut(strings.TrimPrefix(pod, s.Namespace+"/"), "-")
			apps = append(apps, app)
		}
		return apps
	}

	assert.Equal(t, "left by skip-drain", turn(map[string]string{protocol.KeySkipDrain: "true"}), []string{"db", "web"})
	s.ExpectCordoned(node, false)
	if status := s.Run("status", node.Name, "-o", "json"); !strings.Contains(status, `"request": "true"`) {
		t.Errorf("the last turn does not show its request:\n%s", status)
	}

	assert.Equal(t, "left by skip-pods", turn(map[string]string{protocol.KeySkipPods: "app=db", protocol.KeyKeepCordoned: "true"}), []string{"db"})
	s.ExpectCordoned(node, true)

	s.Run("request", node.Name)
	s.AwaitReason(node, protocol.DisruptionBudget, s.Namespace+"/db")
}
