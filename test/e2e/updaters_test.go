//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/lab"
)

// startHosts gives the test a Debian 13 node for each of these scripts of testdata/hosts, which it has
// run there. Rota is installed from its shipped manifests, with no flag set, and manages every node.
func startHosts(t *testing.T, kinds ...string) *story {
	t.Helper()
	files := map[string]string{}
	for _, name := range append([]string{"common"}, kinds...) {
		script, err := os.ReadFile(filepath.Join("testdata/hosts", name))
		assert.NoError(t, err)
		files["/opt/hosts/"+name] = string(script)
	}
	s := start(t, cluster.Options{Nodes: len(kinds), OS: cluster.Debian13, Files: files})
	for i, node := range s.Nodes {
		s.run(node, "sh", "-e", "/opt/hosts/"+kinds[i])
		s.label(node, protocol.ModeManaged)
	}
	s.apply(cluster.Current)
	s.Must(s.SetPolicy(s.Context(), lab.QuickPolicyWith("onBlocked: unstage")))
	return s
}

// awaitVersions waits for status to give these versions.
func (s *story) awaitVersions(node *cluster.Node, running, staged protocol.Version) {
	s.t.Helper()
	s.Await(func() error {
		got, err := s.NodeStatus(s.Context(), node.Name)
		if err == nil && (got.Version != running || got.Staged != staged) {
			return fmt.Errorf("%s runs %q with %q staged (%s), want %q and %q", node.Name, got.Version, got.Staged, got.Message, running, staged)
		}
		return err
	})
}

// awaitTurn waits for a node's nth reboot, and for the turn to end in this way.
func (s *story) awaitTurn(node *cluster.Node, reboots int, outcome protocol.Outcome) {
	s.t.Helper()
	s.awaitReboots(node, reboots)
	s.awaitOutcome(node, outcome)
}

// expectRestored has Rota restore the host, and expects that its record is then empty and these units run.
func (s *story) expectRestored(node *cluster.Node, units ...protocol.Unit) {
	s.t.Helper()
	s.label(node, protocol.ModeRestore)
	s.awaitOutput(node, `{"format":1,"units":[]}`, "cat", record)
	for _, unit := range units {
		s.Must(s.checkUnit(node, unit, "loaded", "active"))
	}
}

// denyReboot has the real bus refuse logind's Reboot, though logind says that it would allow one.
const denyReboot = `<busconfig><policy context="mandatory">
<deny send_destination="org.freedesktop.login1" send_interface="org.freedesktop.login1.Manager" send_member="Reboot"/></policy></busconfig>`

func TestOstreeAndCgpt(t *testing.T) {
	s := startHosts(t, "ostree", "partitions")
	node, flatcar := s.Nodes[0], s.Nodes[1]
	deployments := func() string { return s.run(node, "ostree", "admin", "status") }
	restartZincati := func() { s.run(node, "systemctl", "restart", string(host.ZincatiService)) }

	t.Log("zincati is named until it asks FleetLock, and a scheduled reboot until it is cancelled")
	s.awaitReason(node, protocol.UpToDate, `by zincati; set updates.strategy = "fleet_lock"`)
	s.awaitVersions(node, "41.1", "")
	s.run(node, "sed", "-i", "s/immediate/fleet_lock/", "/etc/zincati-metrics")
	restartZincati()
	s.run(node, "shutdown", "--no-wall", "-r", "+600")
	s.awaitReason(node, protocol.UpToDate, "has scheduled a reboot")
	s.run(node, "shutdown", "--no-wall", "-c")
	s.awaitReason(node, protocol.UpToDate, "No reboot is needed")

	t.Log("a locked deployment is locked again when the reboot is refused")
	const policy = "/etc/dbus-1/system.d/deny.conf"
	s.write(node, policy, denyReboot)
	s.run(node, "systemctl", "reload", "dbus.service")
	s.run(node, "stage", "41.2", "--stage", "--lock-finalization")
	s.awaitReason(node, protocol.BackOff, "")
	s.awaitOutput(node, "Locking the staged deployment again", "sh", "-c", "cat /var/log/pods/*node-agent*/*/*.log")
	s.awaitOutput(node, "(finalization locked)", "ostree", "admin", "status")

	t.Log("it is unlocked for the reboot")
	s.run(node, "rm", policy)
	s.run(node, "systemctl", "reload", "dbus.service")
	s.kubectl("annotate", "node", node.Name, protocol.KeyUrgent+"=true")
	s.awaitTurn(node, 1, protocol.OutcomeRebooted)
	assert.Equal(t, "booted version", s.run(node, "cat", "/run/booted-version"), "41.2")
	s.awaitVersions(node, "41.2", "")

	t.Log("bootc stages without a reboot, and its blocked image is unstaged")
	s.kubectl("rota", "block", "41.3")
	s.write(node, "/var/offered", "41.3.image")
	s.run(node, "systemctl", "start", string(host.Bootc.Service()))
	s.awaitReason(node, protocol.VersionBlocked, "Version 41.3+sha256.abcdabcdabcd is blocked")
	s.awaitReason(node, protocol.VersionBlocked, "Rota has unstaged it")
	assert.Equal(t, "something is staged", strings.Contains(deployments(), "(staged)"), false)
	before := s.run(node, "systemctl", "show", "--property=InvocationID", string(host.ZincatiService))
	s.kubectl("rota", "unblock", "41.3")
	s.awaitReason(node, protocol.UpToDate, "")
	assert.Equal(t, "zincati was restarted", s.run(node, "systemctl", "show", "--property=InvocationID", string(host.ZincatiService)) != before, true)
	assert.Equal(t, "reboots", s.History().Reboots()[node.Name], 1)

	t.Log("a version that does not boot is blocked, and leaves the boot order")
	s.run(node, "stage", "41.4.bad", "--stage")
	s.awaitTurn(node, 2, protocol.OutcomeRolledBack)
	s.awaitReason(node, protocol.VersionBlocked, "Rota has unstaged it")
	assert.Equal(t, "the bad version is deployed", strings.Contains(deployments(), "41.4.bad"), false)

	t.Log("frozen, and restored")
	s.label(node, protocol.ModeFrozen)
	s.awaitReason(node, protocol.Frozen, "Updates are off")
	s.Must(s.checkUnit(node, host.ZincatiService, "masked", "inactive"))
	s.Must(s.checkUnit(node, host.Bootc.Timer(), "masked", "inactive"))
	s.expectRestored(node, host.ZincatiService, host.Bootc.Timer())
	s.awaitOutput(node, "--apply", "systemctl", "show", "--property=ExecStart", string(host.Bootc.Service()))
	if out := s.kubectl("rota", "opt-out", node.Name); !strings.Contains(out, "still asks FleetLock") {
		t.Errorf("opt-out does not warn of FleetLock:\n%s", out)
	}

	t.Log("the real cgpt takes a blocked version out of the boot order")
	s.awaitReason(flatcar, protocol.UpToDate, "")
	s.kubectl("rota", "block", lab.NextVersion)
	s.run(flatcar, "env", "PATH=/usr/local/sbin:/usr/bin", "install-other")
	flags := []string{"env", "PATH=/usr/local/sbin:/usr/bin", "flags"}
	assert.Equal(t, "flags with an update staged", s.run(flatcar, flags...), "P1T0S1 P2T1S0")
	s.stage(flatcar)
	s.awaitReason(flatcar, protocol.VersionBlocked, "Rota has unstaged it")
	assert.Equal(t, "flags once it is unstaged", s.run(flatcar, flags...), "P2T0S1 P0T0S0")
	s.expectUntouched(flatcar)
}

func TestSysupdateDnfAndZypper(t *testing.T) {
	s := startHosts(t, "sysupdate", "dnf", "suse")
	image, rhel, suse := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	s.awaitReason(image, protocol.UpToDate, "No reboot is needed")
	s.awaitVersions(image, "1", "")
	s.Must(s.checkUnit(image, host.SysupdateReboot.Timer(), "masked", "inactive"))
	s.Must(s.checkUnit(image, host.SysupdateJob.Timer(), "loaded", "active"))
	s.awaitReason(rhel, protocol.UpToDate, "by dnf-automatic; set `reboot = never`")
	s.awaitReason(suse, protocol.UpToDate, "by transactional-update; set `REBOOT_METHOD=none`")
	s.expectUntouched(s.Nodes...)
	s.write(suse, "/etc/transactional-update.conf", "REBOOT_METHOD=none\n")

	s.write(image, "/srv/images/os_2", "ID=appliance\nIMAGE_VERSION=2\n")
	s.run(image, "systemctl", "start", "--wait", string(host.SysupdateJob.Service()))
	s.run(rhel, "systemctl", "start", string(host.DnfAutomatic.Service()))
	s.run(suse, "systemctl", "start", string(host.TransactionalUpdate.Service()))
	for _, node := range s.Nodes {
		s.awaitTurn(node, 1, protocol.OutcomeRebooted)
	}
	turn, err := s.Turn(s.Context(), image.Name)
	s.Must(err)
	assert.Equal(t, "target", turn.Target, "2")
	s.awaitVersions(image, "2", "")
	s.awaitReason(suse, protocol.UpToDate, "No reboot is needed")

	for node, timer := range map[*cluster.Node]protocol.Unit{image: host.SysupdateJob.Timer(), rhel: host.DnfAutomatic.Timer(), suse: host.TransactionalUpdate.Timer()} {
		s.awaitReason(node, protocol.UpToDate, "")
		status, err := s.NodeStatus(s.Context(), node.Name)
		s.Must(err)
		assert.Equal(t, "a good check is known on "+node.Name, status.LastCheck.IsZero(), false)
		s.label(node, protocol.ModeFrozen)
		s.awaitReason(node, protocol.Frozen, "Updates are off")
		s.Must(s.checkUnit(node, timer, "masked", "inactive"))
		s.expectRestored(node, timer)
	}
	s.Must(s.checkUnit(image, host.SysupdateReboot.Timer(), "loaded", "active"))
	s.Must(s.History().CheckWentDown(names(s.Nodes)...))
}
