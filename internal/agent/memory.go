package agent

import (
	"time"

	"github.com/rota/rota/internal/protocol"
)

const (
	// recheckInterval is how long someone else's unmasking can go unnoticed.
	recheckInterval = time.Minute
	// hostRetry follows a failed check. Those cost the API nothing.
	hostRetry = 2 * time.Second
	// answerLife is how long logind's yes is good for an acknowledgement or an accept.
	answerLife = 10 * time.Second
	// Each new reboot call costs a write, so the wait between them doubles.
	firstRebootRetry = 5 * time.Second
	rebootDoublings  = 6
)

// Memory is what one process of the agent knows beyond the Node and the host.
// A process starts with the zero value.
type Memory struct {
	// report is the last one of this boot that was seen on the Node. It stands
	// in if someone removes the annotation.
	report     protocol.Report
	locksmithd unitCheck
	logind     logindAnswer
	attempt    attempt
}

type unitCheck struct {
	asked CheckLocksmithd
	state protocol.UnitState
	fault *protocol.Fault
	due   time.Time
}

// occasion is the point in a turn at which logind was asked.
type occasion struct {
	turn  protocol.TurnID
	phase protocol.Phase
}

type logindAnswer struct {
	occasion occasion
	fault    *protocol.Fault // nil is a yes
	expires  time.Time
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

// Done records the unit's state, after any masking.
func (e CheckLocksmithd) Done(m Memory, state protocol.UnitState, fault *protocol.Fault, now time.Time) Memory {
	m.locksmithd = unitCheck{asked: e, state: state, fault: fault, due: now.Add(recheckInterval)}
	if fault != nil {
		m.locksmithd.due = now.Add(hostRetry)
	}
	return m
}

// Done records logind's answer: a nil fault is a yes.
func (e AskLogind) Done(m Memory, fault *protocol.Fault, now time.Time) Memory {
	m.logind = logindAnswer{occasion: e.occasion, fault: fault, expires: now.Add(answerLife)}
	if fault != nil {
		m.logind.expires = now.Add(hostRetry)
	}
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
	m.attempt.retryAt = now.Add(firstRebootRetry << min(m.attempt.retries, rebootDoublings))
	return m
}
