package lab_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

func TestCoordinatorKilledInEachPhase(t *testing.T) {
	interruptEachPhase(t, func(s *labtest.Story, _ *lab.Node) { s.CrashCoordinator() })
}

func TestAgentKilledInEachPhase(t *testing.T) {
	interruptEachPhase(t, func(s *labtest.Story, node *lab.Node) { s.Must(node.RestartAgent(t.Context())) })
}

// interruptEachPhase holds one turn in each of its phases and interrupts it
// there. It must stay the same turn, and the next node must wait for it.
func interruptEachPhase(t *testing.T, interrupt func(*labtest.Story, *lab.Node)) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 2, Policy: "{settleTime: 1h, minUptime: 0s, drain: {postDelay: 0s}}"})
	node, next := s.Nodes[0], s.Nodes[1]
	daemon := workload.Daemon{Namespace: s.Namespace, Name: "network"}
	s.Must(daemon.Create(t.Context(), s.Client))
	s.Await(func() error { return daemon.CheckReady(t.Context(), s.Client) })
	unblock := s.BlockDrains()
	node.KeepDown()

	s.Must(node.Agent().Freeze()) // so that it cannot acknowledge
	s.Run("request", node.Name)
	turn := s.AwaitPhase(node, protocol.Preparing)
	s.Stage(next)
	interruptIn := func(phase protocol.Phase) {
		t.Helper()
		assert.Equal(t, "turn in "+string(phase), s.AwaitPhase(node, phase).ID, turn.ID)
		interrupt(s, node)
		awaitCoordinator(s, next, string(phase))
	}
	interruptIn(protocol.Preparing)
	s.Must(node.RestartAgent(t.Context()))

	interruptIn(protocol.Draining)
	s.Must(node.Agent().Freeze()) // so that it cannot accept
	unblock()

	interruptIn(protocol.Rebooting)
	if !node.Down() {
		s.Must(node.RestartAgent(t.Context()))
	}
	s.AwaitDown(node)
	interruptIn(protocol.Rebooting) // now accepted, with the shutdown under way
	setUnready(s, node, daemon, `"true"`)
	s.Must(node.Boot(t.Context()))

	interruptIn(protocol.Verifying)
	s.ExpectCordoned(node, true)
	setUnready(s, node, daemon, "null")

	interruptIn(protocol.Settling)
	s.ExpectNeverCordoned(next)
	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicy))

	assert.Equal(t, "turn in Done", s.AwaitPhase(node, protocol.Done).ID, turn.ID)
	s.ExpectRolled(node, next)
}

// awaitCoordinator returns once a live coordinator has made a pass, which it
// shows by noticing a hold on a waiting node.
func awaitCoordinator(s *labtest.Story, waiting *lab.Node, mark string) {
	s.Annotate(waiting, protocol.KeyHold, mark)
	s.AwaitReason(waiting, protocol.Held, mark)
	s.Annotate(waiting, protocol.KeyHold, "")
	s.AwaitReason(waiting, protocol.Queued)
}

// setUnready sets lab.AnnotationUnready to a JSON value on the daemon's pod on the node.
func setUnready(s *labtest.Story, node *lab.Node, daemon workload.Daemon, value string) {
	pods := s.Client.CoreV1().Pods(daemon.Namespace)
	list, err := pods.List(s.Context(), metav1.ListOptions{
		LabelSelector: workload.LabelApp + "=" + daemon.Name, FieldSelector: "spec.nodeName=" + node.Name,
	})
	s.Must(err)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, lab.AnnotationUnready, value)
	_, err = pods.Patch(s.Context(), list.Items[0].Name, types.MergePatchType, patch, metav1.PatchOptions{})
	s.Must(err)
}

func TestSecondCoordinatorTakesOverInMidTurn(t *testing.T) {
	s := start(t, 3)
	_, err := s.StartCoordinator(t.Context())
	s.Must(err)
	unblock := s.BlockDrains()
	s.Stage(s.Nodes[0])
	s.AwaitPhase(s.Nodes[0], protocol.Draining)
	s.Stage(s.Nodes[1:]...)

	s.Terminate(s.Coordinators[0])
	unblock()

	s.ExpectRolled(s.Nodes...)
}

func TestAgentExitsCleanlyOnSIGTERMAndLeavesLocksmithdMasked(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]

	s.Terminate(node.Agent())
	s.Stage(node)
	assert.Equal(t, "shutting down by itself", node.Host.ShuttingDown(), false)
	s.ExpectNoReboot()

	s.Must(node.RestartAgent(t.Context()))
	s.ExpectRolled(node)
}

func TestBothKilledWhileBackingOut(t *testing.T) {
	s := start(t, 2)
	node, next := s.Nodes[0], s.Nodes[1]
	web := deploySlow(s, on(node, "web", 1))
	s.DeployStubborn(on(node, "db", 1))
	s.Stage(node)
	turn := s.AwaitPhase(node, protocol.Draining)
	s.AwaitReason(node, protocol.DisruptionBudget, "1 pod left") // after the head start
	s.Stage(next)
	s.Annotate(node, protocol.KeyHold, "true")
	s.AwaitReason(node, protocol.WorkloadsRecovering, "web")

	s.CrashCoordinator()
	s.Must(node.RestartAgent(t.Context()))
	awaitCoordinator(s, next, "backing out")
	assert.Equal(t, "turn", s.AwaitPhase(node, protocol.BackingOut).ID, turn.ID)

	s.Annotate(next, protocol.KeyHold, "true")
	warmUp(s, web)
	s.AwaitOutcome(node, protocol.OutcomeBackedOut)
	s.ExpectCordoned(node, false)
	s.ExpectNoReboot()
}
