package agent

import (
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

const (
	// recheckInterval is how often the host is polled, to find changes that send no signal.
	recheckInterval = time.Minute
	// hostRetry is the wait after a failed call to the host. It can be short, because these retries
	// make no API requests.
	hostRetry = 2 * time.Second
	// logindAnswerTTL is how long after logind says that it would allow a reboot the agent may
	// acknowledge or accept a turn without asking again.
	logindAnswerTTL = 10 * time.Second
	// Each repeat of a reboot call needs a Node write first, so the wait between calls doubles.
	firstRebootRetry        = 5 * time.Second
	maxRebootRetryDoublings = 6
	// checkInterval is the wait between runs of the check command, or of any other program on an
	// idle host. checkRetry is the wait after the check command has failed.
	checkInterval = 5 * time.Minute
	checkRetry    = 30 * time.Second
	// After a failed read of the updaters, the wait starts at hostRetry and doubles up to checkInterval.
	maxReadRetryDoublings = 8
	// updateInterval is the wait between calls of update-engine's AttemptUpdate.
	updateInterval = 3 * time.Minute
	// markRetry is the wait between reads of the partition flags while update-engine is about to
	// mark the boot good.
	markRetry = 5 * time.Second
	// engineStartTimeout is how long update-engine may take to answer after Rota starts it.
	engineStartTimeout = 5 * time.Second
)

// Memory is what one process of the agent knows beyond the Node and the host.
// A process starts with the zero value.
type Memory struct {
	// report is the last report of this boot that was seen on the Node. The agent carries on from
	// it if someone removes the annotation.
	report     protocol.Report
	units      unitMemory
	partitions partitionMemory
	updaters   updaterMemory
	nextBoot   nextBootMemory
	// failedDownloads is the count of failed downloads that was on the Node when this process first
	// read it. It is nil until then.
	failedDownloads *int
	// lockedSince is zero unless the package manager's lock is held.
	lockedSince time.Time
	check       checkMemory
	nextUpdate  time.Time
	logind      logindAnswer
	attempt     attempt
}

type unitMemory struct {
	UnitStates
	asked ReadUnits
	at    time.Time // when the units were last read; zero before the first read

	// changeFault is why the last Mask, Unmask or ChangeBootc failed. No other is tried before retryAt.
	changeFault *protocol.Fault
	retryAt     time.Time

	locksmithdWasMasked bool      // it was seen masked, and Rota has not unmasked it since
	engineWasMasked     bool      // the same, and it has not been seen running since
	engineStarted       time.Time // when Rota last started update-engine
	remasks             int
}

type partitionMemory struct {
	// flags is nil until cgpt has succeeded once. After that, fault is why its latest run failed.
	flags *host.Partitions
	fault *protocol.Fault
	// firstFault means that the run before the failed one succeeded.
	firstFault bool
	asked      ReadPartitions
	at         time.Time // zero before the first try
}

type updaterMemory struct {
	// Updaters is the last answer, if answered is set. fault is why the reads since then have failed, and failures counts them.
	host.Updaters
	answered bool
	fault    *protocol.Fault
	failures int
	zincati  updater.ZincatiChecks
	asked    ReadUpdaters
	at       time.Time
}

// current is the last answer, or none if a read has failed since.
func (u updaterMemory) current() host.Updaters {
	if u.fault != nil {
		return host.Updaters{}
	}
	return u.Updaters
}

type nextBootMemory struct {
	// fault is why the last ChangeNextBoot failed. No other is tried before retryAt.
	fault   *protocol.Fault
	retryAt time.Time
	// reset is the unstaged version that Rota has had update-engine forget. That sends no signal,
	// so for a moment update-engine may still seem to have it staged.
	reset protocol.Version
}

type checkMemory struct {
	updater.Check
	running bool
	due     time.Time // zero before the first answer
}

// turnPhase is the turn and the phase in which logind was asked. Its answer is valid for no other.
type turnPhase struct {
	turn  protocol.TurnID
	phase protocol.Phase
}

type logindAnswer struct {
	asked AskLogind
	at    time.Time
	// If both are nil, logind would allow a reboot.
	fault     *protocol.Fault
	inhibitor *protocol.Inhibitor
}

// attempt is one try at rebooting: an accept that this process knows it wrote, and the call to
// logind that follows it.
type attempt struct {
	turn    protocol.TurnID
	accepts int  // Report.Accepts as written
	first   bool // no earlier accept, and so no earlier call to logind, can be outstanding

	result  RebootResult // empty until the call is made
	fault   *protocol.Fault
	retries int
	retryAt time.Time
}

// Done records the units' states.
func (e ReadUnits) Done(m Memory, states UnitStates, now time.Time) Memory {
	m.units.asked = e
	m.units.note(states, now)
	return m
}

// Done records the outcome, and the states of the units afterwards.
func (e Mask) Done(m Memory, fault *protocol.Fault, states UnitStates, now time.Time) Memory {
	if e.Again && fault == nil {
		m.units.remasks = max(m.units.remasks, m.report.Remasks) + 1
	}
	m.units.noteChange(fault, states, now)
	return m
}

// Done records the outcome, and the states of the units afterwards.
func (e Unmask) Done(m Memory, fault *protocol.Fault, states UnitStates, now time.Time) Memory {
	switch e.Unit {
	case protocol.UpdateEngine:
		m.units.engineWasMasked, m.units.engineStarted = false, now
	case protocol.Locksmithd:
		m.units.locksmithdWasMasked = false
	default:
	}
	m.units.noteChange(fault, states, now)
	return m
}

// Done records the outcome, and the states of the units afterwards.
func (ChangeBootc) Done(m Memory, fault *protocol.Fault, states UnitStates, now time.Time) Memory {
	m.units.noteChange(fault, states, now)
	m.units.retryAt, m.updaters.asked = now.Add(checkInterval), ReadUpdaters{}
	return m
}

// Done records the outcome and the states of the units afterwards, and has the next boot read again.
func (e ChangeNextBoot) Done(m Memory, fault *protocol.Fault, states UnitStates, now time.Time) Memory {
	if e.Kind == ResetEngine {
		m.nextBoot.reset = m.units.Unstaged.Version
	}
	m.nextBoot.fault, m.nextBoot.retryAt = fault, now.Add(checkInterval)
	m.partitions.asked, m.updaters.asked = ReadPartitions{}, ReadUpdaters{}
	m.units.note(states, now)
	return m
}

// Done records the answer, or the fault.
func (e ReadUpdaters) Done(m Memory, answer host.Updaters, fault *protocol.Fault, now time.Time) Memory {
	u := &m.updaters
	u.asked, u.at, u.fault = e, now, fault
	if fault != nil {
		u.failures++
		return m
	}
	u.Updaters, u.answered, u.failures = answer, true, 0
	if answer.Ostree != nil && answer.Ostree.Zincati != nil {
		u.zincati = u.zincati.Observe(*answer.Ostree.Zincati, m.units.at.Add(-m.units.Others[host.ZincatiService].ActiveFor), now)
	}
	return m
}

func (u *unitMemory) noteChange(fault *protocol.Fault, states UnitStates, now time.Time) {
	u.changeFault, u.retryAt = fault, now.Add(hostRetry)
	u.note(states, now)
}

func (u *unitMemory) note(states UnitStates, now time.Time) {
	u.UnitStates, u.at = states, now
	u.locksmithdWasMasked = u.locksmithdWasMasked || states.Locksmithd.State == protocol.UnitMasked
	u.engineWasMasked = u.engineWasMasked && states.Engine.State != protocol.UnitRunning || states.Engine.State == protocol.UnitMasked
}

// Done records the flags, or the fault. If cgpt has never succeeded the fault is dropped, because
// the host probably does not have cgpt.
func (e ReadPartitions) Done(m Memory, flags host.Partitions, fault *protocol.Fault, now time.Time) Memory {
	m.partitions.asked, m.partitions.at = e, now
	if fault == nil {
		m.partitions.flags = &flags
	}
	if m.partitions.flags != nil {
		m.partitions.fault, m.partitions.firstFault = fault, fault != nil && m.partitions.fault == nil
	}
	return m
}

// Done records that the command is running.
func (StartCheck) Done(m Memory) Memory {
	m.check.running = true
	return m
}

// Checked records the answer of the check command.
func (m Memory) Checked(answer updater.Check) Memory {
	m.check = checkMemory{Check: answer, due: answer.At.Add(checkInterval)}
	if answer.Fault != nil {
		m.check.due = answer.At.Add(checkRetry)
	}
	return m
}

// Done schedules the next call, whether or not this one succeeded.
func (AttemptUpdate) Done(m Memory, now time.Time) Memory {
	m.nextUpdate = now.Add(updateInterval)
	return m
}

// Done records logind's answer. With no inhibitor and no fault, logind would allow a reboot.
func (e AskLogind) Done(m Memory, inhibitor *protocol.Inhibitor, fault *protocol.Fault, now time.Time) Memory {
	m.logind = logindAnswer{asked: e, at: now, fault: fault, inhibitor: inhibitor}
	return m
}

// Done records a write that is known to have succeeded. It must not be called after any other
// outcome, so that the agent never reboots on an accept that may not have been stored.
func (e WriteReport) Done(m Memory) Memory {
	m.report = e.Report
	if e.accept != nil {
		m.attempt = *e.accept
	}
	return m
}

// Done records the result of the call, and when to retry it. The fault is nil if logind took the
// reboot.
func (e Reboot) Done(m Memory, result RebootResult, fault *protocol.Fault, now time.Time) Memory {
	if e.Unlock.Deployment != "" {
		m.units.Unlocked, m.updaters.asked = e.Unlock, ReadUpdaters{}
	}
	m.attempt.result, m.attempt.fault = result, fault
	m.attempt.retryAt = now.Add(firstRebootRetry << min(m.attempt.retries, maxRebootRetryDoublings))
	return m
}
