// Package updateengine reads and follows the state of update-engine, the daemon
// that stages OS updates on Flatcar Container Linux, over D-Bus.
//
// The host's bus policy admits only the users root and core.
package updateengine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	busName       = "com.coreos.update1"
	objectPath    = "/com/coreos/update1"
	interfaceName = "com.coreos.update1.Manager"

	systemBus = "unix:path=/var/run/dbus/system_bus_socket"
)

// ErrNotRunning means that the bus works but update-engine is not on it: it is
// stopped, masked, restarting or not installed. Test for it with [errors.Is].
var ErrNotRunning = errors.New("update-engine is not running")

// Client talks to update-engine. The zero value uses the system bus. A Client
// holds no connection between calls, and is safe for concurrent use.
type Client struct {
	// Address is a D-Bus address such as "unix:path=/run/dbus/system_bus_socket".
	// The default is $DBUS_SYSTEM_BUS_ADDRESS, or else the system bus's usual socket.
	Address string
	// Timeout bounds connecting, and each call. The default is 10 seconds.
	Timeout time.Duration
	// PollInterval is how often Watch reads the status unprompted, since not
	// every change comes with a signal. The default is one minute.
	PollInterval time.Duration
}

// Status asks update-engine for its state.
func (c Client) Status(ctx context.Context) (Status, error) {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	conn, err := c.connect(ctx)
	if err != nil {
		return Status{}, err
	}
	status, _, err := c.getStatus(ctx, conn)
	return status, err
}

// AttemptUpdate has an idle update-engine check for an update now, and download
// and stage any that it finds. It returns at once. A busy daemon ignores it.
func (c Client) AttemptUpdate(ctx context.Context) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	return c.call(ctx, conn, "AttemptUpdate").Err
}

func (c Client) timeout() time.Duration { return cmp.Or(c.Timeout, 10*time.Second) }

// connect returns a connection that gets the signals matching rules, and that
// lasts until ctx ends.
func (c Client) connect(ctx context.Context, rules ...[]dbus.MatchOption) (*dbus.Conn, error) {
	address := cmp.Or(c.Address, os.Getenv("DBUS_SYSTEM_BUS_ADDRESS"), systemBus)
	// godbus has no deadline for the handshake; only closing the connection ends it.
	connCtx, closeConn := context.WithCancel(ctx)
	deadline := time.AfterFunc(c.timeout(), closeConn)
	conn, err := dbus.Connect(address, dbus.WithContext(connCtx))
	for _, rule := range rules {
		if err == nil {
			err = conn.AddMatchSignal(rule...)
		}
	}
	if !deadline.Stop() {
		err = context.DeadlineExceeded
	}
	if err != nil {
		closeConn()
		return nil, fmt.Errorf("connecting to D-Bus at %s: %w", address, cmp.Or(ctx.Err(), err))
	}
	return conn, nil
}

func (c Client) call(ctx context.Context, conn *dbus.Conn, method string) *dbus.Call {
	ctx, cancel := context.WithTimeout(ctx, c.timeout())
	defer cancel()
	call := conn.Object(busName, objectPath).CallWithContext(ctx, interfaceName+"."+method, dbus.FlagNoAutoStart)
	switch reply, _ := errors.AsType[dbus.Error](call.Err); {
	case call.Err == nil:
	case reply.Name == "org.freedesktop.DBus.Error.ServiceUnknown", reply.Name == "org.freedesktop.DBus.Error.NameHasNoOwner":
		call.Err = ErrNotRunning
	default:
		call.Err = fmt.Errorf("calling update-engine's %s: %w", method, cmp.Or(ctx.Err(), call.Err))
	}
	return call
}

// owner gives the unique name of the connection that owns update-engine's name.
func (c Client) owner(ctx context.Context, conn *dbus.Conn) (name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout())
	defer cancel()
	err = conn.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.GetNameOwner", 0, busName).Store(&name)
	return name, err
}

// getStatus calls GetStatus. It also returns the reply's sequence number on the connection, by
// which older signals can be recognised.
func (c Client) getStatus(ctx context.Context, conn *dbus.Conn) (Status, dbus.Sequence, error) {
	call := c.call(ctx, conn, "GetStatus")
	if call.Err != nil {
		return Status{}, dbus.NoSequence, call.Err
	}
	status, err := decodeStatus(call.Body)
	if err != nil {
		return Status{}, dbus.NoSequence, fmt.Errorf("reading the reply to update-engine's GetStatus: %w", err)
	}
	return status, call.ResponseSequence, nil
}

// decodeStatus reads the values that GetStatus and the StatusUpdate signal share.
func decodeStatus(body []any) (Status, error) {
	var (
		status      Status
		lastChecked int64
	)
	if err := dbus.Store(body, &lastChecked, &status.Progress, &status.Operation, &status.NewVersion, &status.NewSize); err != nil {
		return Status{}, err
	}
	if lastChecked != 0 {
		status.LastChecked = time.Unix(lastChecked, 0)
	}
	// Releases before 2017 spell "none" with four zeros.
	if status.NewVersion == "0.0.0" || status.NewVersion == "0.0.0.0" {
		status.NewVersion = ""
	}
	return status, nil
}
