package lab_test

import (
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/workload"
)

func TestRollbackBlocksTheVersionUntilUnblocked(t *testing.T) {
	s := startUnder(t, 2, "maxUnavailable: 2")
	first, next := s.Nodes[0], s.Nodes[1]
	first.Host.SetFaults(standin.Faults{RollBack: true})

	stageInOrder(s, first, next)
	s.AwaitOutcome(first, protocol.OutcomeRolledBack)
	s.ExpectCordoned(first, false)
	s.CrashCoordinator()
	s.Stage(first) // as update-engine would, on finding the update again
	for _, node := range s.Nodes {
		s.AwaitReason(node, protocol.VersionBlocked, lab.NextVersion)
	}
	s.ExpectNeverCordoned(next)
	if status := s.Run("status"); !strings.Contains(status, "because node "+first.Name+" rolled back") {
		t.Errorf("status does not name the rollback:\n%s", status)
	}

	first.Host.SetFaults(standin.Faults{})
	s.Run("unblock", lab.NextVersion)
	for _, node := range s.Nodes {
		s.AwaitOutcome(node, protocol.OutcomeRebooted)
		assert.Equal(t, "version of "+node.Name, node.Host.Version(), lab.NextVersion)
	}
	s.ExpectRebooted(first, first, next)
}

func TestVersionThatBreaksADaemonStopsTheRollAndIsBlockedByTheRelease(t *testing.T) {
	s := startUnder(t, 3, "maxUnavailable: 3")
	first, next := s.Nodes[0], s.Nodes[1]
	daemon := workload.Daemon{Namespace: s.Namespace, Name: "network"}
	s.Must(daemon.Create(t.Context(), s.Client))
	s.Await(func() error { return daemon.CheckReady(t.Context(), s.Client) })
	first.KeepDown()

	stageInOrder(s, first, next)
	s.AwaitDown(first)
	setUnready(s, first, daemon, `"true"`)
	s.Must(first.Boot(t.Context()))
	s.AwaitReason(first, protocol.InProgress, "DaemonSet "+s.Namespace+"/network")
	s.AwaitReason(next, protocol.Queued, first.Name)

	s.AnnotateLease(protocol.KeyRelease, string(s.AwaitPhase(first, protocol.Verifying).ID))
	s.AwaitReason(next, protocol.VersionBlocked, lab.NextVersion)
	s.ExpectCordoned(first, true)
	s.ExpectNeverCordoned(next)

	// update-engine fetches nothing while an update is staged, so a person has to take that back first.
	const fixed = "4593.2.6"
	next.Host.Offer(fixed)
	s.Must(next.Host.Check())
	assert.Equal(t, "staged version", next.Host.Staged(), lab.NextVersion)
	s.Must(next.Host.Unstage())
	s.Must(next.Host.Check())
	s.AwaitOutcome(next, protocol.OutcomeRebooted)
	assert.Equal(t, "version", next.Host.Version(), fixed)
}
