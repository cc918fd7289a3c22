package standin

import (
	"errors"
	"fmt"

	"github.com/rota/rota/pkg/updateengine"
)

// Unstage takes back a staged update as a person on the host would, by the
// four steps below in their safe order.
func (e *Engine) Unstage() error {
	if status := e.Status(); status.Operation != updateengine.UpdatedNeedReboot {
		return fmt.Errorf("there is nothing to unstage in the state %s", status.Operation)
	}
	for _, step := range []func() error{e.SetGoodRoot, e.DisableOtherPartition, e.ResetStatus, e.RemoveRebootRequired} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// SetGoodRoot is `flatcar-setgoodroot`: it marks the running partition good, and puts it first.
func (e *Engine) SetGoodRoot() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.faults.MarkFails {
		return errors.New("flatcar-setgoodroot failed, since Faults.MarkFails is set")
	}
	e.disk.markGood()
	return e.saveDisk()
}

// DisableOtherPartition is `cgpt add -P0 -T0 -S0` on the other partition, which GRUB then never boots.
func (e *Engine) DisableOtherPartition() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	other := e.disk.other()
	other.Priority, other.Tries, other.Successful = 0, 0, false
	return e.saveDisk()
}

// ResetStatus is `update_engine_client -reset_status`. The daemon forgets the
// staged update and sends no signal. The boot order and RebootRequired stay.
func (e *Engine) ResetStatus() error { return e.whileAlive(e.resetStatus) }

func (e *Engine) resetStatus() error {
	switch e.status.Operation {
	case updateengine.Idle:
		return nil
	case updateengine.UpdatedNeedReboot:
		e.status = e.status.idle()
		return e.root.remove(UpdateCompleted)
	default:
		return fmt.Errorf("update-engine refuses a reset in the state %s", e.status.Operation)
	}
}

// RemoveRebootRequired is `rm -f /run/reboot-required`.
func (e *Engine) RemoveRebootRequired() error { return e.root.remove(RebootRequired) }
