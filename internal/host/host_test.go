package host_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

func wantError(t *testing.T, err error, mention string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %v, want an error with %s", err, mention)
	}
}

func put(t *testing.T, root, hostPath, content string) string {
	t.Helper()
	path := filepath.Join(root, hostPath)
	assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NoError(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func start(t *testing.T, config standin.Config) (*standin.Host, host.Bus) {
	t.Helper()
	config.Dir = t.TempDir()
	machine, err := standin.Start(config)
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, machine.Close()) })
	return machine, host.Bus(machine.BusAddress())
}

func TestRelease(t *testing.T) {
	for _, test := range []struct {
		name, link, content string
		want                protocol.Release
	}{
		{"relative link", "../usr/lib/os-release", "ID=flatcar\nVERSION_ID=4593.2.5\n", protocol.Release{OS: "flatcar", Version: "4593.2.5"}},
		{"absolute link", "/usr/lib/os-release", "ID=\"flatcar\"\nVERSION_ID='1010.5.0+2016-05-27-1832'", protocol.Release{OS: "flatcar", Version: "1010.5.0+2016-05-27-1832"}},
		{"link above the root", "../../../../../../usr/lib/os-release", "ID=inside\n", protocol.Release{OS: "inside"}},
		{"no file in /etc", "", "# note\n\nVERSION=\"12 (bookworm)\"\nBUILD_ID=\nVERSION_ID=\"12\"\nID=debian\n", protocol.Release{OS: "debian", Version: "12"}},
		{"nothing is expanded", "", "VERSION_ID=\"1\\$a $HOME\"\n", protocol.Release{OS: "linux", Version: "1$a $HOME"}},
		{"not semver", "", "ID=old\nID=debian\nVERSION_ID=\"12 (bookworm)\" # edited\n", protocol.Release{OS: "debian", Version: "12 (bookworm)"}},
		{"bad lines", "", "NAME=\"open\nrubbish\n  ID=sles\n#ID=no\nVERSION_ID=15.6\n", protocol.Release{OS: "sles", Version: "15.6"}},
		{"saved on Windows", "", "\ufeffID=arch\r\nHOME_URL=\"https://example.org/#a\"\r\n", protocol.Release{OS: "arch"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			root := t.TempDir()
			assert.NoError(t, os.MkdirAll(filepath.Join(root, "usr/lib"), 0o755))
			assert.NoError(t, os.Mkdir(filepath.Join(root, "etc"), 0o755))
			assert.NoError(t, os.WriteFile(filepath.Join(root, "usr/lib/os-release"), []byte(test.content), 0o644))
			if test.link != "" {
				assert.NoError(t, os.Symlink(test.link, filepath.Join(root, "etc/os-release")))
			}
			if got, err := host.Root(root).Release(); err != nil || got != test.want {
				t.Errorf("got %+v, %v, want %+v", got, err, test.want)
			}
		})
	}
}

func TestBootID(t *testing.T) {
	machine, _ := start(t, standin.Config{})
	if id, err := host.Root(machine.Root()).BootID(); err != nil || string(id) != machine.BootID() {
		t.Errorf("got %q, %v, want %q", id, err, machine.BootID())
	}
	if _, err := host.Root(t.TempDir()).BootID(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an empty root gave %v", err)
	}
}

func wantState(t *testing.T, bus host.Bus, want protocol.UnitState) {
	t.Helper()
	if got, err := bus.Unit(t.Context(), protocol.Locksmithd); err != nil || got.State != want {
		t.Errorf("locksmithd is %s, %v, want %s", got.State, err, want)
	}
}

func TestAbsentUnit(t *testing.T) {
	_, bus := start(t, standin.Config{NoLocksmithd: true})
	wantState(t, bus, protocol.UnitAbsent)
}

func TestAbsentBus(t *testing.T) {
	machine, bus := start(t, standin.Config{})
	machine.StopBus()
	_, unitErr := bus.Unit(t.Context(), protocol.Locksmithd)
	_, logindErr := bus.CheckReboot(t.Context())
	for _, err := range []error{unitErr, logindErr, bus.Reboot(t.Context())} {
		if !errors.Is(err, host.ErrNoBus) || errors.Is(err, host.ErrRefused) {
			t.Errorf("got %v, want ErrNoBus", err)
		}
	}
}

func TestCheckReboot(t *testing.T) {
	machine, bus := start(t, standin.Config{})
	if inhibitor, err := bus.CheckReboot(t.Context()); inhibitor != nil || err != nil {
		t.Errorf("with only kubelet's delay lock, got %v, %v", inhibitor, err)
	}
	machine.SetFaults(standin.Faults{CannotReboot: true})
	_, err := bus.CheckReboot(t.Context())
	wantError(t, err, `answers "no"`)

	// Newer versions of logind say no because of the lock.
	machine.SetFaults(standin.Faults{CannotReboot: true, Inhibitor: "backup"})
	if inhibitor, err := bus.CheckReboot(t.Context()); err != nil || inhibitor == nil || *inhibitor != (protocol.Inhibitor{Who: "backup", Why: "Busy"}) {
		t.Errorf("got %v, %v, want the backup's lock", inhibitor, err)
	}
}

func TestReboot(t *testing.T) {
	machine, bus := start(t, standin.Config{})
	assert.NoError(t, bus.Reboot(t.Context()))
	if !machine.ShuttingDown() {
		t.Error("the host is not shutting down")
	}
	assert.NoError(t, bus.Reboot(t.Context())) // "already in progress"

	machine.SetFaults(standin.Faults{RebootRefused: true})
	if err := bus.Reboot(t.Context()); !errors.Is(err, host.ErrRefused) {
		t.Errorf("got %v, want ErrRefused", err)
	}
}

func TestAnUnansweredRebootIsNoRefusal(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	machine, bus := start(t, standin.Config{OnShutdown: giveUp})
	machine.SetFaults(standin.Faults{RebootUnanswered: true})
	if err := bus.Reboot(ctx); err == nil || errors.Is(err, host.ErrRefused) {
		t.Errorf("got %v, want an error that is not ErrRefused", err)
	}
}
