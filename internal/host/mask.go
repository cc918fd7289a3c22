package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/internal/protocol"
)

// Mask stops a unit and keeps it from starting, in this boot and later ones. It adds the unit to
// the record first, so that a crash cannot leave a mask that Unmask would mistake for an admin's. A
// unit that is already masked is not added, because that mask is not Rota's to remove.
func Mask(ctx context.Context, root Root, bus Bus, unit protocol.Unit) error {
	status, err := bus.Unit(ctx, unit)
	if err != nil {
		return err
	}
	ctx, conn, err := bus.connectSystemd(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	if !status.maskedOnDisk {
		err = root.record(unit, true)
	}
	if err != nil {
		err = fmt.Errorf("not masking %s: %w", unit, err)
	} else {
		err = mask(ctx, conn, unit)
	}
	// Stop locksmithd even if it could not be masked: left running, it may reboot the host.
	if err == nil || unit == protocol.Locksmithd {
		err = cmp.Or(err, runJob(ctx, "stopping", unit, conn.StopUnitContext))
	}
	if err != nil {
		return err
	}
	if status, err = bus.Unit(ctx, unit); err == nil && status.State != protocol.UnitMasked {
		err = fmt.Errorf("%s is %s, though it was masked and stopped", unit, status.State)
	}
	// A timer fails when it is masked while it waits. That would leave the host degraded, and set off its alerts.
	if err == nil && status.Failed {
		err = conn.ResetFailedUnitContext(ctx, string(unit))
	}
	return err
}

// Unmask undoes Mask for a unit in the record, and does nothing to any other.
// The record is written last, so that after a crash the work is done again.
func Unmask(ctx context.Context, root Root, bus Bus, unit protocol.Unit, start bool) error {
	if masked, err := root.Masked(); err != nil || !masked.Has(unit) {
		return err
	}
	ctx, conn, err := bus.connectSystemd(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	if err := unmask(ctx, conn, unit); err != nil {
		return err
	}
	if start {
		err := runJob(ctx, "starting", unit, conn.StartUnitContext)
		// Two failures to start are expected. An admin's runtime mask may remain, and a first-boot
		// snippet may have masked a unit that this host does not have.
		reply, _ := errors.AsType[dbus.Error](err)
		if err != nil && reply.Name != systemdName+".UnitMasked" && reply.Name != systemdName+".NoSuchUnit" {
			return err
		}
	}
	return root.record(unit, false)
}
