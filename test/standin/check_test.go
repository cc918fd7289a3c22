package standin_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

func TestACheckCanBeHeldAtEachPoint(t *testing.T) {
	h := start(t, standin.Config{})
	l := listen(t, h)
	h.Offer("2.0.0")
	for _, want := range []struct {
		point           standin.Point
		operation       updateengine.Operation
		version, staged string
	}{
		{standin.AtChecking, updateengine.CheckingForUpdate, standin.NoVersion, ""},
		{standin.AtAvailable, updateengine.UpdateAvailable, "2.0.0", ""},
		{standin.AtDownloading, updateengine.Downloading, "2.0.0", ""},
		{standin.AtFinalizing, updateengine.Finalizing, "2.0.0", ""},
		{standin.AtInstalled, updateengine.Finalizing, "2.0.0", "2.0.0"},
	} {
		assert.NoError(t, h.HoldAt(want.point))
		assert.NoError(t, l.call("AttemptUpdate").Err) // only the first finds the daemon idle
		status := l.status()
		assert.Equal(t, "operation", status.Operation, want.operation)
		assert.Equal(t, "version", status.Version, want.version)
		assert.Equal(t, "there is progress", status.Progress > 0, want.point == standin.AtDownloading)
		assert.Equal(t, "staged version", h.Staged(), want.staged)
		assert.Equal(t, "reboot-required exists", exists(h, standin.RebootRequired), want.staged != "")
		assert.Equal(t, "the daemon's marker exists", exists(h, standin.UpdateCompleted), false)
		assert.Equal(t, "a reset fails", l.call("ResetStatus").Err != nil, true)
		assert.Equal(t, "locksmithd has acted", h.ShuttingDown(), false)
	}
	assert.NoError(t, h.Resume())
	assert.Equal(t, "operation", l.status().Operation, updateengine.UpdatedNeedReboot)
	assert.Equal(t, "the daemon's marker exists", exists(h, standin.UpdateCompleted), true)
	assert.Equal(t, "locksmithd has acted", h.ShuttingDown(), true)
	assert.Equal(t, "calls", h.AttemptUpdateCalls(), 5)
}

func TestARebootEndsAHeldDownload(t *testing.T) {
	h := start(t, standin.Config{})
	assert.NoError(t, h.HoldAt(standin.AtDownloading))
	assert.NoError(t, h.Stage("2.0.0"))
	assert.NoError(t, h.Boot())
	assert.NoError(t, h.Resume())
	assert.Equal(t, "partitions", table(h), `"1.0.0" P1 T0 true, "" P0 T0 false`)
	assert.Equal(t, "status", h.Status(), standin.Status{Operation: updateengine.Idle, Version: standin.NoVersion})
}

func TestTheRunningVersionIsNotOffered(t *testing.T) {
	h := start(t, standin.Config{})
	h.Offer("1.0.0")
	assert.NoError(t, h.Check())
	if status := h.Status(); status.Operation != updateengine.Idle || status.LastChecked == 0 {
		t.Errorf("the status is %+v, want idle after a good check", status)
	}
}

func TestAStagedVersionIsNeverReplaced(t *testing.T) {
	h := start(t, standin.Config{NoLocksmithd: true})
	assert.NoError(t, h.Stage("2.0.0"))
	l := listen(t, h)
	staged := l.status()
	h.Offer("3.0.0")

	assert.NoError(t, l.call("AttemptUpdate").Err)
	assert.Equal(t, "signals after AttemptUpdate", len(l.heard()), 0)
	assert.NoError(t, h.Check())
	assert.Equal(t, "signals after the timer", len(l.heard()), 1)
	assert.Equal(t, "Stage fails", h.Stage("3.0.0") != nil, true)
	assert.Equal(t, "status", l.status(), staged)
	assert.Equal(t, "staged version", h.Staged(), "2.0.0")
}

func TestADaemonRestartedOverAStagedUpdateForgetsItsVersionAndLeavesItFirst(t *testing.T) {
	h := start(t, standin.Config{NoLocksmithd: true})
	assert.NoError(t, h.Stage("2.0.0"))
	assert.NoError(t, h.RestartUpdateEngine())
	assert.NoError(t, h.PassMarkDelay())
	assert.Equal(t, "status", listen(t, h).status(), standin.Status{Operation: updateengine.UpdatedNeedReboot, Version: standin.NoVersion})
	assert.Equal(t, "staged version", h.Staged(), "2.0.0")
}

func TestTheEngineAloneKeepsItsFilesAndReadsThemAtItsStart(t *testing.T) {
	h, root := start(t, standin.Config{NoUpdateEngine: true}), t.TempDir()
	assert.NoError(t, os.Mkdir(filepath.Join(root, "run"), 0o755))
	var engine *standin.Engine
	keep := func(e *standin.Engine, _ *dbus.Conn) error { engine = e; return nil }

	for _, want := range []updateengine.Operation{updateengine.Idle, updateengine.UpdatedNeedReboot} {
		conn, err := standin.StartEngine(h.BusAddress(), root, keep)
		assert.NoError(t, err)
		assert.Equal(t, "status at the start", listen(t, h).status(), standin.Status{Operation: want, Version: standin.NoVersion})
		engine.Offer("2.0.0")
		assert.NoError(t, engine.Check())
		_, err = conn.ReleaseName(engineName)
		assert.NoError(t, err)
		assert.NoError(t, conn.Close())
	}
	_, err := os.Stat(filepath.Join(root, standin.RebootRequired))
	assert.NoError(t, err)
}
