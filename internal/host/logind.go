package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/internal/protocol"
)

const (
	logindName    = "org.freedesktop.login1"
	logindPath    = "/org/freedesktop/login1"
	logindManager = logindName + ".Manager"
)

// ErrRefused means that logind turned a reboot down. After any other error
// from Reboot, the host may be going down all the same.
var ErrRefused = errors.New("logind refused the reboot")

// CheckReboot asks logind whether it would allow a reboot. If so it returns nil and nil; otherwise
// it returns the inhibitor that blocks shutdown, or an error.
func (b Bus) CheckReboot(ctx context.Context) (*protocol.Inhibitor, error) {
	var answer string
	if err := b.callLogind(ctx, "CanReboot").Store(&answer); err != nil {
		return nil, fmt.Errorf("asking logind whether it can reboot: %w", err)
	}
	// Before systemd 257, logind lets root reboot despite a blocking inhibitor, so the agent checks
	// for one itself.
	var locks []struct {
		What, Who, Why, Mode string
		UID, PID             uint32
	}
	if err := b.callLogind(ctx, "ListInhibitors").Store(&locks); err != nil {
		return nil, fmt.Errorf("asking logind for its inhibitors: %w", err)
	}
	for _, lock := range locks {
		if lock.Mode != "delay" && slices.Contains(strings.Split(lock.What, ":"), "shutdown") {
			return &protocol.Inhibitor{Who: lock.Who, Why: lock.Why}, nil
		}
	}
	if answer != "yes" {
		return nil, fmt.Errorf("logind answers %q to CanReboot; check that the agent runs as the host's uid 0, and that reboot.target is not masked", answer)
	}
	return nil, nil
}

// Reboot asks logind to reboot, and returns nil once a shutdown is under way, whoever began it. It
// makes the D-Bus call directly, because go-systemd's wrapper discards the error.
func (b Bus) Reboot(ctx context.Context) error {
	const interactive = false
	err := b.callLogind(ctx, "Reboot", interactive).Err
	if err == nil {
		return nil
	}
	// Only the errors listed here are refusals. Others, such as NoReply from the bus, leave the
	// outcome unknown.
	switch reply, _ := errors.AsType[dbus.Error](err); reply.Name {
	case logindName + ".OperationInProgress":
		return nil
	case logindName + ".BlockedByInhibitorLock",
		errorAccessDenied,
		"org.freedesktop.DBus.Error.InteractiveAuthorizationRequired":
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return fmt.Errorf("calling logind to reboot: %w", err)
}

// ScheduledShutdown gives the shutdown that some program has scheduled, as `shutdown -r 02:00` does, or nil.
// It only feeds a warning, so a logind that does not answer at once counts as having none.
func (b Bus) ScheduledShutdown(ctx context.Context) *protocol.Shutdown {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := b.connect(ctx)
	if err != nil {
		return nil
	}
	defer conn.Close()
	var scheduled struct {
		Kind         string
		Microseconds uint64
	}
	err = conn.Object(logindName, logindPath).CallWithContext(ctx, properties+".Get", 0, logindManager, "ScheduledShutdown").Store(&scheduled)
	// logind gives the time 0 or the largest integer for none. A "dry-" shutdown only warns the host's users.
	at := time.UnixMicro(int64(scheduled.Microseconds))
	if err != nil || at.Unix() <= 0 || at.Year() > 3000 || scheduled.Kind == "" || strings.HasPrefix(scheduled.Kind, "dry-") {
		return nil
	}
	return &protocol.Shutdown{Kind: scheduled.Kind, At: at.Truncate(time.Second)}
}

func (b Bus) callLogind(ctx context.Context, method string, args ...any) *dbus.Call {
	conn, err := b.connect(ctx)
	if err != nil {
		return &dbus.Call{Err: err}
	}
	defer conn.Close()
	return conn.Object(logindName, logindPath).CallWithContext(ctx, logindManager+"."+method, 0, args...)
}
