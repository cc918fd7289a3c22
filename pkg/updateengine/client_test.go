package updateengine_test

import (
	"context"
	"errors"
	"iter"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

// start gives a client that never polls, so that only signals can wake it.
func start(t *testing.T) (*standin.Host, updateengine.Client) {
	t.Helper()
	host, err := standin.Start(standin.Config{Dir: t.TempDir(), NoLocksmithd: true})
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, host.Close()) })
	return host, updateengine.Client{Address: host.BusAddress(), PollInterval: time.Hour}
}

// watch returns a function that skips readings until one passes its test.
func watch(t *testing.T, client updateengine.Client) func(reading) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	next, stop := iter.Pull2(client.Watch(ctx))
	t.Cleanup(func() { stop(); cancel() })
	return func(wanted reading) {
		t.Helper()
		for status, err, ok := next(); ok; status, err, ok = next() {
			if wanted(status, err) {
				return
			}
			t.Logf("skipped %+v, %v", status, err)
		}
		t.Fatal("the watch never gave the wanted reading")
	}
}

type reading func(updateengine.Status, error) bool

func idle(s updateengine.Status, _ error) bool { return s.Operation == updateengine.Idle }

func staged(version string) reading {
	return func(s updateengine.Status, _ error) bool {
		return s.Operation == updateengine.UpdatedNeedReboot && s.NewVersion == version
	}
}

func failing(text string) reading {
	return func(_ updateengine.Status, err error) bool { return err != nil && strings.Contains(err.Error(), text) }
}

func TestStatus(t *testing.T) {
	host, client := start(t)
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", host.BusAddress())
	status, err := updateengine.Client{}.Status(t.Context())
	if err != nil || status != (updateengine.Status{Operation: updateengine.Idle}) {
		t.Errorf("before any check: %+v, %v", status, err)
	}

	assert.NoError(t, host.Stage("2.0.0"))
	status, err = client.Status(t.Context())
	if !staged("2.0.0")(status, err) || status.NewSize == 0 || status.LastChecked.IsZero() {
		t.Errorf("with an update staged: %+v, %v", status, err)
	}

	assert.NoError(t, host.StopUnit(standin.UpdateEngine))
	if _, err = client.Status(t.Context()); !errors.Is(err, updateengine.ErrNotRunning) {
		t.Errorf("with the daemon stopped: %v", err)
	}
}

func TestErrorsKeepTheirCause(t *testing.T) {
	host, _ := start(t)
	host.SetFaults(standin.Faults{StatusUnanswered: true})
	dir := t.TempDir()
	mute, err := new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(dir, "mute"))
	assert.NoError(t, err)
	defer mute.Close()

	for _, address := range []string{host.BusAddress(), "unix:path=" + dir + "/mute"} {
		client := updateengine.Client{Address: address, Timeout: 100 * time.Millisecond}
		if _, err := client.Status(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with no answer from %s: %v", address, err)
		}
	}
	if _, err := (updateengine.Client{Address: "unix:path=" + dir + "/absent"}).Status(t.Context()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with no socket: %v", err)
	}
}

func TestWatchFollowsTheDaemonThroughARestart(t *testing.T) {
	host, client := start(t)
	await := watch(t, client)
	await(idle)
	assert.NoError(t, host.Stage("2.0.0"))
	await(staged("2.0.0"))
	assert.NoError(t, host.StopUnit(standin.UpdateEngine))
	await(failing("not running"))
	assert.NoError(t, host.StartUnit(standin.UpdateEngine))
	await(staged(""))
}

func TestWatchSubscribesAgainOnANewBus(t *testing.T) {
	host, client := start(t)
	host.StopBus()
	await := watch(t, client)
	await(failing("connecting to D-Bus"))
	assert.NoError(t, host.RestartBus())
	await(idle)
	host.StopBus()
	await(failing("D-Bus"))
	assert.NoError(t, host.RestartBus())
	await(idle)
	assert.NoError(t, host.Stage("2.0.0"))
	await(staged("2.0.0"))
}

func TestWatchRetriesARefusal(t *testing.T) {
	host, client := start(t)
	host.SetFaults(standin.Faults{StatusDenied: true})
	await := watch(t, client)
	await(failing("Access denied"))
	host.SetFaults(standin.Faults{})
	await(idle)
}

func bystander(t *testing.T, host *standin.Host) *dbus.Conn {
	t.Helper()
	conn, err := dbus.Connect(host.BusAddress(), dbus.WithContext(t.Context()))
	assert.NoError(t, err)
	return conn
}

func TestWatchPollsForAResetThatSendsNoSignal(t *testing.T) {
	host, client := start(t)
	assert.NoError(t, host.Stage("2.0.0"))
	client.PollInterval = 10 * time.Millisecond
	await := watch(t, client)
	await(staged("2.0.0"))
	assert.NoError(t, bystander(t, host).Object("com.coreos.update1", "/com/coreos/update1").Call("com.coreos.update1.Manager.ResetStatus", 0).Err)
	await(idle)
}

// The first is the signal that `locksmithctl send-need-reboot` sends. The others are
// addressed to each connection, which no match rule keeps out.
func TestWatchDoesNotBelieveAnotherSendersSignal(t *testing.T) {
	host, client := start(t)
	await := watch(t, client)
	await(idle)
	conn := bystander(t, host)
	forged := []any{int64(0), 0.0, string(updateengine.UpdatedNeedReboot), "", int64(0)}
	assert.NoError(t, conn.Emit("/com/coreos/update1", "com.coreos.update1.Manager.StatusUpdate", forged...))
	var names []string
	assert.NoError(t, conn.BusObject().Call("org.freedesktop.DBus.ListNames", 0).Store(&names))
	for _, name := range names {
		conn.Send(&dbus.Message{Type: dbus.TypeSignal, Body: forged, Headers: map[dbus.HeaderField]dbus.Variant{
			dbus.FieldPath: dbus.MakeVariant(dbus.ObjectPath("/com/coreos/update1")), dbus.FieldInterface: dbus.MakeVariant("com.coreos.update1.Manager"),
			dbus.FieldMember: dbus.MakeVariant("StatusUpdate"), dbus.FieldDestination: dbus.MakeVariant(name), dbus.FieldSignature: dbus.MakeVariant(dbus.SignatureOf(forged...)),
		}}, nil)
	}
	assert.NoError(t, conn.BusObject().Call("org.freedesktop.DBus.GetId", 0).Err) // the bus has now dealt with the signals
	assert.NoError(t, host.Stage("2.0.0"))
	await(func(status updateengine.Status, err error) bool {
		if staged("")(status, err) {
			t.Error("the watch believed a forged signal")
		}
		return staged("2.0.0")(status, err)
	})
}

// The daemon is idle again before any call could show the error.
func TestWatchYieldsAStateThatPassesAtOnce(t *testing.T) {
	host, client := start(t)
	await := watch(t, client)
	await(idle)
	host.FailChecks(standin.HTTPError)
	assert.NoError(t, host.Check())
	await(func(status updateengine.Status, _ error) bool { return status.Operation == updateengine.ReportingError })
	await(idle)
}
