package lab_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func TestNodeDeletedInMidDrainFreesItsSlot(t *testing.T) {
	s := start(t, 3) // the third keeps the app serving
	gone, next := s.Nodes[0], s.Nodes[1]
	unblock := s.BlockDrains()
	s.Stage(gone)
	s.AwaitReason(gone, protocol.DisruptionBudget)
	s.Stage(next)

	s.Must(s.Client.CoreV1().Nodes().Delete(t.Context(), gone.Name, metav1.DeleteOptions{}))
	s.AwaitPhase(next, protocol.Draining)
	unblock()

	s.ExpectRolled(next)
}

func TestNodeDeletedWhileRebootingHaltsTheRollUntilReleased(t *testing.T) {
	s := start(t, 2)
	lost, next := s.Nodes[0], s.Nodes[1]
	lost.KeepDown()
	s.Stage(lost)
	s.AwaitDown(lost)
	turn := s.AwaitPhase(lost, protocol.Rebooting)

	s.Must(s.Client.CoreV1().Nodes().Delete(t.Context(), lost.Name, metav1.DeleteOptions{}))
	s.Stage(next)
	s.AwaitReason(next, protocol.NodeLost, lost.Name)
	s.ExpectNeverCordoned(next)

	s.AnnotateLease(protocol.KeyRelease, string(turn.ID))
	s.AwaitOutcome(next, protocol.OutcomeRebooted)
	s.ExpectRebooted(lost, next)
}

func TestDeletedLeaseIsRebuiltPausedWithItsHolder(t *testing.T) {
	s := start(t, 2)
	holder, next := s.Nodes[0], s.Nodes[1]
	holder.KeepDown()
	s.Stage(holder)
	s.AwaitDown(holder)
	s.Stage(next)

	s.Must(s.Client.CoordinationV1().Leases(protocol.DefaultNamespace).
		Delete(t.Context(), protocol.RebootLease, metav1.DeleteOptions{}))
	s.AwaitReason(next, protocol.Paused)
	slots, err := s.Slots(t.Context())
	s.Must(err)
	assert.Equal(t, "holders", slots.Holders(), holder.Name)

	s.Must(holder.Boot(t.Context()))
	s.ExpectRolled(holder)
	s.AwaitReason(next, protocol.Paused)
	s.ExpectNeverCordoned(next)

	s.AnnotateLease(protocol.KeyPaused, "")
	s.ExpectRolled(holder, next)
}
