package updater

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// EngineName names update-engine in a report.
const EngineName protocol.SourceName = "update-engine"

// MarkingTime is twice the 45 seconds after its start at which update-engine
// marks the running partition good, and puts it first in the boot order.
const MarkingTime = 90 * time.Second

// Engine is Flatcar's update-engine.
type Engine struct {
	Daemon Daemon
	// Off means that its unit is not meant to run. Started is when it began to run, or zero.
	Off     bool
	Started time.Time
	// Partitions is nil where cgpt cannot be run.
	Partitions *host.Partitions
	// Sentinel is the modification time of the file that it touches, or zero.
	Sentinel time.Time
	// FailedBefore is the count of failed downloads that an earlier process of the agent reported.
	FailedBefore int
}

// Name implements Source.
func (Engine) Name() protocol.SourceName { return EngineName }

// Describe implements Source.
func (e Engine) Describe(c Context) Answer {
	a := Answer{Checks: true}
	a.Can = []protocol.Ability{protocol.CanHold, protocol.CanFreeze, protocol.CanCheck}
	a.Log = "journalctl -u update-engine"
	if e.Off {
		a.Off = "update-engine is masked, or is not meant to run here"
	} else {
		a.Fault = e.Daemon.Fault
	}
	e.describeInstall(&a, c.ThisBoot)
	e.describeNextBoot(&a, c)
	e.describeMark(&a, c)
	e.describeChecks(&a, c.Last)
	return a
}

func (e Engine) describeInstall(a *Answer, last protocol.Source) {
	switch {
	case e.Off:
	case e.Daemon.State == protocol.UpdaterDownloading:
		a.Installing, a.Incoming = true, e.Daemon.version
	case !e.Daemon.Answers():
		a.Installing, a.Incoming = last.Installing, last.Incoming
	}
}

// describeNextBoot does not take an idle update-engine's word that nothing is
// staged: ResetStatus makes it idle, and leaves the boot order as it is.
func (e Engine) describeNextBoot(a *Answer, c Context) {
	last, readable := c.ThisBoot, e.Daemon.Answers() && !e.Off
	switch {
	case readable && e.Daemon.State == protocol.UpdaterStaged:
		// Once restarted, update-engine no longer knows what it staged.
		a.Need, a.Staged, a.Target = protocol.NeedUpdate, true, cmp.Or(e.Daemon.version, last.Incoming, last.Target)
	case !readable && last.Need != "":
		a.Need, a.Staged, a.Target = last.Need, true, last.Target
	case e.Partitions != nil && e.Partitions.OtherFirst:
		a.Staged, a.Target = true, cmp.Or(last.Target, last.Incoming)
	case e.Partitions == nil && last.Staged:
		// Without cgpt, the only sign of a new boot order is that a new run of the daemon has made its mark.
		if !readable || !e.Started.After(e.Daemon.lastPossiblyStaged) || !e.markIsDue(a, c.Now) {
			a.Staged, a.Target = true, last.Target
		}
	}

	// update-engine touches the sentinel when it stages. A later touch is another program's.
	justStaged := a.Need != "" && last.Need == ""
	if a.OwnSentinel = last.OwnSentinel; a.Staged && !e.Sentinel.IsZero() && (justStaged || a.OwnSentinel == 0) {
		a.OwnSentinel = e.Sentinel.UnixNano()
	}
}

// describeMark reads the flag if it can. Otherwise it goes by when update-engine
// makes the mark: before its first check, or soon after its start.
func (e Engine) describeMark(a *Answer, c Context) {
	if e.Partitions == nil {
		markedEarlier := !c.ThisBoot.Since.IsZero() && !c.ThisBoot.Unmarked
		a.Unmarked = !e.Off && !markedEarlier && !a.Staged && !e.Daemon.hasChecked() && !e.markIsDue(a, c.Now)
		return
	}
	if a.Unmarked = !e.Partitions.Marked; a.Unmarked && (e.Off || e.markIsDue(a, c.Now)) {
		a.Fault = cmp.Or(a.Fault, &protocol.Fault{Source: protocol.FaultUpdater, Message: "it has not marked this boot good, so a reboot would " +
			`roll the host back; if the host is well, run cgpt add -S1 -T0 "$(rootdev -s /usr)" there`})
	}
}

// markIsDue reports whether this run of the daemon has had the time to make its mark.
func (e Engine) markIsDue(a *Answer, now time.Time) bool {
	if e.Started.IsZero() {
		return false
	}
	due := e.Started.Add(MarkingTime)
	if now.Before(due) {
		a.Wake = due
	}
	return !now.Before(due)
}

func (e Engine) describeChecks(a *Answer, last protocol.Source) {
	failures := e.Daemon.failedDownloads
	if !e.Daemon.sawSuccess {
		failures += e.FailedBefore
	}
	a.FailedDownloads = min(failures, protocol.MaxFailedDownloads)
	// After failures that an earlier process saw, the daemon's check time may be that of one of them.
	if e.Daemon.sawSuccess || e.FailedBefore == 0 {
		a.Checked = e.Daemon.checked
	}
	a.CheckFailed = e.Daemon.outcome == failed || e.Daemon.outcome == noOutcome && last.CheckFailed && !a.Checked.After(last.Checked)
}
