package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/rota/rota/internal/protocol"
)

const (
	systemdName    = "org.freedesktop.systemd1"
	systemdPath    = "/org/freedesktop/systemd1"
	systemdManager = systemdName + ".Manager"
	properties     = "org.freedesktop.DBus.Properties"
)

// UnitStatus is what systemd says of a unit.
type UnitStatus struct {
	State protocol.UnitState
	// Off means that the unit is not running and is not meant to: it has a persistent or a runtime
	// mask, or a condition in its unit file failed.
	Off bool
	// ActiveFor is the time since it finished starting, or zero.
	ActiveFor time.Duration
	// Ended is when it last stopped in this boot, or zero. Failed means that it ended with an error.
	Ended  time.Time
	Failed bool

	// maskedOnDisk means that a persistent mask exists, even if systemd has not loaded it or the
	// unit still runs.
	maskedOnDisk bool
}

// Units holds the status of some units. One that was not asked about has the zero status.
type Units map[protocol.Unit]UnitStatus

// Running reports whether a unit is running, or for a timer, whether it is waiting to fire.
func (u Units) Running(unit protocol.Unit) bool { return u[unit].State == protocol.UnitRunning }

// Unit asks systemd about a unit, and changes nothing.
func (b Bus) Unit(ctx context.Context, unit protocol.Unit) (UnitStatus, error) {
	units, err := b.Units(ctx, unit)
	return units[unit], err
}

// Units asks systemd about each unit. With an error, the units that it has not read are UnitUnknown.
func (b Bus) Units(ctx context.Context, names ...protocol.Unit) (Units, error) {
	units := Units{}
	for _, unit := range names {
		units[unit] = UnitStatus{State: protocol.UnitUnknown}
	}
	conn, err := b.connect(ctx)
	if err != nil {
		return units, err
	}
	defer conn.Close()
	for _, unit := range names {
		status, err := unitStatus(ctx, conn, unit)
		if err != nil {
			return units, fmt.Errorf("asking systemd about %s: %w", unit, err)
		}
		units[unit] = status
	}
	return units, nil
}

func unitPath(unit protocol.Unit) dbus.ObjectPath {
	return dbus.ObjectPath(systemdPath + "/unit/" + systemd.PathBusEscape(string(unit)))
}

func unitStatus(ctx context.Context, conn *dbus.Conn, unit protocol.Unit) (status UnitStatus, err error) {
	var all map[string]any
	if err := conn.Object(systemdName, unitPath(unit)).CallWithContext(ctx, properties+".GetAll", 0, systemdName+".Unit").Store(&all); err != nil {
		return status, err
	}
	load, _ := all["LoadState"].(string)
	active, _ := all["ActiveState"].(string)
	if load == "" || active == "" {
		return status, fmt.Errorf("the reply has LoadState %v and ActiveState %v", all["LoadState"], all["ActiveState"])
	}
	if load != "not-found" {
		// Call GetUnitFileState, because the UnitFileState property is cached, and misses a mask
		// that was added or removed since the last reload.
		var file string
		if err := conn.Object(systemdName, systemdPath).CallWithContext(ctx, systemdManager+".GetUnitFileState", 0, string(unit)).Store(&file); err != nil {
			return status, err
		}
		status.maskedOnDisk = file == "masked" // not "masked-runtime"
	}

	switch {
	case active != "inactive" && active != "failed": // "activating" covers the wait before a restart
		status.State = protocol.UnitRunning
	case load == "not-found":
		status.State = protocol.UnitAbsent
	case load == "masked" && status.maskedOnDisk:
		status.State, status.Off = protocol.UnitMasked, true
	default:
		tested, _ := all["ConditionTimestampMonotonic"].(uint64)
		status.State, status.Off = protocol.UnitStopped, load == "masked" || tested != 0 && all["ConditionResult"] == false
	}
	if ended, _ := all["InactiveEnterTimestamp"].(uint64); ended != 0 {
		status.Ended = time.UnixMicro(int64(ended))
	}
	status.Failed = active == "failed"
	if since, _ := all["ActiveEnterTimestampMonotonic"].(uint64); active == "active" && since != 0 {
		var now unix.Timespec
		err = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
		status.ActiveFor = time.Duration(now.Nano()) - time.Duration(since)*time.Microsecond
	}
	return status, err
}

// connectSystemd connects to systemd through the bus. It does not use go-systemd's default, which
// bypasses a failing bus and connects straight to PID 1. The context that it returns ends
// with the connection, since a job's result never arrives once the bus has restarted.
func (b Bus) connectSystemd(ctx context.Context) (context.Context, *systemd.Conn, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) {
		conn, err := b.connect(ctx)
		if err == nil {
			context.AfterFunc(conn.Context(), func() { cancel(errBusLost) })
		}
		return conn, err
	})
	if err != nil {
		cancel(err)
	}
	return ctx, conn, err
}

var errBusLost = errors.New("the connection to the system bus was lost")

// runtimeOnly is false because a runtime mask ends at the next boot, before the agent is running
// again.
const runtimeOnly = false

func mask(ctx context.Context, conn *systemd.Conn, unit protocol.Unit) error {
	const replaceLinks = false // an admin's link could not be put back
	if _, err := conn.MaskUnitFilesContext(ctx, []string{string(unit)}, runtimeOnly, replaceLinks); err != nil {
		return fmt.Errorf("masking %s: %w", unit, err)
	}
	return reload(ctx, conn)
}

func unmask(ctx context.Context, conn *systemd.Conn, unit protocol.Unit) error {
	if _, err := conn.UnmaskUnitFilesContext(ctx, []string{string(unit)}, runtimeOnly); err != nil {
		return fmt.Errorf("unmasking %s: %w", unit, err)
	}
	return reload(ctx, conn)
}

func reload(ctx context.Context, conn *systemd.Conn) error {
	if err := conn.ReloadContext(ctx); err != nil {
		return fmt.Errorf("reloading systemd: %w", err)
	}
	return nil
}

// queueJob is the shape of go-systemd's calls that start or stop a unit.
type queueJob func(ctx context.Context, unit, mode string, done chan<- string) (int, error)

// runJob queues a systemd job and waits for it to end. It ignores the job's result, because what
// matters to its callers is the unit's state afterwards.
func runJob(ctx context.Context, verb string, unit protocol.Unit, queue queueJob) error {
	done := make(chan string, 1) // buffered, because go-systemd sends while it holds a lock
	_, err := queue(ctx, string(unit), "replace", done)
	if err == nil {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
		}
	}
	return fmt.Errorf("%s %s: %w", verb, unit, cmp.Or(context.Cause(ctx), err))
}
