package standin

import (
	"sync"

	"github.com/godbus/dbus/v5"
)

// StartEngine runs the stand-in update-engine alone, for a system whose bus,
// systemd and logind are real. It keeps its two files in run below root, and
// takes its name on the bus at address once extend has added its own objects to
// the connection. Its partitions are in memory, so the caller plays the boot loader.
func StartEngine(address, root string, extend func(*Engine, *dbus.Conn) error) (*dbus.Conn, error) {
	e := &Engine{
		mu: new(sync.Mutex), faults: new(Faults), root: fileRoot(root), disk: newDisk(DefaultVersion),
		onNeedReboot: func() {}, saveDisk: func() error { return nil },
	}
	if err := e.startProcess(); err != nil {
		return nil, err
	}
	b := &bus{address: address, services: map[string]*dbus.Conn{}}
	if err := e.joinBus(b, func(conn *dbus.Conn) error { return extend(e, conn) }); err != nil {
		b.stop()
		return nil, err
	}
	return b.services[engineName], nil
}
