// Package standin plays one Flatcar host for tests and the demo: a real
// dbus-daemon on a private socket, the few files that the agent reads, and
// in-process stand-ins for update-engine, its server, the two /usr partitions,
// locksmithd, systemd and logind.
//
// It runs no agent and no kubelet. Every method is safe for concurrent use.
package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/test/tools"
)

// Config describes a host. Only Dir is required.
type Config struct {
	// Dir holds the host's files. It is created if need be, and Close leaves it.
	Dir string
	// Version is the OS version of the first boot, DefaultVersion if empty.
	Version string
	// UpdatedFrom makes the first boot the one try of an update from this
	// version, which a reboot returns to until the boot is marked good.
	UpdatedFrom string
	// DelayedMark makes each update-engine process wait for PassMarkDelay, or for
	// its first check, before it marks the boot good. Without it the 45 seconds
	// pass as soon as the process starts.
	DelayedMark bool
	// Faults are those of the first boot. SetFaults replaces them.
	Faults Faults
	// OnShutdown runs on its own goroutine when logind takes a reboot. The
	// host stays up, refusing further reboots, until someone calls Boot.
	OnShutdown func()
	// NoLocksmithd leaves out the locksmithd unit.
	NoLocksmithd bool
	// NoUpdateEngine leaves out update-engine.
	NoUpdateEngine bool
	// ForeignUpdateEngine makes update-engine.service another program, which is
	// active and does not own com.coreos.update1, as on Container-Optimized OS.
	ForeignUpdateEngine bool
	// NoPartitionTools leaves cgpt and rootdev off the PATH of transient units.
	NoPartitionTools bool
	// OSRelease is the os-release file of a host that is not Flatcar, such as
	// Debian. It implies NoPartitionTools, and leaves the units as they are.
	OSRelease string
}

// DefaultVersion is the OS version of a host whose Config names none.
const DefaultVersion = "4593.2.4"

// Faults are the ways in which a host can misbehave. They outlast a boot.
type Faults struct {
	RebootDoesNothing bool   // logind's Reboot succeeds and nothing follows
	RebootRefused     bool   // Reboot gives AccessDenied, whatever CanReboot said
	RebootUnanswered  bool   // Reboot takes effect but its reply never comes
	CannotReboot      bool   // CanReboot says "no"
	Inhibitor         string // who holds a block lock on shutdown; root's Reboot passes it
	MaskRefused       bool   // systemd's MaskUnitFiles gives AccessDenied
	StatusDenied      bool   // update-engine's GetStatus gives AccessDenied
	StatusUnanswered  bool   // GetStatus never replies
	RollBack          bool   // a version that is not yet marked good fails to boot, and so uses up its try
	MarkFails         bool   // flatcar-setgoodroot fails, which update-engine ignores
	EngineStartsLate  bool   // a boot leaves update-engine inactive, until StartUnit
}

// Orderer is who asked for a reboot.
type Orderer string

// The three ways in which a host comes to reboot.
const (
	ByBusClient  Orderer = "bus client" // a call to logind, which is how the agent does it
	ByLocksmithd Orderer = "locksmithd"
	ByNobody     Orderer = "nobody" // Boot with no shutdown under way, like a power cut
)

// Reboot records one finished reboot.
type Reboot struct {
	By                     Orderer
	At                     time.Time // when the new boot began
	FromVersion, ToVersion string
}

// Host is a running stand-in host. The methods of its Engine drive updates.
type Host struct {
	*Engine

	config    Config
	machineID string

	// lifecycle orders whatever starts or stops the bus or a service on it.
	// It is taken before mu.
	lifecycle sync.Mutex
	bus       *bus
	closed    bool

	mu          sync.Mutex
	faults      Faults
	bootID      string
	shutdownBy  Orderer // empty unless a shutdown is under way
	rebootCalls int
	reboots     []Reboot
	lastJob     uint32
	units       map[string]*unit
	services    map[dbus.ObjectPath]service // transient units that have run
}

// Start boots a host for the first time, with locksmithd running.
func Start(config Config) (*Host, error) {
	if config.Dir == "" {
		return nil, errors.New("a stand-in host needs Config.Dir")
	}
	daemon, err := tools.Find(context.Background(), tools.DBusDaemon)
	if err != nil {
		return nil, err
	}
	// Transient units run in another directory, and must still find the host's tools.
	if config.Dir, err = filepath.Abs(config.Dir); err != nil {
		return nil, err
	}
	h := &Host{
		config:    config,
		machineID: newMachineID(),
		faults:    config.Faults,
		units:     map[string]*unit{},
		services:  map[dbus.ObjectPath]service{},
	}
	h.Engine = &Engine{
		mu: &h.mu, faults: &h.faults, root: fileRoot(h.Root()), disk: firstDisk(config), delayedMark: config.DelayedMark,
		onNeedReboot: h.runLocksmithd, saveDisk: h.writePartitionTable,
	}
	if !config.NoUpdateEngine {
		h.units[UpdateEngine] = &unit{}
	}
	if !config.NoLocksmithd {
		h.units[Locksmithd] = &unit{}
	}
	if err := errors.Join(h.installRoot(), h.installPartitionTools()); err != nil {
		return nil, fmt.Errorf("creating the host's files: %w", err)
	}
	if h.bus, err = newBus(daemon); err != nil {
		return nil, err
	}
	if err := errors.Join(h.beginBoot(), h.startBus()); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// firstDisk is the disk as GRUB has left it for the first boot.
func firstDisk(config Config) disk {
	version := cmp.Or(config.Version, DefaultVersion)
	if config.UpdatedFrom == "" {
		return newDisk(version)
	}
	d := newDisk(config.UpdatedFrom)
	d.other().Version = version
	d.tryOtherNext()
	_ = d.boot(false) // it cannot fail, since the new partition is whole and has a try
	return d
}

// Boot ends the current boot and begins the next: the bus restarts, the boot id
// changes, /run is emptied and GRUB chooses a partition by its flags. If none
// comes up, Boot fails and the host stays down.
func (h *Host) Boot() error {
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	if h.closed {
		return errClosed
	}
	h.bus.stop()

	h.mu.Lock()
	h.stopProcess()
	reboot := Reboot{By: cmp.Or(h.shutdownBy, ByNobody), At: time.Now(), FromVersion: h.disk.running().Version}
	if err := h.disk.boot(h.faults.RollBack); err != nil {
		h.mu.Unlock()
		return err
	}
	reboot.ToVersion = h.disk.running().Version
	h.reboots = append(h.reboots, reboot)
	err := h.beginBoot()
	h.mu.Unlock()

	return errors.Join(err, h.startBus())
}

// beginBoot drops all state that a reboot loses.
func (h *Host) beginBoot() error {
	h.bootID, h.shutdownBy = newBootID(), ""
	for name, u := range h.units {
		late := name == UpdateEngine && h.faults.EngineStartsLate
		*u = unit{mask: u.mask, loadedMasked: u.mask}
		u.setActive(!u.mask && !late)
	}
	return errors.Join(h.writePartitionTable(), h.writeBootFiles(), h.runDaemons())
}

// Close stops the host for good. It may be called more than once.
func (h *Host) Close() error {
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	h.closed = true
	h.bus.stop()
	return os.RemoveAll(h.bus.dir)
}

var errClosed = errors.New("the stand-in host is closed")

// Root is the directory to give the agent as --host-root.
func (h *Host) Root() string { return filepath.Join(h.config.Dir, "root") }

// BusAddress is the value for DBUS_SYSTEM_BUS_ADDRESS. It never changes.
func (h *Host) BusAddress() string { return h.bus.address }

// MachineID is the content of /etc/machine-id. It never changes.
func (h *Host) MachineID() string { return h.machineID }

// BootID identifies the current boot.
func (h *Host) BootID() string { return read(h, &h.bootID) }

// Version is the running OS version.
func (h *Host) Version() string {
	running, _ := h.Partitions()
	return running.Version
}

// ShuttingDown reports whether logind has taken a reboot that Boot has yet to finish.
func (h *Host) ShuttingDown() bool { return read(h, &h.shutdownBy) != "" }

// RebootCalls counts the calls to logind's Reboot over all boots, whatever their result.
func (h *Host) RebootCalls() int { return read(h, &h.rebootCalls) }

// Reboots lists the finished reboots, oldest first.
func (h *Host) Reboots() []Reboot { return slices.Clone(read(h, &h.reboots)) }

// SetFaults replaces the host's faults. The zero value clears them all.
func (h *Host) SetFaults(faults Faults) {
	h.lifecycle.Lock()
	defer h.lifecycle.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	if faults.Inhibitor != h.faults.Inhibitor {
		h.announceProperty(logindName, logindPath, logindName+".Manager", "BlockInhibited", "shutdown")
	}
	h.faults = faults
}

func read[T any](h *Host, field *T) T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return *field
}
