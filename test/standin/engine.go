package standin

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/pkg/updateengine"
)

// The two empty files that an update leaves, in the order in which it makes them.
const (
	// RebootRequired is touched by the post-install script. Only a reboot removes it.
	RebootRequired = "/run/reboot-required"
	// UpdateCompleted is how a restarted daemon knows of a staged update. ResetStatus removes it.
	UpdateCompleted = "/run/update_engine_autoupdate_completed"
)

// NoVersion is what update-engine gives for a version when it knows of none.
const NoVersion = "0.0.0"

// Status holds the five values of GetStatus and of the signal, as they are on the bus.
type Status struct {
	LastChecked int64
	Progress    float64
	Operation   updateengine.Operation
	Version     string
	Size        int64
}

// idle returns the idle status that follows this one. It keeps only the time of the last check.
func (s Status) idle() Status {
	return Status{LastChecked: s.LastChecked, Operation: updateengine.Idle, Version: NoVersion}
}

// Engine is the stand-in update-engine, with its update server and the
// partitions that it writes. It has no timers: a test says when they fire.
type Engine struct {
	mu     *sync.Mutex // shared with the Host, if there is one; it guards all below
	faults *Faults
	root   fileRoot
	// onNeedReboot runs with mu held, whenever the daemon says that it needs a reboot.
	onNeedReboot func()
	// saveDisk runs with mu held, after each change to the partition table.
	saveDisk func() error

	disk        disk
	server      answer
	holdAt      Point
	delayedMark bool
	attempts    int
	process
}

// process is what one run of the daemon knows.
type process struct {
	alive     bool
	conn      *dbus.Conn
	status    Status
	markTried bool
	check     *check // nil unless a check is under way
}

var errEngineStopped = errors.New("update-engine is not running")

// startProcess starts the daemon. If an update is staged, the daemon asks for a reboot into
// NoVersion, and does not mark the boot good, as that would undo the boot order. The caller must
// hold e.mu.
func (e *Engine) startProcess() error {
	e.process = process{alive: true, status: Status{}.idle()}
	switch _, err := os.Stat(e.root.path(UpdateCompleted)); {
	case err == nil:
		e.status.Operation, e.markTried = updateengine.UpdatedNeedReboot, true
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if e.delayedMark {
		return nil
	}
	return e.markOnce()
}

// stopProcess stops the daemon, and keeps its status for calls that are still in flight. The caller
// must hold e.mu.
func (e *Engine) stopProcess() { e.process = process{status: e.status} }

// whileAlive runs work with e.mu held, unless the daemon is stopped.
func (e *Engine) whileAlive(work func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.alive {
		return errEngineStopped
	}
	return work()
}

func (e *Engine) needsReboot() bool {
	return e.alive && e.status.Operation == updateengine.UpdatedNeedReboot
}

// markOnce marks the boot good, at most once in each run of the daemon. The daemon neither reports
// nor retries a marking that fails. The caller must hold e.mu.
func (e *Engine) markOnce() error {
	tried := e.markTried
	e.markTried = true
	if tried || e.faults.MarkFails {
		return nil
	}
	e.disk.markGood()
	return e.saveDisk()
}

// PassMarkDelay fires the timer that the daemon sets for 45 seconds after its
// start. It matters only with Config.DelayedMark, and moves no clock: see BackdateUnit.
func (e *Engine) PassMarkDelay() error { return e.whileAlive(e.markOnce) }

// Status is what GetStatus gives, or last gave if the daemon is stopped.
func (e *Engine) Status() Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.status
}

// AttemptUpdateCalls counts the calls to AttemptUpdate over all boots, whatever came of them.
func (e *Engine) AttemptUpdateCalls() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.attempts
}
