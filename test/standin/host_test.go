package standin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rota/rota/test/standin"
)

func start(t *testing.T, onShutdown func()) *standin.Host {
	t.Helper()
	h, err := standin.Start(standin.Config{Dir: t.TempDir(), Version: "1.0.0", OnShutdown: onShutdown})
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	return h
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Tests that claim "no host rebooted by itself" mean nothing unless this holds.
func TestLocksmithdRebootsIntoAStagedUpdate(t *testing.T) {
	shutdown := make(chan struct{})
	h := start(t, func() { close(shutdown) })
	firstBoot := h.BootID()

	must(t, h.Stage("2.0.0"))
	<-shutdown
	must(t, h.Boot())

	if got := h.Reboots(); len(got) != 1 || got[0].By != standin.ByLocksmithd || got[0].ToVersion != "2.0.0" {
		t.Errorf("reboots = %+v, want one by locksmithd into 2.0.0", got)
	}
	osRelease, err := os.ReadFile(filepath.Join(h.Root(), "etc/os-release"))
	must(t, err)
	if h.BootID() == firstBoot || !strings.Contains(string(osRelease), "VERSION_ID=2.0.0\n") {
		t.Errorf("boot id went from %s to %s, with os-release:\n%s", firstBoot, h.BootID(), osRelease)
	}
}

func TestRollBackComesUpOnTheOldVersion(t *testing.T) {
	h := start(t, nil)
	h.SetFaults(standin.Faults{RollBack: true})
	must(t, h.StopUnit(standin.Locksmithd))
	must(t, h.Stage("2.0.0"))
	must(t, h.Boot())

	if by := h.Reboots()[0].By; h.Version() != "1.0.0" || h.Staged() != "" || by != standin.ByNobody {
		t.Errorf("running %q with %q staged, after a reboot by %s", h.Version(), h.Staged(), by)
	}
	if !h.Unit(standin.Locksmithd).Active {
		t.Error("locksmithd was stopped but not masked, so the boot should have started it")
	}
}
