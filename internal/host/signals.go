package host

import (
	"context"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/internal/protocol"
)

const (
	subscribeTimeout = 10 * time.Second
	resubscribeDelay = time.Second
)

// Watch calls changed whenever the units, their files or logind's inhibitors may have changed,
// until ctx ends. It reconnects after a restart of the bus or of systemd. It reports no errors,
// because the caller meets them when it next reads the units.
func (b Bus) Watch(ctx context.Context, changed func(), units ...protocol.Unit) {
	for ctx.Err() == nil {
		b.watchConnection(ctx, changed, units)
		select {
		case <-ctx.Done():
		case <-time.After(resubscribeDelay):
		}
	}
}

// watchConnection subscribes on one connection, and returns when that fails or systemd restarts.
func (b Bus) watchConnection(ctx context.Context, changed func(), units []protocol.Unit) {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	deadline := time.AfterFunc(subscribeTimeout, disconnect)
	defer deadline.Stop()
	conn, err := b.connect(ctx)
	if err != nil {
		return
	}
	signals := make(chan *dbus.Signal, 16)
	conn.Signal(signals)
	if subscribe(conn, units) != nil {
		return
	}
	deadline.Stop()
	changed() // for whatever happened before the subscription
	defer changed()

	// Merely reading a unit can make systemd send a signal for it, so only a change of ActiveState
	// counts.
	states := map[dbus.ObjectPath]string{}
	for signal := range signals {
		switch {
		case signal.Name == "org.freedesktop.DBus.NameOwnerChanged":
			return // a new systemd may not know of the subscription
		case signal.Name == properties+".PropertiesChanged" && signal.Path != logindPath:
			if state := activeState(signal); state != "" && state != states[signal.Path] {
				states[signal.Path] = state
				changed()
			}
		default:
			changed()
		}
	}
}

func activeState(signal *dbus.Signal) string {
	var (
		iface       string
		values      map[string]any
		invalidated []string
	)
	if dbus.Store(signal.Body, &iface, &values, &invalidated) != nil {
		return ""
	}
	state, _ := values["ActiveState"].(string)
	return state
}

func subscribe(conn *dbus.Conn, units []protocol.Unit) error {
	rule := func(sender, member string, more dbus.MatchOption) []dbus.MatchOption {
		return []dbus.MatchOption{dbus.WithMatchSender(sender), dbus.WithMatchMember(member), more}
	}
	rules := [][]dbus.MatchOption{
		rule("org.freedesktop.DBus", "NameOwnerChanged", dbus.WithMatchArg(0, systemdName)),
		rule(systemdName, "UnitFilesChanged", dbus.WithMatchObjectPath(systemdPath)),
		rule(systemdName, "Reloading", dbus.WithMatchObjectPath(systemdPath)),
		rule(logindName, "PropertiesChanged", dbus.WithMatchObjectPath(logindPath)),
	}
	for _, unit := range units {
		rules = append(rules, rule(systemdName, "PropertiesChanged", dbus.WithMatchObjectPath(unitPath(unit))))
	}
	for _, rule := range rules {
		if err := conn.AddMatchSignal(rule...); err != nil {
			return err
		}
	}
	// systemd is silent until someone subscribes.
	return conn.Object(systemdName, systemdPath).Call(systemdManager+".Subscribe", 0).Err
}
