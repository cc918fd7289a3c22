package standin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/test/standin"
)

// start gives a host that runs 1.0.0.
func start(t *testing.T, config standin.Config) *standin.Host {
	t.Helper()
	config.Dir, config.Version = t.TempDir(), "1.0.0"
	h, err := standin.Start(config)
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

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func exists(h *standin.Host, hostPath string) bool {
	_, err := os.Stat(filepath.Join(h.Root(), hostPath))
	return err == nil
}

func connect(t *testing.T, h *standin.Host) *dbus.Conn {
	t.Helper()
	conn, err := dbus.Connect(h.BusAddress(), dbus.WithContext(t.Context()), dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
	must(t, err)
	return conn
}

func engineIsOnTheBus(t *testing.T, h *standin.Host) (owned bool) {
	t.Helper()
	must(t, connect(t, h).BusObject().Call("org.freedesktop.DBus.NameHasOwner", 0, engineName).Store(&owned))
	return owned
}

// engineActiveSince is the unit's ActiveEnterTimestampMonotonic.
func engineActiveSince(t *testing.T, h *standin.Host) time.Duration {
	t.Helper()
	var properties map[string]dbus.Variant
	unit := connect(t, h).Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1/unit/update_2dengine_2eservice")
	must(t, unit.Call("org.freedesktop.DBus.Properties.GetAll", 0, "org.freedesktop.systemd1.Unit").Store(&properties))
	var micros uint64
	must(t, properties["ActiveEnterTimestampMonotonic"].Store(&micros))
	return time.Duration(micros) * time.Microsecond
}

// Tests that claim "no host rebooted by itself" mean nothing unless this holds.
func TestLocksmithdRebootsIntoAStagedUpdate(t *testing.T) {
	shutdown := make(chan struct{})
	h := start(t, standin.Config{OnShutdown: func() { close(shutdown) }})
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
	h := start(t, standin.Config{})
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

func TestUpdateEngineCanStartLateAndBeBackdated(t *testing.T) {
	h := start(t, standin.Config{UpdatedFrom: "0.9.0", Faults: standin.Faults{EngineStartsLate: true}})
	equal(t, "on the bus before its start", engineIsOnTheBus(t, h), false)
	equal(t, "start time before its start", engineActiveSince(t, h), 0)
	equal(t, "marked before its start", h.Marked(), false)

	must(t, h.StartUnit(standin.UpdateEngine))
	equal(t, "on the bus", engineIsOnTheBus(t, h), true)
	equal(t, "marked", h.Marked(), true)

	started := engineActiveSince(t, h)
	must(t, h.BackdateUnit(standin.UpdateEngine, time.Second))
	must(t, h.StartUnit(standin.UpdateEngine)) // starting a unit that runs changes nothing
	equal(t, "start time", engineActiveSince(t, h), started-time.Second)
}

func TestAForeignUpdateEngineIsActiveAndOwnsNoName(t *testing.T) {
	h := start(t, standin.Config{OSRelease: standin.ContainerOptimizedOS, ForeignUpdateEngine: true, NoLocksmithd: true})
	must(t, h.Boot())
	osRelease, err := os.ReadFile(filepath.Join(h.Root(), "etc/os-release"))
	must(t, err)
	equal(t, "os-release", string(osRelease), standin.ContainerOptimizedOS)
	equal(t, "unit", h.Unit(standin.UpdateEngine), standin.UnitState{Active: true})
	equal(t, "on the bus", engineIsOnTheBus(t, h), false)
	equal(t, "staging fails", h.Stage("2.0.0") != nil, true)
}

func TestFilesAreWrittenWithTheirTimeAndOnlyBelowTheRoot(t *testing.T) {
	h := start(t, standin.Config{})
	modified := time.Now().Add(-time.Hour).Truncate(time.Second)
	must(t, h.WriteFile("/var/run/deep/file", "text", modified))
	info, err := os.Stat(filepath.Join(h.Root(), "run/deep/file"))
	must(t, err)
	equal(t, "time", info.ModTime().Unix(), modified.Unix())
	equal(t, "size", info.Size(), 4)

	for range 2 {
		must(t, h.RemoveFile("/run/deep/file"))
		equal(t, "the file exists", exists(h, "/run/deep/file"), false)
	}
	equal(t, "a write above the root fails", h.WriteFile("../outside", "", modified) != nil, true)
}
