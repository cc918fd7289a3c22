package standin

import (
	"errors"
	"path/filepath"
	"sync"

	"github.com/godbus/dbus/v5"
)

// StartEngine runs the stand-in update-engine alone, for a system whose bus,
// systemd and logind are real. It keeps its two files in run below root, and
// takes its name on the bus at address once extend has added its own objects to
// the connection. It installs its partition tools in usr/local/bin below root.
// Each process starts with new partitions, so the caller plays the boot loader.
func StartEngine(address, root string, extend func(*Engine, *dbus.Conn) error) (*dbus.Conn, error) {
	e := &Engine{
		mu: new(sync.Mutex), faults: new(Faults), root: fileRoot(root), disk: newDisk(DefaultVersion),
		onNeedReboot: func() {},
	}
	tools := filepath.Join(root, "usr/local")
	e.saveDisk = func() error { return e.disk.writeTable(tools) }
	if err := errors.Join(installImitations(tools), e.saveDisk(), e.startProcess()); err != nil {
		return nil, err
	}
	b := &bus{address: address, services: map[string]*dbus.Conn{}}
	if err := e.joinBus(b, func(conn *dbus.Conn) error { return extend(e, conn) }); err != nil {
		b.stop()
		return nil, err
	}
	return b.services[engineName], nil
}
