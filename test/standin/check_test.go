package standin_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/pkg/updateengine"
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
		must(t, h.HoldAt(want.point))
		must(t, l.call("AttemptUpdate").Err) // only the first finds the daemon idle
		status := l.status()
		equal(t, "operation", status.Operation, want.operation)
		equal(t, "version", status.Version, want.version)
		equal(t, "there is progress", status.Progress > 0, want.point == standin.AtDownloading)
		equal(t, "staged version", h.Staged(), want.staged)
		equal(t, "reboot-required exists", exists(h, standin.RebootRequired), want.staged != "")
		equal(t, "the daemon's marker exists", exists(h, standin.UpdateCompleted), false)
		equal(t, "a reset fails", l.call("ResetStatus").Err != nil, true)
		equal(t, "locksmithd has acted", h.ShuttingDown(), false)
	}
	must(t, h.Resume())
	equal(t, "operation", l.status().Operation, updateengine.UpdatedNeedReboot)
	equal(t, "the daemon's marker exists", exists(h, standin.UpdateCompleted), true)
	equal(t, "locksmithd has acted", h.ShuttingDown(), true)
	equal(t, "calls", h.AttemptUpdateCalls(), 5)
}

func TestARebootEndsAHeldDownload(t *testing.T) {
	h := start(t, standin.Config{})
	must(t, h.HoldAt(standin.AtDownloading))
	must(t, h.Stage("2.0.0"))
	must(t, h.Boot())
	must(t, h.Resume())
	equal(t, "partitions", table(h), `"1.0.0" P1 T0 true, "" P0 T0 false`)
	equal(t, "status", h.Status(), standin.Status{Operation: updateengine.Idle, Version: standin.NoVersion})
}

func TestTheRunningVersionIsNotOffered(t *testing.T) {
	h := start(t, standin.Config{})
	h.Offer("1.0.0")
	must(t, h.Check())
	if status := h.Status(); status.Operation != updateengine.Idle || status.LastChecked == 0 {
		t.Errorf("the status is %+v, want idle after a good check", status)
	}
}

func TestAStagedVersionIsNeverReplaced(t *testing.T) {
	h := start(t, standin.Config{NoLocksmithd: true})
	must(t, h.Stage("2.0.0"))
	l := listen(t, h)
	staged := l.status()
	h.Offer("3.0.0")

	must(t, l.call("AttemptUpdate").Err)
	equal(t, "signals after AttemptUpdate", len(l.heard()), 0)
	must(t, h.Check())
	equal(t, "signals after the timer", len(l.heard()), 1)
	equal(t, "Stage fails", h.Stage("3.0.0") != nil, true)
	equal(t, "status", l.status(), staged)
	equal(t, "staged version", h.Staged(), "2.0.0")
}

func TestADaemonRestartedOverAStagedUpdateForgetsItsVersionAndLeavesItFirst(t *testing.T) {
	h := start(t, standin.Config{NoLocksmithd: true})
	must(t, h.Stage("2.0.0"))
	must(t, h.RestartUpdateEngine())
	must(t, h.PassMarkDelay())
	equal(t, "status", listen(t, h).status(), standin.Status{Operation: updateengine.UpdatedNeedReboot, Version: standin.NoVersion})
	equal(t, "staged version", h.Staged(), "2.0.0")
}

func TestTheEngineAloneKeepsItsFilesAndReadsThemAtItsStart(t *testing.T) {
	h, root := start(t, standin.Config{NoUpdateEngine: true}), t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "run"), 0o755))
	var engine *standin.Engine
	keep := func(e *standin.Engine, _ *dbus.Conn) error { engine = e; return nil }

	for _, want := range []updateengine.Operation{updateengine.Idle, updateengine.UpdatedNeedReboot} {
		conn, err := standin.StartEngine(h.BusAddress(), root, keep)
		must(t, err)
		equal(t, "status at the start", listen(t, h).status(), standin.Status{Operation: want, Version: standin.NoVersion})
		engine.Offer("2.0.0")
		must(t, engine.Check())
		_, err = conn.ReleaseName(engineName)
		must(t, err)
		must(t, conn.Close())
	}
	_, err := os.Stat(filepath.Join(root, standin.RebootRequired))
	must(t, err)
}
