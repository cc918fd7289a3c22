package lab_test

import (
	"fmt"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/tools"
)

func TestAnAgentOfTheLastReleaseNeverRebootsForARepair(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 2, Agent: labtest.LastRelease(t, lab.Agent)})
	node := s.Nodes[0]
	s.Deploy(on(node, "web", 2))
	s.Run("drain", node.Name, "--reason", "swap a disk", "--wait", "--timeout=90s")
	s.Run("undrain", node.Name, "--wait", "--timeout=90s")
	s.AwaitOutcome(node, protocol.OutcomeMaintained)
	s.ExpectCordoned(node, false)

	// Each report shows that the agent has taken a step with the repair's record in front of it.
	s.Run("drain", node.Name, "--reason", "swap a fan", "--wait", "--timeout=90s")
	s.Must(node.Boot(t.Context()))
	awaitReport(s, node, node.Host.BootID())
	s.Stage(node)
	awaitReport(s, node, `"need":"update"`)
	s.Run("hold", node.Name, "--reason", "not yet")
	s.AwaitReason(node, protocol.InMaintenance)
	s.Run("undrain", node.Name, "--wait", "--timeout=90s")
	s.AwaitOutcome(node, protocol.OutcomeMaintained)
	s.AwaitReason(node, protocol.Held, "not yet")
	assert.Equal(t, "the agent's calls to reboot", node.Host.RebootCalls(), 0)

	// The same agent does reboot for a grant.
	s.Run("unhold", node.Name)
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	assert.Equal(t, "its calls after a grant", node.Host.RebootCalls(), 1)
	s.Must(s.History().CheckWentDown(node.Name, node.Name))
}

func TestBuildingTheLastReleaseWithoutItsCommitGivesAdvice(t *testing.T) {
	t.Setenv(tools.CacheVariable, t.TempDir())
	_, err := lab.Checkout(t.TempDir()).BuildLastRelease(t.Context(), lab.Agent)
	expectMentions(t, fmt.Sprint(err), "git fetch --unshallow")
}

func TestUndrainDoesNotWaitForTheRebootThatFollows(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	s.Run("drain", node.Name, "--reason", "swap a disk", "--wait", "--timeout=90s")
	s.Stage(node)
	awaitReport(s, node, `"need":"update"`)
	node.KeepDown()

	s.Run("undrain", node.Name, "--wait", "--timeout=60s")
	s.AwaitDown(node)
	s.Must(node.Boot(t.Context()))
	s.ExpectRolled(node)
}
