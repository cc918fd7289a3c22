package standin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

// start gives a host that runs 1.0.0.
func start(t *testing.T, config standin.Config) *standin.Host {
	t.Helper()
	config.Dir, config.Version = t.TempDir(), "1.0.0"
	h, err := standin.Start(config)
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	return h
}

func exists(h *standin.Host, hostPath string) bool {
	_, err := os.Stat(filepath.Join(h.Root(), hostPath))
	return err == nil
}

func connect(t *testing.T, h *standin.Host) *dbus.Conn {
	t.Helper()
	conn, err := dbus.Connect(h.BusAddress(), dbus.WithContext(t.Context()), dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
	assert.NoError(t, err)
	return conn
}

func engineIsOnTheBus(t *testing.T, h *standin.Host) (owned bool) {
	t.Helper()
	assert.NoError(t, connect(t, h).BusObject().Call("org.freedesktop.DBus.NameHasOwner", 0, engineName).Store(&owned))
	return owned
}

// engineActiveSince is the unit's ActiveEnterTimestampMonotonic.
func engineActiveSince(t *testing.T, h *standin.Host) time.Duration {
	t.Helper()
	var properties map[string]dbus.Variant
	unit := connect(t, h).Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1/unit/update_2dengine_2eservice")
	assert.NoError(t, unit.Call("org.freedesktop.DBus.Properties.GetAll", 0, "org.freedesktop.systemd1.Unit").Store(&properties))
	var micros uint64
	assert.NoError(t, properties["ActiveEnterTimestampMonotonic"].Store(&micros))
	return time.Duration(micros) * time.Microsecond
}

// Tests that claim "no host rebooted by itself" mean nothing unless this holds.
func TestLocksmithdRebootsIntoAStagedUpdate(t *testing.T) {
	shutdown := make(chan struct{})
	h := start(t, standin.Config{OnShutdown: func() { close(shutdown) }})
	firstBoot := h.BootID()

	assert.NoError(t, h.Stage("2.0.0"))
	<-shutdown
	assert.NoError(t, h.Boot())

	if got := h.Reboots(); len(got) != 1 || got[0].By != standin.ByLocksmithd || got[0].ToVersion != "2.0.0" {
		t.Errorf("reboots = %+v, want one by locksmithd into 2.0.0", got)
	}
	osRelease, err := os.ReadFile(filepath.Join(h.Root(), "etc/os-release"))
	assert.NoError(t, err)
	if h.BootID() == firstBoot || !strings.Contains(string(osRelease), "VERSION_ID=2.0.0\n") {
		t.Errorf("boot id went from %s to %s, with os-release:\n%s", firstBoot, h.BootID(), osRelease)
	}
}

func TestRollBackComesUpOnTheOldVersion(t *testing.T) {
	h := start(t, standin.Config{})
	h.SetFaults(standin.Faults{RollBack: true})
	assert.NoError(t, h.StopUnit(standin.Locksmithd))
	assert.NoError(t, h.Stage("2.0.0"))
	assert.NoError(t, h.Boot())

	if by := h.Reboots()[0].By; h.Version() != "1.0.0" || h.Staged() != "" || by != standin.ByNobody {
		t.Errorf("running %q with %q staged, after a reboot by %s", h.Version(), h.Staged(), by)
	}
	if !h.Unit(standin.Locksmithd).Active {
		t.Error("locksmithd was stopped but not masked, so the boot should have started it")
	}
}

func TestUpdateEngineCanStartLateAndBeBackdated(t *testing.T) {
	h := start(t, standin.Config{UpdatedFrom: "0.9.0", Faults: standin.Faults{EngineStartsLate: true}})
	assert.Equal(t, "on the bus before its start", engineIsOnTheBus(t, h), false)
	assert.Equal(t, "start time before its start", engineActiveSince(t, h), 0)
	assert.Equal(t, "marked before its start", h.Marked(), false)

	assert.NoError(t, h.StartUnit(standin.UpdateEngine))
	assert.Equal(t, "on the bus", engineIsOnTheBus(t, h), true)
	assert.Equal(t, "marked", h.Marked(), true)

	started := engineActiveSince(t, h)
	assert.NoError(t, h.BackdateUnit(standin.UpdateEngine, time.Second))
	assert.NoError(t, h.StartUnit(standin.UpdateEngine)) // starting a unit that runs changes nothing
	assert.Equal(t, "start time", engineActiveSince(t, h), started-time.Second)
}

func TestAForeignUpdateEngineIsActiveAndOwnsNoName(t *testing.T) {
	h := start(t, standin.Config{OSRelease: standin.ContainerOptimizedOS, ForeignUpdateEngine: true, NoLocksmithd: true})
	assert.NoError(t, h.Boot())
	osRelease, err := os.ReadFile(filepath.Join(h.Root(), "etc/os-release"))
	assert.NoError(t, err)
	assert.Equal(t, "os-release", string(osRelease), standin.ContainerOptimizedOS)
	assert.Equal(t, "unit", h.Unit(standin.UpdateEngine), standin.UnitState{Active: true})
	assert.Equal(t, "on the bus", engineIsOnTheBus(t, h), false)
	assert.Equal(t, "staging fails", h.Stage("2.0.0") != nil, true)
}

func TestFilesAreWrittenWithTheirTimeAndOnlyBelowTheRoot(t *testing.T) {
	h := start(t, standin.Config{})
	modified := time.Now().Add(-time.Hour).Truncate(time.Second)
	assert.NoError(t, h.WriteFile("/var/run/deep/file", "text", modified))
	info, err := os.Stat(filepath.Join(h.Root(), "run/deep/file"))
	assert.NoError(t, err)
	assert.Equal(t, "time", info.ModTime().Unix(), modified.Unix())
	assert.Equal(t, "size", info.Size(), 4)

	for range 2 {
		assert.NoError(t, h.RemoveFile("/run/deep/file"))
		assert.Equal(t, "the file exists", exists(h, "/run/deep/file"), false)
	}
	assert.Equal(t, "a write above the root fails", h.WriteFile("../outside", "", modified) != nil, true)
}
