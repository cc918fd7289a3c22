package standin

import (
	"errors"

	"github.com/godbus/dbus/v5"
)

// runLocksmithd does what locksmithd does when it learns of a staged update, which is to reboot.
// The caller must hold h.mu.
func (h *Host) runLocksmithd() {
	if u := h.units[Locksmithd]; u != nil && u.active {
		_ = h.orderReboot(ByLocksmithd) // the real one never sees the result either
	}
}

// runDaemons starts or stops update-engine and locksmithd to match their units. The caller must
// hold h.mu.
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

// syncUpdateEngine puts update-engine on the bus if it runs, and otherwise takes it off. The caller
// must hold h.lifecycle.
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

// RestartUpdateEngine restarts the daemon, which gets a new bus name and a check time of 0. If an
// update is staged it still asks for a reboot, but reports the version as NoVersion.
func (h *Host) RestartUpdateEngine() error {
	return errors.Join(h.StopUnit(UpdateEngine), h.StartUnit(UpdateEngine))
}
