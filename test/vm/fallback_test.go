//go:build vm

package vm_test

import (
	"fmt"
	"regexp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/vm/guest"
)

// installUnit follows docs/hosts.md.
const installUnit = `
cd /opt/share
install -D node-agent /opt/bin/rota-node-agent
install -D -m 644 node-agent.yaml /etc/rota/node-agent.yaml
install -m 644 rota-node-agent.service /etc/systemd/system/
install -m 600 kubelet.conf /etc/kubernetes/
systemctl enable --now rota-node-agent`

// startUnit installs the agent as a host unit, and returns a stand-in kubelet. That spares the guest its containers.
func (s *story) startUnit() *lab.Kubelet {
	s.t.Helper()
	s.Must(s.Client.AppsV1().DaemonSets(protocol.DefaultNamespace).Delete(s.Context(), "rota-node-agent", metav1.DeleteOptions{}))
	kubelet, err := s.AddNode(s.Context(), guest.Name)
	s.Must(err)
	s.t.Cleanup(kubelet.Stop)
	s.Must(kubelet.Start(s.Context(), s.bootID()))
	s.run(installUnit)
	return kubelet
}

// awaitBoot waits for the guest to go down and to finish its nth boot, and has the stand-in kubelet follow it.
func (s *story) awaitBoot(kubelet *lab.Kubelet, boots int) {
	s.t.Helper()
	s.await("the guest has begun to shut down", func() error { return s.guest.CheckShutdowns(boots - 1) })
	kubelet.Stop()
	s.await("the guest has booted again", func() error { return s.guest.CheckBoots(boots) })
	s.Must(kubelet.Start(s.Context(), s.bootID()))
}

func TestKernelThatPanicsIsBlocked(t *testing.T) {
	s := start(t)
	kernels, firstBoot, kubelet := s.guest.Kernels, s.bootID(), s.startUnit()
	app := s.manage(0)

	// With its initrd cut short, the new kernel finds no disk and panics.
	s.run("truncate --size=4K /var/cache/initrds/" + kernels.New)
	// Nothing holds this turn, so Rota itself must wait for the upgrade to end.
	s.run(upgrade + " --no-block")
	s.awaitBoot(kubelet, 2)

	console, err := s.guest.Console()
	s.Must(err)
	// The line after a panic's first names the kernel.
	panics := regexp.MustCompile(`Kernel panic - not syncing.*\n.* `+regexp.QuoteMeta(kernels.New)).FindAllString(console, -1)
	if len(panics) != 1 {
		t.Fatalf("the console shows %d panics of %s, want 1", len(panics), kernels.New)
	}
	t.Log(panics[0])
	s.expectOutput("uname -r", kernels.Old)
	// systemd-boot has counted no tries left, and one failed.
	s.run(fmt.Sprintf("ls /boot/efi/loader/entries/*-%s+0-1.conf", kernels.New))

	s.expectTurn(protocol.OutcomeRolledBack, app, firstBoot)
	lease, err := s.Client.CoordinationV1().Leases(protocol.DefaultNamespace).Get(s.Context(), protocol.RebootLease, metav1.GetOptions{})
	s.Must(err)
	if got, want := lease.Annotations[protocol.KeyBlocked], "debian/"+kernels.New; got != want {
		t.Errorf("%s is %q, want %q", protocol.KeyBlocked, got, want)
	}
	// The boot loader will not try that kernel again, so it is installed but no longer staged.
	s.expectVersions(kernels.Old, "")
}
