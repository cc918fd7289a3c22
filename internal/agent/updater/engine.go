package updater

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// EngineName names update-engine in a report.
const EngineName protocol.SourceName = "update-engine"

// MarkingTime is how long update-engine is given to mark the running partition good, and put it
// first in the boot order. It does so 45 seconds after it starts, and this allows twice that.
const MarkingTime = 90 * time.Second

// Engine is Flatcar's update-engine.
type Engine struct {
	Daemon Daemon
	// Off means that its unit is not meant to run. Started is when it began to run, or zero.
	Off     bool
	Started time.Time
	// Partitions is nil where cgpt cannot be run.
	Partitions *host.Partitions
	// Sentinel is the modification time of /run/reboot-required, which update-engine touches when
	// it stages an update. It is zero if that file is missing or is not watched.
	Sentinel time.Time
	// SentinelIsAnothers means that the file already asked for a reboot, on behalf of another program.
	SentinelIsAnothers bool
	// FailedBefore is the count of failed downloads that an earlier process of the agent reported.
	FailedBefore int
	// Unstaged is the version that Rota has taken out of the boot order in this boot, if any.
	Unstaged protocol.Version
}

// Name implements Source.
func (Engine) Name() protocol.SourceName { return EngineName }

// Describe implements Source.
func (e Engine) Describe(c Context) Answer {
	a := Answer{Checks: true}
	a.Can = []protocol.Ability{protocol.CanHold, protocol.CanFreeze, protocol.CanCheck, protocol.CanUnstage}
	a.Log = "journalctl -u update-engine"
	if e.Off {
		a.Off = "update-engine is masked, or a condition in its unit file keeps it from starting"
	} else {
		a.Fault = e.Daemon.Fault
	}
	e.describeInstall(&a, c.ThisBoot)
	e.describeNextBoot(&a, c)
	e.describeMark(&a, c)
	e.describeChecks(&a, c.Last)
	if a.Staged {
		a.CannotUnstage = e.obstacleToUnstaging()
	}
	return a
}

// obstacleToUnstaging says how the host differs from the one state in which unstaging is known to be safe.
func (e Engine) obstacleToUnstaging() string {
	switch {
	case e.Partitions == nil:
		return "the agent cannot run cgpt on the host"
	case !e.Partitions.Marked:
		return "the running partition is not marked good, so the host could be left with nothing to boot"
	case e.Off || e.Daemon.State != protocol.UpdaterStaged:
		return "update-engine is not waiting for a reboot, so it could write to the other partition meanwhile"
	}
	return ""
}

// describeInstall sets whether an update is being written. While update-engine does not answer, it
// repeats the last report.
func (e Engine) describeInstall(a *Answer, last protocol.Source) {
	switch {
	case e.Off:
	case e.Daemon.State == protocol.UpdaterDownloading:
		a.Installing, a.Incoming = true, e.Daemon.version
	case !e.Daemon.Answers():
		a.Installing, a.Incoming = last.Installing, last.Incoming
	}
}

// describeNextBoot sets what is staged. An idle update-engine does not prove that nothing is,
// because ResetStatus makes it idle without changing the boot order.
func (e Engine) describeNextBoot(a *Answer, c Context) {
	last, readable := c.ThisBoot, e.Daemon.Answers() && !e.Off
	switch {
	case e.Unstaged != "" && e.Partitions != nil && !e.Partitions.OtherFirst && (!readable || e.Daemon.State == protocol.UpdaterStaged):
		// update-engine still waits for a reboot, and makes no checks meanwhile.
		a.Unstaged, a.Checks = e.Unstaged, false
	case e.Unstaged != "" && e.Partitions == nil && last.Unstaged != "": // cgpt has failed since the agent restarted
		a.Unstaged, a.Checks = e.Unstaged, false
	case readable && e.Daemon.State == protocol.UpdaterStaged:
		// Once restarted, update-engine no longer knows what it staged.
		a.Need, a.Staged, a.Target = protocol.NeedUpdate, true, cmp.Or(e.Daemon.version, last.Incoming, last.Target)
	case !readable && last.Need != "":
		a.Need, a.Staged, a.Target = last.Need, true, last.Target
	case e.Partitions != nil && e.Partitions.OtherFirst:
		a.Staged, a.Target = true, cmp.Or(last.Target, last.Incoming)
	case e.Partitions == nil && last.Staged:
		// Without cgpt the boot order cannot be read. The update counts as staged until
		// update-engine has restarted and had time to mark the running partition good, which puts
		// that partition first again.
		if !readable || !e.Started.After(e.Daemon.lastPossiblyStaged) || !e.markIsDue(a, c.Now) {
			a.Staged, a.Target = true, last.Target
		}
	}

	// update-engine touches the sentinel when it stages an update. Record the file's time, so that
	// a later touch can be recognised as another program's.
	justStaged := a.Need != "" && last.Need == ""
	if a.OwnSentinel = last.OwnSentinel; a.Staged && !e.Sentinel.IsZero() && !e.SentinelIsAnothers && (justStaged || a.OwnSentinel == 0) {
		a.OwnSentinel = e.Sentinel.UnixNano()
	}
}

// describeMark sets whether this boot has yet to be marked good. It reads the partition's flag if
// it can. Otherwise it infers the mark from timing: update-engine sets it before its first check,
// or soon after it starts.
func (e Engine) describeMark(a *Answer, c Context) {
	if e.Partitions == nil {
		markedEarlier := !c.ThisBoot.Since.IsZero() && !c.ThisBoot.Unmarked
		a.Unmarked = !e.Off && !markedEarlier && !a.Staged && !e.Daemon.hasChecked() && !e.markIsDue(a, c.Now)
		return
	}
	if a.Unmarked = !e.Partitions.Marked; a.Unmarked && (e.Off || e.markIsDue(a, c.Now)) {
		a.Fault = cmp.Or(a.Fault, &protocol.Fault{Source: protocol.FaultUpdater, Message: "update-engine has not marked this boot good, so a reboot would " +
			`roll the host back; if the host is healthy, run cgpt add -S1 -T0 "$(rootdev -s /usr)" there`})
	}
}

// markIsDue reports whether update-engine has run for long enough to have marked the boot good. If
// not, it sets the answer's Wake to that time.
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

// describeChecks sets when update-engine last checked successfully, and whether its checks or
// downloads are failing.
func (e Engine) describeChecks(a *Answer, last protocol.Source) {
	failures := e.Daemon.failedDownloads
	if !e.Daemon.sawSuccess {
		failures += e.FailedBefore
	}
	a.FailedDownloads = min(failures, protocol.MaxFailedDownloads)
	// If an earlier agent process saw downloads fail, update-engine's check time may be that of a
	// failed one. It is then ignored until a check is seen to succeed.
	if e.Daemon.sawSuccess || e.FailedBefore == 0 {
		a.Checked = e.Daemon.checked
	}
	a.CheckFailed = e.Daemon.outcome == failed || e.Daemon.outcome == noOutcome && last.CheckFailed && !a.Checked.After(last.Checked)
}
