package standin

import (
	"errors"
	"fmt"
	"time"

	sdbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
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
	since             uint64 // when it last started, on systemd's monotonic clock
}

func monotonic() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for a clock that does not exist
	return uint64(now.Nano() / 1000)
}

// setActive keeps the time of the last start if the unit runs already, or is being stopped.
func (u *unit) setActive(active bool) {
	if active && !u.active {
		u.since = monotonic()
	}
	u.active = active
}

func (u *unit) activeState() string {
	if u.active {
		return "active"
	}
	return "inactive"
}

func (u *unit) fileState() string {
	switch {
	case u.mask:
		return "masked"
	case u.runtimeMask:
		return "masked-runtime"
	}
	return "disabled" // its wants link is in /usr, which does not count as enabled
}

func unitPath(name string) dbus.ObjectPath {
	return dbus.ObjectPath(systemdPath + "/unit/" + sdbus.PathBusEscape(name))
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
	return h.changeUnit(name, func(u *unit) {
		u.mask, u.runtimeMask, u.loadedMasked = false, false, false
		u.setActive(true)
	})
}

// MaskUnit is `systemctl mask --now`.
func (h *Host) MaskUnit(name string) error {
	return h.changeUnit(name, func(u *unit) { *u = unit{mask: true, loadedMasked: true} })
}

// StopUnit is `systemctl stop`.
func (h *Host) StopUnit(name string) error {
	return h.changeUnit(name, func(u *unit) { u.active = false })
}

// BackdateUnit moves a unit's ActiveEnterTimestampMonotonic back, and signals a
// change so that it is read again. It stops at the start of the monotonic clock.
func (h *Host) BackdateUnit(name string, by time.Duration) error {
	return h.changeUnit(name, func(u *unit) {
		if u.since != 0 {
			u.since = uint64(max(int64(u.since)-by.Microseconds(), 1))
		}
	})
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
	h.announceProperty(systemdName, unitPath(name), systemdName+".Unit", "ActiveState", u.activeState())
	err := h.runDaemons()
	h.mu.Unlock()
	return errors.Join(err, h.syncUpdateEngine())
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

// UnmaskUnitFiles removes only the kind of mask that it is told to.
func (s systemd) UnmaskUnitFiles(names []string, runtime bool) ([]fileChange, *dbus.Error) {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	for _, name := range names {
		if u := s.host.units[name]; u != nil {
			u.mask, u.runtimeMask = u.mask && runtime, u.runtimeMask && !runtime
		}
	}
	return nil, nil
}

func (s systemd) GetUnitFileState(name string) (string, *dbus.Error) {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	if u := s.host.units[name]; u != nil {
		return u.fileState(), nil
	}
	return "", busError("org.freedesktop.DBus.Error.FileNotFound", "No such file or directory")
}

// Subscribe has nothing to do, since the stand-in always sends its signals.
func (systemd) Subscribe() *dbus.Error { return nil }

func (s systemd) Reload() *dbus.Error {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	for _, u := range s.host.units {
		u.loadedMasked = u.mask || u.runtimeMask
	}
	_ = s.conn.Emit(systemdPath, systemdName+".Manager.Reloading", false) // lost if the bus has gone
	return nil
}

func (s systemd) StopUnit(name, _ string) (dbus.ObjectPath, *dbus.Error) {
	return s.queueChange(name, false)
}

func (s systemd) StartUnit(name, _ string) (dbus.ObjectPath, *dbus.Error) {
	return s.queueChange(name, true)
}

func (s systemd) queueChange(name string, active bool) (dbus.ObjectPath, *dbus.Error) {
	h := s.host
	switch u := h.units[name]; {
	case u == nil:
		return "", busError(systemdName+".NoSuchUnit", "Unit "+name+" not loaded.")
	case active && read(h, &u.loadedMasked):
		return "", busError(systemdName+".UnitMasked", "Unit "+name+" is masked.")
	}
	return s.queue(name, func() error {
		return h.changeUnit(name, func(u *unit) { u.setActive(active) })
	}), nil
}

// queue returns a job, whose result comes as a signal.
func (s systemd) queue(name string, work func() error) dbus.ObjectPath {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	s.host.lastJob++
	id := s.host.lastJob
	job := dbus.ObjectPath(fmt.Sprintf("%s/job/%d", systemdPath, id))
	go func() {
		result := "done"
		if work() != nil {
			result = "failed"
		}
		_ = s.conn.Emit(systemdPath, systemdName+".Manager.JobRemoved", id, job, name, result) // lost if the bus has gone
	}()
	return job
}

type unitProperties struct{ host *Host }

// GetAll answers for any unit name, as systemd does.
func (p unitProperties) GetAll(call dbus.Message, iface string) (map[string]dbus.Variant, *dbus.Error) {
	object, _ := call.Headers[dbus.FieldPath].Value().(dbus.ObjectPath)
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	if iface == systemdName+".Service" {
		return p.host.services[object].properties(), nil
	}
	load, found := "not-found", &unit{}
	for name, u := range p.host.units {
		if unitPath(name) == object {
			if load, found = "loaded", u; u.loadedMasked {
				load = "masked"
			}
		}
	}
	return map[string]dbus.Variant{
		"LoadState":                     dbus.MakeVariant(load),
		"ActiveState":                   dbus.MakeVariant(found.activeState()),
		"ActiveEnterTimestampMonotonic": dbus.MakeVariant(found.since),
	}, nil
}
