package agent

import (
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

const (
	// recheckInterval is how long a change that came with no signal can go unnoticed.
	recheckInterval = time.Minute
	// hostRetry follows a failed check. Those cost the API nothing.
	hostRetry = 2 * time.Second
	// logindAnswerTTL is how long logind's yes is good for an acknowledgement or an accept.
	logindAnswerTTL = 10 * time.Second
	// Each new reboot call costs a write, so the wait between them doubles.
	firstRebootRetry        = 5 * time.Second
	maxRebootRetryDoublings = 6
	// checkInterval is between runs of the check command, and checkRetry follows a failed one.
	checkInterval = 5 * time.Minute
	checkRetry    = 30 * time.Second
	// updateInterval is between calls of AttemptUpdate.
	updateInterval = 3 * time.Minute
	// markRetry is between readings of the partitions while the mark is soon to come.
	markRetry = 5 * time.Second
	// engineStartTimeout is how long an update-engine that Rota started has to answer.
	engineStartTimeout = 5 * time.Second
)

// Memory is what one process of the agent knows beyond the Node and the host.
// A process starts with the zero value.
type Memory struct {
	// report is the last one of this boot that was seen on the Node. It stands
	// in if someone removes the annotation.
	report     protocol.Report
	units      unitMemory
	partitions partitionMemory
	// failedDownloads is the count in the first report that this process read. It is nil before that.
	failedDownloads *int
	// aptLockedSince is zero unless dpkg's lock is held.
	aptLockedSince time.Time
	check          checkMemory
	nextUpdate     time.Time
	logind         logindAnswer
	attempt        attempt
}

type unitMemory struct {
	UnitStates
	asked ReadUnits
	at    time.Time // zero before the first survey

	// changeFault is why the last Mask or Unmask failed. No other is tried before retryAt.
	changeFault *protocol.Fault
	retryAt     time.Time

	locksmithdWasMasked bool      // seen masked, and not handed back since
	engineWasMasked     bool      // the same, and not seen running since
	engineStarted       time.Time // by Rota
	remasks             int
}

type partitionMemory struct {
	// flags is nil as long as cgpt has never run. fault is why it has failed since.
	flags *host.Partitions
	fault *protocol.Fault
	asked ReadPartitions
	at    time.Time // zero before the first try
}

type checkMemory struct {
	updater.Check
	running bool
	due     time.Time // zero before the first answer
}

// occasion is the point in a turn at which logind was asked.
type turnPhase struct {
	turn  protocol.TurnID
	phase protocol.Phase
}

type logindAnswer struct {
	asked AskLogind
	at    time.Time
	// With neither of these, it is a yes.
	fault     *protocol.Fault
	inhibitor *protocol.Inhibitor
}

// attempt is an accept that this process is sure it wrote, and the call after it.
type attempt struct {
	turn    protocol.TurnID
	accepts int  // Report.Accepts as written
	first   bool // no accept, and so no call, can have come before

	result  RebootResult // empty until the call is made
	fault   *protocol.Fault
	retries int
	retryAt time.Time
}

// Done records the survey.
func (e ReadUnits) Done(m Memory, states UnitStates, now time.Time) Memory {
	m.units.asked = e
	m.units.note(states, now)
	return m
}

// Done records the outcome, and the survey that followed.
func (e Mask) Done(m Memory, fault *protocol.Fault, states UnitStates, now time.Time) Memory {
	if e.Again && fault == nil {
		m.units.remasks = max(m.units.remasks, m.report.Remasks) + 1
	}
	m.units.noteChange(fault, states, now)
	return m
}

// Done records the outcome, and the survey that followed.
func (e Unmask) Done(m Memory, fault *protocol.Fault, states UnitStates, now time.Time) Memory {
	if e.Unit == protocol.UpdateEngine {
		m.units.engineWasMasked, m.units.engineStarted = false, now
	} else {
		m.units.locksmithdWasMasked = false
	}
	m.units.noteChange(fault, states, now)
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

// Done records the flags, or the fault. A host on which cgpt has never run may
// well lack it, so there the fault is dropped.
func (e ReadPartitions) Done(m Memory, flags host.Partitions, fault *protocol.Fault, now time.Time) Memory {
	m.partitions.asked, m.partitions.at = e, now
	if fault == nil {
		m.partitions.flags = &flags
	}
	if m.partitions.flags != nil {
		m.partitions.fault = fault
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

// Done records the call, whatever came of it.
func (AttemptUpdate) Done(m Memory, now time.Time) Memory {
	m.nextUpdate = now.Add(updateInterval)
	return m
}

// Done records logind's answer: no inhibitor and no fault is a yes.
func (e AskLogind) Done(m Memory, inhibitor *protocol.Inhibitor, fault *protocol.Fault, now time.Time) Memory {
	m.logind = logindAnswer{asked: e, at: now, fault: fault, inhibitor: inhibitor}
	return m
}

// Done records a write that is known to have succeeded. Any other outcome
// leaves the memory as it is, so no call follows an accept that is in doubt.
func (e WriteReport) Done(m Memory) Memory {
	m.report = e.Report
	if e.accept != nil {
		m.attempt = *e.accept
	}
	return m
}

// Done records the result of the call, with a fault unless it was taken.
func (Reboot) Done(m Memory, result RebootResult, fault *protocol.Fault, now time.Time) Memory {
	m.attempt.result, m.attempt.fault = result, fault
	m.attempt.retryAt = now.Add(firstRebootRetry << min(m.attempt.retries, maxRebootRetryDoublings))
	return m
}
