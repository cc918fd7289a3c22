package action

import (
	"time"

	"github.com/rota/rota/internal/cluster"
)

const (
	// An action that fails again waits for as long as it has been failing, between these bounds.
	minRetryDelay, maxRetryDelay = 200 * time.Millisecond, 5 * time.Second
	// lastingFailure is how long an action must go on failing before status reports it.
	lastingFailure = 5 * time.Second
	// failureTTL is how long a failure stands if its action is not tried again. It outlasts
	// what may come between two tries, such as a probe, so that status does not flap.
	failureTTL = 30 * time.Second
)

// Failure is an action that the API server has refused, or has not answered.
type Failure struct {
	// Subject is the action's. Step is empty if the action was a live read.
	Subject string
	Step    Step
	// OfLease means that the action was a write to the Lease.
	OfLease bool
	// Pod is set if the action was a write to a pod. Such a failure holds back nothing but that write.
	Pod cluster.Key
	// Err is the last error, and Count is how many there have been from First to Last.
	Err         error
	Count       int
	First, Last time.Time
}

// StepOf names a write. It is empty for any other action.
func StepOf(a Action) Step {
	switch a := a.(type) {
	case WriteNode:
		return a.Step
	case WriteLease:
		return a.Step
	case WritePod:
		return a.Step
	}
	return ""
}

// PodOf names the pod that an action writes to. It is zero for any other action.
func PodOf(a Action) cluster.Key {
	if write, ok := a.(WritePod); ok {
		return write.Pod.Key()
	}
	return cluster.Key{}
}

// IsRead reports whether what failed was a live read, and not a write.
func (f Failure) IsRead() bool { return f.Step == "" }

// Covers reports whether an action is the one that failed, or a live read that may lead
// up to it. Another write to the same node is not covered, so a refused step never delays a back-out.
func (f Failure) Covers(a Action) bool {
	if f.Pod != PodOf(a) {
		return false
	}
	switch a.(type) {
	case Probe:
		return false
	case ListPods: // any node's list may lead up to a commit, which would wait behind the failed write to the Lease
		return f.OfLease || a.Subject() == f.Subject
	}
	step := StepOf(a)
	return a.Subject() == f.Subject && (step == f.Step || step == "")
}

// RetryAt is when the action may be tried again. The first retry is at once, since most failures do not repeat.
func (f Failure) RetryAt() time.Time {
	if f.Count == 1 {
		return f.Last
	}
	return f.Last.Add(min(max(f.Last.Sub(f.First), minRetryDelay), maxRetryDelay))
}

// Lasting reports whether the action has been failing for long enough to tell people.
func (f Failure) Lasting() bool { return f.Last.Sub(f.First) >= lastingFailure }

// Expiry is when the failure is forgotten, unless the action fails again.
func (f Failure) Expiry() time.Time { return f.Last.Add(failureTTL) }
