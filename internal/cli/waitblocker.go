package cli

import (
	"time"
)

// A blocker is something that only a person can clear. If it lasts, wait exits with exitNeedsPerson.
type blocker struct {
	id  blockerID
	why string
}

// A blockerID identifies a blocker from one poll to the next, even if its message changes.
type blockerID struct {
	kind blockerKind
	node string
}

type blockerKind int

const (
	nodeNeedsPerson blockerKind = iota
	rollHalted
	noCoordinator
)

const (
	// statusGrace is longer than the status lags behind a change, such as a resume or an opt-in.
	statusGrace = 10 * time.Second
	// coordinatorGrace is longer than a change of leader takes. A drain can cause one.
	coordinatorGrace = 30 * time.Second
)

// grace is how long a blocker of this kind must last before it ends a wait.
func (k blockerKind) grace() time.Duration {
	if k == noCoordinator {
		return coordinatorGrace
	}
	return statusGrace
}

// A blockerTimer remembers since when each blocker has been present without a break.
type blockerTimer map[blockerID]time.Time

// expired takes the blockers of one poll, and returns the messages of those whose grace is over.
func (t *blockerTimer) expired(blockers []blocker, now time.Time) (expired []string) {
	since := blockerTimer{}
	for _, blocker := range blockers {
		first, seen := (*t)[blocker.id]
		if !seen {
			first = now
		}
		if since[blocker.id] = first; now.Sub(first) >= blocker.id.kind.grace() {
			expired = append(expired, blocker.why)
		}
	}
	*t = since
	return expired
}
