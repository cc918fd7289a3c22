package host_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

// follow runs a watch that takes a reading at each wake-up, and at no other
// time. It returns a function that waits for a reading.
func follow[T comparable](t *testing.T, watch func(ctx context.Context, changed func()), read func() T) func(want T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	readings := make(chan T)
	go watch(ctx, func() {
		select {
		case readings <- read():
		case <-ctx.Done():
		}
	})
	return func(want T) {
		t.Helper()
		for {
			select {
			case got := <-readings:
				if got == want {
					return
				}
			case <-ctx.Done():
				t.Fatalf("no wake-up showed %v", want)
			}
		}
	}
}

func TestWatchOutlastsTheBus(t *testing.T) {
	machine, bus := start(t, standin.Config{})
	await := follow(t,
		func(ctx context.Context, changed func()) { bus.Watch(ctx, changed, protocol.Locksmithd) },
		func() protocol.UnitState {
			status, _ := bus.Unit(t.Context(), protocol.Locksmithd)
			return status.State
		})
	await(protocol.UnitRunning)
	assert.NoError(t, machine.MaskUnit(standin.Locksmithd))
	await(protocol.UnitMasked)
	machine.StopBus()
	await(protocol.UnitUnknown)
	assert.NoError(t, machine.RestartBus())
	await(protocol.UnitMasked)
	assert.NoError(t, machine.StartUnit(standin.Locksmithd))
	await(protocol.UnitRunning)
}

func TestWatchSentinelFollowsItsDirectory(t *testing.T) {
	const sentinel = "/run/a/b/reboot"
	root := host.Root(t.TempDir())
	await := follow(t,
		func(ctx context.Context, changed func()) { _ = root.WatchSentinel(ctx, sentinel, changed) }, // a failure shows as silence
		func() bool {
			exists, _ := root.Exists(sentinel)
			return exists
		})
	for range 3 {
		await(false)
		put(t, string(root), sentinel, "")
		await(true)
		assert.NoError(t, os.RemoveAll(filepath.Join(string(root), "run/a")))
	}
}

func TestAMalformedStatusIsAnError(t *testing.T) {
	machine, _ := start(t, standin.Config{NoUpdateEngine: true})
	conn, err := dbus.Connect(machine.BusAddress())
	assert.NoError(t, err)
	defer conn.Close()
	short := func() (string, *dbus.Error) { return string(updateengine.UpdatedNeedReboot), nil }
	assert.NoError(t, conn.ExportMethodTable(map[string]any{"GetStatus": short}, "/com/coreos/update1", "com.coreos.update1.Manager"))
	_, err = conn.RequestName("com.coreos.update1", dbus.NameFlagDoNotQueue)
	assert.NoError(t, err)
	_, err = updateengine.Client{Address: machine.BusAddress()}.Status(t.Context())
	wantError(t, err, "GetStatus")
}
