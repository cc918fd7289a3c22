package standin

import (
	"errors"
	"fmt"
	"time"

	"github.com/rota/rota/pkg/updateengine"
)

const payloadSize = 458 << 20

// The real daemon signals each percent of a download. The stand-in signals these two.
const earlyProgress, lateProgress = 0.01, 0.5

// Point is a place where a check can be held.
type Point int

// The points, in the order in which a check passes them. The error state is not
// one, since it is too short for GetStatus to see.
const (
	nowhere Point = iota
	AtChecking
	AtAvailable
	AtDownloading
	AtFinalizing
	// AtInstalled is still finalizing on the bus. The boot order has changed
	// and RebootRequired exists, but UpdateCompleted does not yet.
	AtInstalled
)

// check is one run from checking to idle, or to a staged update.
type check struct {
	answer
	at Point
}

// Check fires the daemon's timer for checks. An idle daemon asks its server and
// stages what is on offer, and Check returns when that has ended or is held. A
// daemon with a staged update only repeats its signal.
func (e *Engine) Check() error {
	return e.whileAlive(func() error {
		if e.needsReboot() {
			e.announce(e.status)
		}
		return e.beginCheck(e.askServer())
	})
}

// Stage is a check that finds this version and installs it, whatever the server
// is set to. A running locksmithd then reboots the host at once. Staging over
// another version is an error, since the real daemon never does that.
func (e *Engine) Stage(version string) error {
	return e.whileAlive(func() error {
		switch {
		case e.needsReboot() && e.disk.other().Version == version:
			e.announce(e.status)
			return nil
		case e.status.Operation != updateengine.Idle:
			return fmt.Errorf("update-engine cannot stage %s in the state %s", version, e.status.Operation)
		}
		return e.beginCheck(answer{version: version})
	})
}

// HoldAt makes checks stop at a point, until Resume. A check that is held
// elsewhere goes on to there.
func (e *Engine) HoldAt(point Point) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.holdAt = point
	return e.advance()
}

// Resume ends the hold, and returns when a check that was held has ended.
func (e *Engine) Resume() error { return e.HoldAt(nowhere) }

// beginCheck starts a check if the daemon is idle. The caller must hold e.mu, as for all the
// methods below.
func (e *Engine) beginCheck(reply answer) error {
	if e.status.Operation != updateengine.Idle {
		return nil
	}
	e.check = &check{answer: reply}
	return errors.Join(e.reach(AtChecking, updateengine.CheckingForUpdate, e.status), e.advance())
}

func (e *Engine) advance() error {
	for e.check != nil && e.check.at != e.holdAt {
		if err := e.step(); err != nil {
			return err
		}
	}
	return nil
}

// step takes the check to its next point, or ends it.
func (e *Engine) step() error {
	c, status := e.check, e.status
	switch c.at {
	case AtChecking:
		if !c.parses() {
			return e.failCheck()
		}
		// Real checks are minutes apart, so the time moves even if two come within a second.
		status.LastChecked = max(time.Now().Unix(), status.LastChecked+1)
		if c.version == "" {
			e.check = nil
			return e.enter(status.idle())
		}
		status.Version, status.Size = c.version, payloadSize
		return e.reach(AtAvailable, updateengine.UpdateAvailable, status)
	case AtAvailable:
		if c.failure == PayloadMissing {
			return e.failCheck()
		}
		early, late := status, status
		early.Progress, late.Progress = earlyProgress, lateProgress
		return errors.Join(e.reach(AtDownloading, updateengine.Downloading, early), e.reach(AtDownloading, updateengine.Downloading, late))
	case AtDownloading:
		if c.failure == DownloadFails {
			return e.failCheck()
		}
		status.Progress = 0
		return e.reach(AtFinalizing, updateengine.Finalizing, status)
	case AtFinalizing:
		if c.failure == InstallFails {
			return e.failCheck()
		}
		c.at = AtInstalled
		return e.postInstall()
	default:
		e.check, status.Operation = nil, updateengine.UpdatedNeedReboot
		return e.enter(status)
	}
}

func (e *Engine) reach(point Point, operation updateengine.Operation, status Status) error {
	e.check.at, status.Operation = point, operation
	return e.enter(status)
}

func (e *Engine) failCheck() error {
	status := e.status
	e.check, status.Operation, status.Progress = nil, updateengine.ReportingError, 0
	return errors.Join(e.enter(status), e.enter(status.idle()))
}

func (e *Engine) postInstall() error {
	e.disk.tryOtherNext()
	return errors.Join(e.saveDisk(), e.root.touch(RebootRequired))
}

// enter moves to a status: it makes the changes on the host that go with it, and sends its signal.
// The other partition's content is overwritten from the moment an update is offered, but its flags
// stay as they were.
func (e *Engine) enter(status Status) (err error) {
	other, from := e.disk.other(), e.status.Operation
	switch to := status.Operation; {
	case to == updateengine.CheckingForUpdate:
		err = e.markOnce()
	case to == updateengine.UpdateAvailable:
		other.Version = ""
	case to == updateengine.ReportingError && from == updateengine.UpdateAvailable:
		other.Version = e.disk.running().Version // the daemon copies the running /usr before it downloads
	case to == updateengine.Finalizing:
		other.Version = status.Version
	case to == updateengine.UpdatedNeedReboot && from != to:
		err = e.root.touch(UpdateCompleted)
	}
	e.status = status
	e.announce(status)
	return err
}
