package standin

import (
	"cmp"
	"errors"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	engineName      = "com.coreos.update1"
	enginePath      = "/com/coreos/update1"
	engineInterface = engineName + ".Manager"
	payloadSize     = 458 << 20
)

// engineState is what update-engine knows. A restart keeps needsReboot alone,
// which the real one reads from a marker file.
type engineState struct {
	needsReboot bool
	version     string
	lastChecked int64
	size        int64
}

func stagedState(version string) engineState {
	return engineState{needsReboot: true, version: version, lastChecked: time.Now().Unix(), size: payloadSize}
}

func (s engineState) operation() string {
	if s.needsReboot {
		return "UPDATE_STATUS_UPDATED_NEED_REBOOT"
	}
	return "UPDATE_STATUS_IDLE"
}

func (s engineState) newVersion() string { return cmp.Or(s.version, "0.0.0") }

// Stage has update-engine install a version for the next boot. A running
// locksmithd then reboots the host at once.
func (h *Host) Stage(version string) error {
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	if u := h.units[UpdateEngine]; u == nil || !u.active {
		return errors.New("a stopped update-engine stages nothing")
	}
	if err := h.writeFile("run/reboot-required", ""); err != nil {
		return err
	}
	h.nextVersion = version
	h.engine = stagedState(version)
	defer h.runLocksmithd()
	return h.announceStatus(h.engine)
}

// runLocksmithd does all that locksmithd does: reboot over a staged update.
func (h *Host) runLocksmithd() {
	if u := h.units[Locksmithd]; u != nil && u.active && h.engine.needsReboot {
		_ = h.orderReboot(ByLocksmithd) // the real one never sees the result either
	}
}

// RestartUpdateEngine gives the daemon a new bus name. Over a staged update it
// goes on asking for a reboot, but into version 0.0.0.
func (h *Host) RestartUpdateEngine() error {
	return errors.Join(h.StopUnit(UpdateEngine), h.StartUnit(UpdateEngine))
}

// syncUpdateEngine puts update-engine on the bus, or takes it off, to match its unit.
func (h *Host) syncUpdateEngine() error {
	if !h.Unit(UpdateEngine).Active {
		h.bus.leave(engineName)
		return nil
	}
	if h.bus.kill == nil || h.bus.services[engineName] != nil {
		return nil
	}
	err := h.bus.join(engineName, func(conn *dbus.Conn) error {
		return conn.Export(updateEngine{h, conn}, enginePath, engineInterface)
	})
	if err != nil {
		return err
	}
	return h.announceStatus(read(h, &h.engine))
}

func (h *Host) announceStatus(s engineState) error {
	conn := h.bus.services[engineName]
	if conn == nil {
		return nil // the bus is down, and the signal is lost
	}
	return conn.Emit(enginePath, engineInterface+".StatusUpdate", s.lastChecked, 0.0, s.operation(), s.newVersion(), s.size)
}

type updateEngine struct {
	host *Host
	conn *dbus.Conn
}

func (e updateEngine) GetStatus() (lastChecked int64, progress float64, operation, version string, size int64, err *dbus.Error) {
	switch faults := read(e.host, &e.host.faults); {
	case faults.StatusDenied:
		err = accessDenied()
	case faults.StatusUnanswered:
		<-e.conn.Context().Done()
	}
	s := read(e.host, &e.host.engine)
	return s.lastChecked, 0, s.operation(), s.newVersion(), s.size, err
}

// Offer sets the version that the next check finds.
func (h *Host) Offer(version string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.offer = version
}

// Check has an idle update-engine ask its server, as its timer would, and stage
// what is on offer. A check shows that the boot has been marked good.
func (h *Host) Check() error {
	if offer := read(h, &h.offer); offer != "" && offer != h.Version() && h.Staged() == "" {
		return h.Stage(offer)
	}
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.engine.lastChecked = time.Now().Unix()
	return h.announceStatus(h.engine)
}

func (e updateEngine) AttemptUpdate() *dbus.Error {
	_ = e.host.Check() // the real one succeeds whatever comes of it
	return nil
}

// ResetStatus sends no signal and unstages nothing: the next boot still takes the update.
func (e updateEngine) ResetStatus() *dbus.Error {
	e.host.mu.Lock()
	defer e.host.mu.Unlock()
	e.host.engine.needsReboot = false
	return nil
}
