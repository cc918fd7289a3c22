package updater

import (
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/updateengine"
)

// Daemon is what one process of the agent has seen of update-engine. It is the
// zero value before the first reading.
type Daemon struct {
	// State is one of unknown, idle, checking, downloading and staged.
	State protocol.UpdaterState
	// Fault is why the state is unknown.
	Fault *protocol.Fault

	// version is the one that is being installed, or is staged.
	version protocol.Version
	// attempt is how far the check that is under way has got.
	attempt attempt
	// checked is the time of the last check, as update-engine reports it. It is not advanced while
	// downloads fail.
	checked time.Time
	// outcome is that of the last check that was seen to end.
	outcome outcome
	// failedDownloads counts the failed downloads since the last successful check, or since the
	// first reading if no success has been seen.
	failedDownloads int
	sawSuccess      bool
	// lastPossiblyStaged is the last time at which update-engine is known to have had
	// an update staged, or else the time of the first reading.
	lastPossiblyStaged time.Time
}

type attempt int

const (
	noAttempt attempt = iota
	checking
	checkFailed
	downloading
)

type outcome int

const (
	noOutcome outcome = iota
	succeeded
	failed
)

// Observe returns the state after one more status. It must be given every status, in order, because
// update-engine shows a failure only for a moment, and advances its check time even if the download
// then fails.
func (d Daemon) Observe(status updateengine.Status, now time.Time) Daemon {
	if d.State == "" {
		d.lastPossiblyStaged = now
	}
	d.Fault, d.version = nil, protocol.ParseVersion(status.NewVersion)
	switch status.Operation {
	case updateengine.CheckingForUpdate:
		d.State, d.attempt = protocol.UpdaterChecking, checking
	case updateengine.UpdateAvailable, updateengine.Downloading, updateengine.Verifying, updateengine.Finalizing:
		d.State, d.attempt = protocol.UpdaterDownloading, downloading
	case updateengine.ReportingError:
		if d.State, d.attempt = protocol.UpdaterChecking, max(d.attempt, checkFailed); d.version != "" {
			d.State, d.attempt = protocol.UpdaterDownloading, downloading
		}
	case updateengine.UpdatedNeedReboot:
		d.State, d.lastPossiblyStaged, d.attempt = protocol.UpdaterStaged, now, noAttempt
		d.succeed()
	case updateengine.Idle:
		d.State = protocol.UpdaterIdle
		d.endAttempt()
	default:
		return d.ObserveFault(&protocol.Fault{Source: protocol.FaultUpdater, Message: protocol.Clean("update-engine reports an unknown operation, " + string(status.Operation))}, now)
	}
	if d.attempt == noAttempt && d.failedDownloads == 0 && !status.LastChecked.IsZero() {
		d.checked = status.LastChecked
	}
	return d
}

// ObserveFault records that update-engine cannot be read.
func (d Daemon) ObserveFault(fault *protocol.Fault, now time.Time) Daemon {
	if d.State == "" {
		d.lastPossiblyStaged = now
	}
	if d.attempt == checking { // the result of this check will not be seen
		d.attempt = noAttempt
	}
	d.State, d.Fault, d.version = protocol.UpdaterUnknown, fault, ""
	return d
}

// Answers reports whether the last reading succeeded.
func (d Daemon) Answers() bool { return d.State != "" && d.State != protocol.UpdaterUnknown }

func (d *Daemon) endAttempt() {
	switch d.attempt {
	case noAttempt:
	case checking:
		d.succeed()
	case checkFailed:
		d.outcome = failed
	case downloading:
		d.outcome = failed
		d.failedDownloads++
	}
	d.attempt = noAttempt
}

func (d *Daemon) succeed() { d.outcome, d.failedDownloads, d.sawSuccess = succeeded, 0, true }

// hasChecked reports whether a check is known to have run in this boot.
func (d Daemon) hasChecked() bool {
	return d.outcome != noOutcome || d.attempt == downloading || !d.checked.IsZero()
}
