package host

import (
	"cmp"
	"context"
	"fmt"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/internal/protocol"
)

// UnitState asks systemd about a unit, and changes nothing.
func (b Bus) UnitState(ctx context.Context, unit protocol.Unit) (protocol.UnitState, error) {
	conn, err := b.connectSystemd(ctx)
	if err != nil {
		return protocol.UnitUnknown, err
	}
	defer conn.Close()
	return unitState(ctx, conn, unit)
}

// Mask stops a unit and keeps it from starting, in this boot and later ones.
// It returns the state that systemd shows afterwards, even with an error.
func (b Bus) Mask(ctx context.Context, unit protocol.Unit) (protocol.UnitState, error) {
	conn, err := b.connectSystemd(ctx)
	if err != nil {
		return protocol.UnitUnknown, err
	}
	defer conn.Close()

	maskErr := mask(ctx, conn, unit)
	// Stop it even if it could not be masked: left running, it may reboot the host.
	stopErr := stop(ctx, conn, unit)
	state, err := unitState(ctx, conn, unit)
	if err = cmp.Or(maskErr, stopErr, err); err == nil && state != protocol.UnitMasked {
		err = fmt.Errorf("%s is %s, though it was masked and stopped", unit, state)
	}
	return state, err
}

// connectSystemd dials for itself, since go-systemd's default goes round a
// failing bus, straight to PID 1.
func (b Bus) connectSystemd(ctx context.Context) (*systemd.Conn, error) {
	return systemd.NewConnection(func() (*dbus.Conn, error) { return b.connect(ctx) })
}

func mask(ctx context.Context, conn *systemd.Conn, unit protocol.Unit) error {
	const untilReboot, replaceLinks = false, true
	if _, err := conn.MaskUnitFilesContext(ctx, []string{string(unit)}, untilReboot, replaceLinks); err != nil {
		return fmt.Errorf("masking %s: %w", unit, err)
	}
	if err := conn.ReloadContext(ctx); err != nil {
		return fmt.Errorf("reloading systemd: %w", err)
	}
	return nil
}

func stop(ctx context.Context, conn *systemd.Conn, unit protocol.Unit) error {
	done := make(chan string, 1) // go-systemd sends while it holds a lock
	if _, err := conn.StopUnitContext(ctx, string(unit), "replace", done); err != nil {
		return fmt.Errorf("stopping %s: %w", unit, err)
	}
	select {
	case <-done: // whatever the job's result, the unit's state is what counts
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s to stop: %w", unit, ctx.Err())
	}
}

func unitState(ctx context.Context, conn *systemd.Conn, unit protocol.Unit) (protocol.UnitState, error) {
	properties, err := conn.GetUnitPropertiesContext(ctx, string(unit))
	if err != nil {
		return protocol.UnitUnknown, fmt.Errorf("asking systemd about %s: %w", unit, err)
	}
	load, active := properties["LoadState"], properties["ActiveState"]
	switch {
	case active != "inactive" && active != "failed": // "activating" covers the wait before a restart
		return protocol.UnitRunning, nil
	case load == "not-found":
		return protocol.UnitAbsent, nil
	case load == "masked" && properties["UnitFileState"] == "masked": // not "masked-runtime"
		return protocol.UnitMasked, nil
	default:
		return protocol.UnitStopped, nil
	}
}
