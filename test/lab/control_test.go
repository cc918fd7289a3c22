package lab_test

import (
	"testing"

	"github.com/rota/rota/internal/protocol"
)

func TestRequestWithdrawnInMidDrainGivesNoReboot(t *testing.T) {
	s := start(t, 2)
	node, witness := s.Nodes[0], s.Nodes[1]
	unblock := s.BlockDrains()
	s.Run("request", node.Name)
	s.AwaitReason(node, protocol.DisruptionBudget, "stubborn")
	s.ExpectCordoned(node, true)

	s.Annotate(node, protocol.KeyRequest, "")
	unblock()

	s.AwaitOutcome(node, protocol.OutcomeBackedOut)
	s.ExpectCordoned(node, false)
	s.Stage(witness)
	s.ExpectRolled(witness)
}

func TestHeldNodeWaitsWhileOthersGo(t *testing.T) {
	s := start(t, 2)
	held, other := s.Nodes[0], s.Nodes[1]
	s.Annotate(held, protocol.KeyHold, "disk swap")

	s.Stage(held, other)
	s.ExpectRolled(other)
	s.AwaitReason(held, protocol.Held, "disk swap")
	s.ExpectNeverCordoned(held)

	s.Annotate(held, protocol.KeyHold, "")
	s.ExpectRolled(held, other)
}

func TestPauseBacksOutADrainUntilLifted(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	unblock := s.BlockDrains()
	s.Stage(node)
	s.AwaitPhase(node, protocol.Draining)

	s.AnnotateLease(protocol.KeyPaused, "incident 7")
	s.AwaitOutcome(node, protocol.OutcomeBackedOut)
	unblock()
	s.AwaitReason(node, protocol.Paused, "incident 7")
	s.ExpectCordoned(node, false)
	s.ExpectNoReboot()

	s.AnnotateLease(protocol.KeyPaused, "")
	s.ExpectRolled(node)
}

func TestReleaseFreesTheSlotButKeepsTheCordon(t *testing.T) {
	s := start(t, 2)
	stuck, next := s.Nodes[0], s.Nodes[1]
	stuck.KeepDown()
	s.Stage(stuck)
	s.AwaitDown(stuck)
	s.Stage(next)
	s.AwaitReason(next, protocol.Queued)

	s.AnnotateLease(protocol.KeyRelease, string(s.AwaitPhase(stuck, protocol.Rebooting).ID))

	s.AwaitOutcome(next, protocol.OutcomeRebooted)
	s.AwaitReason(stuck, protocol.TurnReleased)
	s.ExpectCordoned(stuck, true)

	s.CrashCoordinator()
	s.Must(stuck.Boot(t.Context()))
	s.AwaitPhase(stuck, protocol.Done)
	s.ExpectCordoned(stuck, false)
	s.ExpectRebooted(stuck, next)
}
