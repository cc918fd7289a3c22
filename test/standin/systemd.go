package standin

import (
	"fmt"
	"path"

	sdbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// The units of a host.
const (
	Locksmithd   = "locksmithd.service"
	UpdateEngine = "update-engine.service"
)

const (
	systemdName = "org.freedesktop.systemd1"
	systemdPath = "/org/freedesktop/systemd1"
)

type unit struct {
	mask, runtimeMask bool // links on disk
	loadedMasked      bool // what systemd saw of them at its last reload
	active            bool
}

// UnitState is what `systemctl status` would say of a unit.
type UnitState struct {
	Active bool
	// Masked means a mask that outlasts a boot, and that systemd has loaded.
	Masked bool
}

// Unit returns the state of a unit: the zero value if the host has no such unit.
func (h *Host) Unit(name string) UnitState {
	h.mu.Lock()
	defer h.mu.Unlock()
	u := h.units[name]
	if u == nil {
		return UnitState{}
	}
	return UnitState{Active: u.active, Masked: u.mask && u.loadedMasked}
}

// StartUnit is `systemctl unmask` and `systemctl start`, as a person on the host would run them.
func (h *Host) StartUnit(name string) error {
	return h.changeUnit(name, func(u *unit) { *u = unit{active: true} })
}

// StopUnit is `systemctl stop`.
func (h *Host) StopUnit(name string) error {
	return h.changeUnit(name, func(u *unit) { u.active = false })
}

func (h *Host) changeUnit(name string, change func(*unit)) error {
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	u := h.units[name]
	if u == nil {
		return fmt.Errorf("the host has no unit %s", name)
	}
	h.mu.Lock()
	change(u)
	if !h.units[UpdateEngine].active {
		h.engine = engineState{needsReboot: h.engine.needsReboot}
	}
	h.runLocksmithd()
	h.mu.Unlock()
	return h.syncUpdateEngine()
}

type systemd struct {
	host *Host
	conn *dbus.Conn
}

func (h *Host) exportSystemd(conn *dbus.Conn) error {
	if err := conn.Export(systemd{h, conn}, systemdPath, systemdName+".Manager"); err != nil {
		return err
	}
	return conn.ExportSubtree(unitProperties{h}, systemdPath+"/unit", "org.freedesktop.DBus.Properties")
}

type fileChange struct{ Kind, Path, Target string }

// MaskUnitFiles neither reloads nor stops anything, and takes units that do not exist.
func (s systemd) MaskUnitFiles(names []string, runtime, _ bool) ([]fileChange, *dbus.Error) {
	h := s.host
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.faults.MaskRefused {
		return nil, accessDenied()
	}
	var changes []fileChange
	for _, name := range names {
		u := h.units[name]
		if u == nil {
			u = &unit{}
		}
		link, dir := &u.mask, "/etc/systemd/system/"
		if runtime {
			link, dir = &u.runtimeMask, "/run/systemd/system/"
		}
		if !*link {
			*link = true
			changes = append(changes, fileChange{"symlink", dir + name, "/dev/null"})
		}
	}
	return changes, nil
}

func (s systemd) Reload() *dbus.Error {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	for _, u := range s.host.units {
		u.loadedMasked = u.mask || u.runtimeMask
	}
	return nil
}

// StopUnit only queues a job, whose result comes as a signal.
func (s systemd) StopUnit(name, _ string) (dbus.ObjectPath, *dbus.Error) {
	h := s.host
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.units[name] == nil {
		return "", busError(systemdName+".NoSuchUnit", "Unit "+name+" not loaded.")
	}
	h.lastJob++
	id := h.lastJob
	job := dbus.ObjectPath(fmt.Sprintf("%s/job/%d", systemdPath, id))
	go func() {
		result := "done"
		if h.StopUnit(name) != nil {
			result = "failed"
		}
		_ = s.conn.Emit(systemdPath, systemdName+".Manager.JobRemoved", id, job, name, result) // lost if the bus has gone
	}()
	return job, nil
}

type unitProperties struct{ host *Host }

// GetAll answers for any unit name, as systemd does.
func (p unitProperties) GetAll(call dbus.Message, _ string) (map[string]dbus.Variant, *dbus.Error) {
	object, _ := call.Headers[dbus.FieldPath].Value().(dbus.ObjectPath)
	load, active, file := "not-found", "inactive", ""
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	for name, u := range p.host.units {
		if sdbus.PathBusEscape(name) != path.Base(string(object)) {
			continue
		}
		load, file = "loaded", "disabled" // its wants link is in /usr, which does not count as enabled
		if u.loadedMasked {
			load = "masked"
		}
		if u.active {
			active = "active"
		}
		if u.mask {
			file = "masked"
		} else if u.runtimeMask {
			file = "masked-runtime"
		}
	}
	return map[string]dbus.Variant{
		"LoadState":     dbus.MakeVariant(load),
		"ActiveState":   dbus.MakeVariant(active),
		"UnitFileState": dbus.MakeVariant(file),
	}, nil
}

func (p unitProperties) Get(call dbus.Message, iface, name string) (dbus.Variant, *dbus.Error) {
	all, _ := p.GetAll(call, iface)
	value, ok := all[name]
	if !ok {
		return value, busError("org.freedesktop.DBus.Error.UnknownProperty", "Unknown property "+name)
	}
	return value, nil
}
