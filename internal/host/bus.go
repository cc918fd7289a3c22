package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/godbus/dbus/v5"
)

const errorAccessDenied = "org.freedesktop.DBus.Error.AccessDenied"

// ErrNoBus marks a failure to reach the bus, as opposed to a service on it.
var ErrNoBus = errors.New("cannot connect to the system bus")

// Bus is the address of the host's system bus. Empty means
// $DBUS_SYSTEM_BUS_ADDRESS, or else the usual socket.
//
// Calls are rare, so each makes its own connection, and a restart of the bus
// needs no handling. Give each a context with a deadline.
type Bus string

// connect returns a connection that closes when ctx ends.
func (b Bus) connect(ctx context.Context) (conn *dbus.Conn, err error) {
	if b == "" {
		conn, err = dbus.ConnectSystemBus(dbus.WithContext(ctx))
	} else {
		conn, err = dbus.Connect(string(b), dbus.WithContext(ctx))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoBus, cmp.Or(ctx.Err(), err))
	}
	return conn, nil
}

// DeniedByAppArmor reports whether the bus denied a call because of the caller's AppArmor profile.
// It matches the error's text, because the error's name is the same for every denial.
func DeniedByAppArmor(err error) bool {
	reply, _ := errors.AsType[dbus.Error](err)
	return reply.Name == errorAccessDenied && strings.Contains(reply.Error(), "AppArmor")
}
