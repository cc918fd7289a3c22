package standin

import (
	"errors"

	"github.com/godbus/dbus/v5"
)

// runLocksmithd needs h.mu. It does all that locksmithd does on hearing of a staged update: reboot.
func (h *Host) runLocksmithd() {
	if u := h.units[Locksmithd]; u != nil && u.active {
		_ = h.orderReboot(ByLocksmithd) // the real one never sees the result either
	}
}

// runDaemons needs h.mu. It brings update-engine and locksmithd into line with their units.
func (h *Host) runDaemons() (err error) {
	u := h.units[UpdateEngine]
	switch wanted := u != nil && u.active && !h.config.ForeignUpdateEngine; {
	case !wanted:
		h.stopProcess()
	case !h.alive:
		err = h.startProcess()
	}
	if h.needsReboot() {
		h.runLocksmithd()
	}
	return err
}

// syncUpdateEngine needs h.lifecycle. It puts update-engine on the bus if it runs, and otherwise takes it off.
func (h *Host) syncUpdateEngine() error {
	if !read(h, &h.alive) {
		h.bus.leave(engineName)
		return nil
	}
	if h.bus.kill == nil || h.bus.services[engineName] != nil {
		return nil
	}
	return h.joinBus(h.bus, func(*dbus.Conn) error { return nil })
}

// RestartUpdateEngine gives the daemon a new bus name and a check time of 0.
// Over a staged update it goes on asking for a reboot, but into NoVersion.
func (h *Host) RestartUpdateEngine() error {
	return errors.Join(h.StopUnit(UpdateEngine), h.StartUnit(UpdateEngine))
}
