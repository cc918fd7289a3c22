package standin

import (
	"time"

	"github.com/godbus/dbus/v5"
)

// Engine is the stand-in update-engine alone, for a system whose bus, systemd
// and logind are real. It touches no files.
type Engine struct{ host *Host }

// StartEngine takes update-engine's name on the bus at address, once extend has
// added its own objects to the connection. With staged set, it starts as the
// real one does when it is restarted over a staged update.
func StartEngine(address string, staged bool, extend func(Engine, *dbus.Conn) error) (*dbus.Conn, error) {
	h := &Host{
		bus:    &bus{address: address, services: map[string]*dbus.Conn{}},
		engine: engineState{needsReboot: staged},
	}
	err := h.bus.join(engineName, func(conn *dbus.Conn) error {
		if err := extend(Engine{h}, conn); err != nil {
			return err
		}
		return conn.Export(updateEngine{h, conn}, enginePath, engineInterface)
	})
	if err != nil {
		return nil, err
	}
	return h.bus.services[engineName], h.announceStatus(read(h, &h.engine))
}

// FinishCheck records a check that found nothing.
func (e Engine) FinishCheck() error {
	e.host.mu.Lock()
	defer e.host.mu.Unlock()
	e.host.engine.lastChecked = time.Now().Unix()
	return e.host.announceStatus(e.host.engine)
}

// Stage makes the engine ask for a reboot into a version.
func (e Engine) Stage(version string) error {
	e.host.mu.Lock()
	defer e.host.mu.Unlock()
	e.host.engine = stagedState(version)
	return e.host.announceStatus(e.host.engine)
}
