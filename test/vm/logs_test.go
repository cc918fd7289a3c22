//go:build vm

package vm_test

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// hostState prints what the agent reads of the boot loader and of apt, and the logs that are not on the console.
const hostState = `
set +e -x
uname -r
ls -lR /boot
tail -v -n +1 /boot/efi/loader/loader.conf /boot/efi/loader/entries/* /run/reboot-required*
ls -l --full-time /var/lib/apt/periodic /var/lib/apt/lists
tail -v -n 100 /var/log/unattended-upgrades/*.log /var/log/pods/*/*/*.log
true`

// saveOutput writes what a script prints in the guest to a file of the logs.
func (s *story) saveOutput(file, script string) {
	s.save(file, func(ctx context.Context) (string, error) { return s.guest.Run(ctx, script) })
}

// saveState writes the state of the guest and the cluster to the logs.
func (s *story) saveState() {
	s.saveOutput("host.txt", hostState)
	s.save("coordinator.log", func(context.Context) (string, error) { return s.Logs(), nil })
	s.save("status.txt", func(ctx context.Context) (string, error) { return s.Rota(ctx, "status") })
	s.save("objects.yaml", func(ctx context.Context) (string, error) {
		return kubectl(ctx, s.ControlPlane, "get", "nodes,pods,leases,events", "--all-namespaces", "--output=yaml")
	})
}

// save fails no test, since a guest that is down cannot answer.
func (s *story) save(file string, read func(context.Context) (string, error)) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	text, err := read(ctx)
	if err == nil {
		err = os.WriteFile(filepath.Join(s.logs, file), []byte(text+"\n"), 0o644)
	}
	if err != nil {
		s.t.Logf("cannot save %s: %v", file, err)
	}
}
