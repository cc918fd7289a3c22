package lab_test

import (
	"fmt"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
)

func TestABlockedVersionIsUnstagedAndComesBackOnUnblock(t *testing.T) {
	s := startUnder(t, 2, "onBlocked: unstage")
	cut, waiting := s.Nodes[0], s.Nodes[1]
	running := cut.Host.Version()
	s.Run("block", lab.NextVersion)
	for _, node := range s.Nodes {
		node.Host.Offer(lab.NextVersion)
		s.Must(node.Host.Check())
		s.AwaitReason(node, protocol.VersionBlocked, "Rota has unstaged it")
		s.Must(node.Host.Check()) // the server still offers the version
		assert.Equal(t, "staged on "+node.Name, node.Host.Staged(), "")
	}

	s.Must(cut.Boot(t.Context())) // which cuts its power
	s.AwaitReason(cut, protocol.UpToDate)
	assert.Equal(t, "version after a power cut", cut.Host.Version(), running)

	// A new process of the agent goes by the host's record.
	s.Must(waiting.RestartAgent(t.Context()))
	s.Run("unblock", lab.NextVersion)
	s.AwaitOutcome(waiting, protocol.OutcomeRebooted)
	assert.Equal(t, "version after the unblock", waiting.Host.Version(), lab.NextVersion)
	for _, node := range s.Nodes {
		s.Await(func() error {
			if version, named := s.Object(node).Annotations[protocol.KeyUnstage]; named {
				return fmt.Errorf("%s is still asked to unstage %s", node.Name, version)
			}
			return nil
		})
	}
}
