package lab_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
)

const previousVersion = "4593.2.3"

func startOn(t *testing.T, hosts ...standin.Config) *labtest.Story {
	t.Helper()
	t.Parallel()
	return labtest.Start(t, lab.Options{Nodes: len(hosts), Hosts: hosts})
}

// failDownloads has the update server offer a payload that fails, three times.
func failDownloads(s *labtest.Story, node *lab.Node) {
	node.Host.Offer("9999.0.0")
	node.Host.FailChecks(standin.DownloadFails)
	for range 3 {
		s.Must(node.Host.Check())
	}
}

func awaitReport(s *labtest.Story, node *lab.Node, fragment string) {
	s.Await(func() error {
		if report := s.Object(node).Annotations[protocol.KeyReport]; !strings.Contains(report, fragment) {
			return fmt.Errorf("no %s in the report %s", fragment, report)
		}
		return nil
	})
}

func TestASentinelOnFlatcarGetsATurnAndDoesNotHoldUpFreezing(t *testing.T) {
	s := startOn(t, standin.Config{})
	node := s.Nodes[0]
	s.AwaitReason(node, protocol.UpToDate)
	s.Must(node.Host.WriteFile(standin.RebootRequired, "", time.Now()))
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	s.AwaitReason(node, protocol.UpToDate)

	s.Run("hold", node.Name)
	s.Must(node.Host.WriteFile(standin.RebootRequired, "", time.Now()))
	awaitReport(s, node, `"need":"sentinel"`)
	s.Run("opt-in", "--frozen", node.Name)
	awaitUnits(s, node, standin.UnitState{Masked: true}, standin.UnitState{Masked: true})
}

func TestAFleetWhoseUpdatesFailShowsAndStillReboots(t *testing.T) {
	s := startOn(t, standin.Config{}, standin.Config{})
	broken, unreachable := s.Nodes[0], s.Nodes[1]
	s.AwaitSummary("2 nodes up to date")
	failDownloads(s, broken)
	s.AwaitReason(broken, protocol.UpdatesFailing, "failed to download", "journalctl -u update-engine")

	s.Must(unreachable.Host.Check())
	unreachable.Host.FailChecks(standin.HTTPError)
	s.Must(unreachable.Host.Check())
	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicyWith("updates: {staleAfter: 1s}")))
	s.AwaitReason(unreachable, protocol.UpdatesFailing, "No good check")
	s.AwaitSummary("Updates are failing on node-1, node-2")

	s.Run("request", broken.Name, "--wait")
	s.ExpectRebooted(broken)
	s.AwaitReason(broken, protocol.UpdatesFailing, "failed to download")
	for _, node := range s.Nodes {
		node.Host.FailChecks(standin.NoFailure)
		node.Host.Offer("")
		s.Must(node.Host.Check())
	}
	s.AwaitSummary("2 nodes up to date")
}

func TestAHostWithNoSourceOfUpdatesIsNotUpToDate(t *testing.T) {
	s := startOn(t,
		standin.Config{OSRelease: standin.RHEL, NoLocksmithd: true, NoUpdateEngine: true},
		standin.Config{OSRelease: standin.ContainerOptimizedOS, NoLocksmithd: true, ForeignUpdateEngine: true},
		standin.Config{})
	rhel, cos, flatcar := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	s.AwaitReason(rhel, protocol.NoUpdateSource, "/run/reboot-required", "--check-command")
	s.AwaitReason(cos, protocol.NoUpdateSource)
	s.AwaitReason(flatcar, protocol.UpToDate)
	s.Must(host.Mask(t.Context(), host.Root(t.TempDir()), host.Bus(flatcar.Host.BusAddress()), protocol.UpdateEngine)) // as an admin would
	s.AwaitReason(flatcar, protocol.NoUpdateSource, "update-engine is masked")

	s.Run("opt-in", "--frozen", cos.Name)
	s.Run("request", cos.Name, "--wait")
	assert.Equal(t, "its own update-engine", cos.Host.Unit(standin.UpdateEngine), standin.UnitState{Active: true})
}

func TestABlockedVersionIsNotBootedInMidInstallOrHalfUnstaged(t *testing.T) {
	s := startOn(t, standin.Config{DelayedMark: true})
	node := s.Nodes[0]
	s.Run("block", lab.NextVersion)
	node.Host.Offer(lab.NextVersion)
	s.Must(node.Host.HoldAt(standin.AtInstalled))
	s.Must(node.Host.Check())
	awaitReport(s, node, `"incoming":"`+lab.NextVersion)
	s.Run("request", node.Name)
	s.AwaitReason(node, protocol.VersionBlocked, "is installing", lab.NextVersion)
	s.Must(node.Host.Resume())
	s.AwaitReason(node, protocol.VersionBlocked, "is blocked", "It is staged")

	// These steps leave the blocked version first in the boot order, for another 45 seconds.
	s.Must(node.Host.ResetStatus())
	s.Must(node.Host.RemoveRebootRequired())
	s.Must(node.Host.RestartUpdateEngine())
	awaitReport(s, node, `"updater":"idle"`)
	s.Run("opt-in", "--frozen", node.Name)
	awaitReport(s, node, `"awaiting":"a reboot into the update that is already staged"`)
	s.AwaitReason(node, protocol.VersionBlocked, "is blocked", "It is staged")
	s.ExpectNeverCordoned(node)

	// The runbook's steps do change it. They send no signal, so a restart spares the test the agent's next look.
	s.Must(node.Host.SetGoodRoot())
	s.Must(node.Host.DisableOtherPartition())
	s.Must(node.RestartAgent(t.Context()))
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	assert.Equal(t, "version", node.Host.Version(), standin.DefaultVersion)
}

func TestABootWhoseMarkFailedIsNeitherLeftNorFrozen(t *testing.T) {
	s := startOn(t, standin.Config{UpdatedFrom: previousVersion, Faults: standin.Faults{MarkFails: true}})
	node := s.Nodes[0]
	s.Must(node.Host.Check())
	s.Run("opt-in", "--frozen", node.Name)
	s.Run("request", node.Name, "--urgent")
	s.AwaitReason(node, protocol.RecentlyBooted, "not marked this boot good")
	s.Must(node.Host.BackdateUnit(standin.UpdateEngine, time.Hour))
	s.Must(node.RestartAgent(t.Context()))
	s.AwaitReason(node, protocol.HostError, "cgpt add -S1")
	assert.Equal(t, "update-engine", node.Host.Unit(standin.UpdateEngine), standin.UnitState{Active: true})
	s.ExpectNeverCordoned(node)

	node.Host.SetFaults(standin.Faults{})
	s.Must(node.Host.SetGoodRoot())
	s.Must(node.RestartAgent(t.Context()))
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	assert.Equal(t, "version", node.Host.Version(), standin.DefaultVersion)
}

func TestAVersionInBetweenKeepsItsFallbackUntilTheTurnHasEnded(t *testing.T) {
	s := startOn(t, standin.Config{DelayedMark: true})
	node := s.Nodes[0]
	s.Must(s.SetPolicy(t.Context(), "{settleTime: 1h, minUptime: 0s, drain: {postDelay: 0s}}"))
	s.Run("hold", node.Name)
	s.Stage(node)
	s.Run("request", node.Name, "--min-version", "flatcar/9999.0.0")
	s.Run("unhold", node.Name)
	s.AwaitPhase(node, protocol.Settling)
	awaitReport(s, node, `"unmarked":true`)
	s.Must(node.Host.PassMarkDelay())
	s.Must(node.RestartAgent(t.Context()))
	s.Must(node.Host.StartUnit(standin.Locksmithd))
	awaitReport(s, node, `"remasks":1`)
	assert.Equal(t, "checks that the agent asked for", node.Host.AttemptUpdateCalls(), 0)

	node.Host.Offer("9999.0.0")
	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicy))
	s.Await(func() error {
		if got := node.Host.Version(); got != "9999.0.0" {
			return fmt.Errorf("the host runs %s", got)
		}
		return nil
	})
}
