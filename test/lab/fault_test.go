package lab_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/workload"
)

func TestRebootCallThatDoesNothingIsNoReboot(t *testing.T) {
	s := start(t, 2)
	node, next := s.Nodes[0], s.Nodes[1]
	node.Host.SetFaults(standin.Faults{RebootDoesNothing: true})
	s.Run("request", node.Name)
	s.Await(func() error {
		if node.Host.RebootCalls() == 0 {
			return errors.New("logind has had no call")
		}
		return nil
	})
	s.Stage(next)

	// Neither a fresh agent nor the passing of time is a reboot.
	s.Must(node.RestartAgent(t.Context()))
	s.Must(s.SetPolicy(t.Context(), "{rebootTimeout: 1s, settleTime: 0s, minUptime: 0s, drain: {postDelay: 0s}}"))
	s.AwaitReason(node, protocol.Overdue)
	s.AwaitPhase(node, protocol.Rebooting)
	s.ExpectCordoned(node, true)
	s.ExpectNeverCordoned(next)
	if _, ok := s.Object(node).Annotations[protocol.KeyRequest]; !ok {
		t.Error("the request was taken for served")
	}

	s.Must(node.Boot(t.Context()))
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	s.AwaitOutcome(next, protocol.OutcomeRebooted)
	assert.Equal(t, "reboots", s.History().Reboots(), map[string]int{node.Name: 1, next.Name: 1})
}

func TestRefusedRebootBacksOut(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	node.Host.SetFaults(standin.Faults{RebootRefused: true})

	s.Stage(node)

	s.AwaitOutcome(node, protocol.OutcomeBackedOut)
	s.ExpectCordoned(node, false)
	s.ExpectNoReboot()
}

func TestFailedDrainNeverEndsInAReboot(t *testing.T) {
	t.Parallel()
	for name, obstruct := range map[string]func(*labtest.Story){
		"budget allows nothing": func(s *labtest.Story) { s.BlockDrains() },
		"two budgets make eviction an error": func(s *labtest.Story) {
			s.Deploy(workload.App{Name: "web", Replicas: 2, MinAvailable: 1})
			_, err := s.Client.PolicyV1().PodDisruptionBudgets(s.Namespace).Create(s.Context(), &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Name: "everything"},
				Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			}, metav1.CreateOptions{})
			s.Must(err)
		},
		"evicted pod never ends": func(s *labtest.Story) {
			s.Deploy(workload.App{Name: "web", Replicas: 1, Adjust: func(pod *corev1.PodTemplateSpec) {
				pod.Finalizers = []string{"example.com/never"}
			}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := labtest.Start(t, lab.Options{Nodes: 1, Policy: "{minUptime: 0s, drain: {postDelay: 0s, timeout: 1s}}"})
			node := s.Nodes[0]
			obstruct(s)

			s.Stage(node)

			s.AwaitOutcome(node, protocol.OutcomeBackedOut)
			s.AwaitReason(node, protocol.BackOff)
			s.ExpectCordoned(node, false)
			assert.Equal(t, "calls to logind", node.Host.RebootCalls(), 0)
		})
	}
}

func TestBarePodIsNotLost(t *testing.T) {
	s := start(t, 1)
	node, pods := s.Nodes[0], s.Client.CoreV1().Pods(s.Namespace)
	_, err := pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "debug-shell"},
		Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "sh", Image: "sh"}}},
	}, metav1.CreateOptions{})
	s.Must(err)

	s.Stage(node)
	s.AwaitReason(node, protocol.BarePod, "debug-shell")
	s.ExpectNoReboot()

	s.Must(pods.Delete(t.Context(), "debug-shell", metav1.DeleteOptions{}))
	s.ExpectRolled(node)
}

func TestAgentReportsAnAbsentBusAndRetries(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]

	node.Host.StopBus()
	s.Must(node.RestartAgent(t.Context()))
	s.AwaitReason(node, protocol.HostError, "bus")

	s.Must(node.Host.RestartBus())
	s.Stage(node)
	s.ExpectRolled(node)
}

func TestAgentReportsAnAbsentUpdateEngineAndRetries(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]

	s.Must(node.Host.StopUnit(standin.UpdateEngine))
	s.AwaitReason(node, protocol.HostError, "update-engine")

	s.Must(node.Host.StartUnit(standin.UpdateEngine))
	s.Stage(node)
	s.ExpectRolled(node)
}
