//go:build e2e

package e2e_test

import (
	"errors"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/workload"
)

func TestHostsWithNeitherUnitRollOnSentinelAndCheck(t *testing.T) {
	s := start(t, cluster.Options{Nodes: 2})
	first, second := s.Nodes[0], s.Nodes[1]
	for _, node := range s.Nodes {
		s.run(node, "sh", "-ec", `systemctl disable --now "$@"; cd /usr/lib/systemd/system; rm "$@"; systemctl daemon-reload`,
			"sh", string(protocol.Locksmithd), string(protocol.UpdateEngine))
		s.write(node, "/usr/lib/os-release", "ID=debian\nVERSION_ID=\"12\"\n")
		s.label(node, protocol.ModeManaged)
	}
	s.apply(cluster.Current)
	for _, node := range s.Nodes {
		s.awaitReason(node, protocol.NoUpdateSource, "unattended-upgrades")
		s.write(node, "/etc/apt/apt.conf.d/20auto-upgrades", `APT::Periodic::Unattended-Upgrade "1";`)
	}
	s.kubectl("rollout", "restart", "--namespace", protocol.DefaultNamespace, "daemonset/"+agent) // which spares the wait for its next look
	for _, node := range s.Nodes {
		s.awaitReason(node, protocol.UpToDate, "")
	}
	awaitTurn := func(node *cluster.Node) {
		t.Helper()
		s.awaitOutcome(node, protocol.OutcomeRebooted)
		s.awaitReason(node, protocol.UpToDate, "")
	}

	s.run(first, "touch", "/run/reboot-required")
	awaitTurn(first)

	// The first node never gets the command. The second's lives on the host alone.
	const check = "needs-reboot"
	s.write(second, "/usr/local/bin/"+check, "#!/bin/sh\ntest -e /run/outdated\n")
	s.run(second, "chmod", "+x", "/usr/local/bin/"+check)
	s.run(second, "touch", "/run/outdated")
	s.kubectl("set", "env", "--namespace", protocol.DefaultNamespace, "daemonset/"+agent, "ROTA_CHECK_COMMAND="+check)
	s.awaitReason(first, protocol.HostError, check)
	awaitTurn(second)

	s.awaitReason(first, protocol.HostError, check)
	s.Must(s.History().CheckWentDown(first.Name, second.Name))
	for _, node := range s.Nodes {
		s.Must(s.checkLocksmithd(node, "not-found", "inactive"))
	}
}

func TestTamperingInhibitorsAndRestartsCostNoExtraReboot(t *testing.T) {
	s := startManaged(t, cluster.Options{Nodes: 2})
	first, second := s.Nodes[0], s.Nodes[1]
	app := s.Deploy(workload.App{Name: "web", Image: cluster.AppImage, Replicas: 2})

	t.Log("someone frees locksmithd")
	s.run(first, "systemctl", "unmask", string(protocol.Locksmithd))
	s.run(first, "sh", "-c", `systemctl start "$0" || true`, string(protocol.Locksmithd)) // the agent may be quicker
	s.awaitUnit(first, protocol.Locksmithd, "masked", "inactive")
	s.Await(func() error {
		if s.kubectl("get", "events", "--all-namespaces", "--output=name",
			"--field-selector=type=Warning,reason=Remasked,involvedObject.name="+first.Name) == "" {
			return errors.New("no Event tells of the new mask")
		}
		return nil
	})

	t.Log("an inhibitor holds the turn, while update-engine restarts")
	s.run(first, "systemd-run", "--unit=backup", "systemd-inhibit", "--what=shutdown", "--who=backup", "--why=copying a disk", "sleep", "600")
	s.awaitOutput(first, "copying a disk", "systemd-inhibit", "--list")
	s.stage(first)
	s.awaitReason(first, protocol.Inhibited, "copying a disk")
	s.run(first, "systemctl", "restart", string(protocol.UpdateEngine))
	s.awaitReason(first, protocol.Inhibited, "backup")
	s.expectUntouched(first)
	assert.Equal(t, "pods that the app has had", len(s.History().Placements(app)), 2)

	t.Log("the bus restarts over a staged update")
	s.kubectl("annotate", "node", second.Name, protocol.KeyHold+"=test")
	s.stage(second)
	s.awaitReason(second, protocol.Held, "")
	s.run(second, "systemctl", "restart", "dbus.service")
	// Neither comes back to a new bus by itself at once.
	s.run(second, "systemctl", "restart", "systemd-logind.service", string(protocol.UpdateEngine), "shutdown-notice.service")

	s.run(first, "systemctl", "stop", "backup")
	s.kubectl("annotate", "node", second.Name, protocol.KeyHold+"-")
	s.expectUpdated()
}
