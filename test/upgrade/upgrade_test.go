//go:build soak

package upgrade_test

import (
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

var moments = []labtest.Moment{labtest.Preparing, labtest.Draining, labtest.Granted, labtest.Down, labtest.Verifying, labtest.Settling}

// changeInEachPhase changes one program at each moment of a turn, and the other only once that turn is over.
func changeInEachPhase(t *testing.T, from, to release, first, second lab.Program) {
	t.Parallel()
	for _, at := range moments {
		t.Run(string(at), func(t *testing.T) {
			t.Parallel()
			i := install(t, from, lab.Options{Nodes: 2})
			i.StrikeRoll(func(moment labtest.Moment) {
				if moment == at {
					i.change(first, to)
				}
				if moment == labtest.Granted { // StrikeRoll thaws the agent, which may be a new one
					i.Must(i.Nodes[0].Agent().Freeze())
				}
				if moment == labtest.NextDown {
					i.change(second, to)
				}
			})
		})
	}
}

func TestUpgradeTheCoordinatorFirst(t *testing.T) {
	changeInEachPhase(t, last, present, lab.Coordinator, lab.Agent)
}

func TestUpgradeTheAgentsFirst(t *testing.T) {
	changeInEachPhase(t, last, present, lab.Agent, lab.Coordinator)
}

func TestGoBackToTheLastRelease(t *testing.T) {
	changeInEachPhase(t, present, last, lab.Coordinator, lab.Agent)
}

func TestWhatTheLastReleaseStoredCarriesOver(t *testing.T) {
	t.Parallel()
	i := install(t, last, lab.Options{Nodes: 4, Policy: lab.QuickPolicyWith("approval: first-node")})
	first, held, blocked, next := i.Nodes[0], i.Nodes[1], i.Nodes[2], i.Nodes[3]
	i.Run("hold", held.Name, "--reason", "a restore")
	i.Run("block", "5000.0.0")
	i.Must(blocked.Host.Stage("5000.0.0"))
	i.Stage(first)
	i.AwaitOutcome(first, protocol.OutcomeRebooted)
	i.Stage(held, next)
	i.AwaitReason(next, protocol.AwaitingApproval)
	i.Run("pause", "--reason", "an upgrade")

	for _, program := range []lab.Program{lab.Coordinator, lab.Agent, lab.Plugin} {
		i.change(program, present)
	}
	i.AwaitSummary("an upgrade")
	i.Run("resume")
	i.AwaitReason(held, protocol.Held, "a restore")
	i.AwaitReason(blocked, protocol.VersionBlocked)
	i.AwaitReason(next, protocol.AwaitingApproval)
	i.Run("approve")
	i.AwaitOutcome(next, protocol.OutcomeRebooted)
	i.ExpectRebooted(first, next)
	assert.Equal(t, "the proven versions have the update", strings.Contains(i.Run("versions", "--proven-for=0s", "-o", "name"), lab.NextVersion), true)

	// This host has not rebooted, so only the last release's record says that Rota masked its unit.
	i.Run("opt-out", held.Name, "--timeout=90s")
	assert.Equal(t, "locksmithd is masked", held.Host.Unit(string(protocol.Locksmithd)).Masked, false)
}

func TestThePluginOfTheLastReleaseStillWorks(t *testing.T) {
	t.Parallel()
	i := install(t, present, lab.Options{Nodes: 2, Policy: lab.QuickPolicyWith("patchWithin: 7d")})
	node, other := i.Nodes[0], i.Nodes[1]
	i.Run("hold", node.Name, "--reason", "a backup", "--for", "3d")
	i.Stage(node)
	i.AwaitReason(node, protocol.Held)

	i.change(lab.Plugin, last)
	assert.Equal(t, "status gives the hold", strings.Contains(i.Run("status", node.Name), "a backup"), true)
	i.Run("pause")
	i.Run("unhold", node.Name)
	i.AwaitReason(node, protocol.Paused)
	i.Run("resume")
	i.Run("wait", "--timeout=90s")
	i.Run("request", other.Name, "--wait", "--timeout=90s")
	i.ExpectRebooted(node, other)
	i.Run("opt-out", "--all", "--timeout=90s")
	assert.Equal(t, "the annotations left", len(i.Object(node).Annotations), 0)
}

func TestTheLastReleaseStopsAtAPolicyThatItCannotRead(t *testing.T) {
	t.Parallel()
	i := install(t, present, lab.Options{Nodes: 1, Policy: lab.QuickPolicyWith("patchWithin: 7d")})
	i.change(lab.Coordinator, last)
	i.Stage(i.Nodes[0])
	i.AwaitReason(i.Nodes[0], protocol.InvalidConfig, "patchWithin")
	i.ExpectNoReboot()
}
