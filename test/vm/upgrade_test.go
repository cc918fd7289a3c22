//go:build vm

package vm_test

import (
	"testing"

	"github.com/rota/rota/internal/protocol"
)

// upgrade starts the services that apt's timers would. The second runs unattended-upgrades.
const upgrade = "systemctl start apt-daily.service apt-daily-upgrade.service"

// agentMounts prints whether each of the host's mounts is writable in the agent's container.
const agentMounts = `
pid=$(pgrep --exact node-agent)
for mount in $(findmnt --task "$pid" --list --noheadings --output TARGET | grep ^/host/); do
	if [ -w "/proc/$pid/root$mount" ]; then echo "writable  $mount"; else echo "read-only $mount"; fi
done`

func TestDaemonSetRebootsIntoANewKernel(t *testing.T) {
	s := start(t)
	kernels, firstBoot := s.guest.Kernels, s.bootID()
	s.expectOutput("stat --file-system --format=%T /sys/fs/cgroup", "cgroup2fs")
	s.run("systemctl enable --now kubelet.service")
	s.await("kubelet has registered the Node", func() error {
		_, err := s.node()
		return err
	})
	// The app's budget holds the drain, so that the test can look at the guest before it goes down.
	app := s.manage(1)
	s.expectVersions(kernels.Old, "")
	s.saveOutput("agent-mounts.txt", agentMounts)

	s.run(upgrade)
	s.saveOutput("host-before-reboot.txt", hostState)
	s.expectOutput("cat /run/reboot-required.pkgs", "linux-image-"+kernels.New)
	s.expectVersions(kernels.Old, kernels.New)

	s.Must(app.DeleteBudget(s.Context(), s.Client))
	app.MinAvailable = 0
	s.await("the guest has booted again", func() error { return s.guest.CheckBoots(2) })
	s.expectOutput("uname -r", kernels.New)
	s.expectTurn(protocol.OutcomeRebooted, app, firstBoot)
	s.expectVersions(kernels.New, "")
}
