package action

import "time"

// Clock is the time of one decision. It also collects the earliest time that the
// decision has waited for, so that the coordinator knows when to decide again.
type Clock struct {
	now, wake time.Time
}

// NewClock returns a clock that stands still at now.
func NewClock(now time.Time) *Clock { return &Clock{now: now} }

// Now is the time of the decision.
func (c *Clock) Now() time.Time { return c.now }

// Stamp is the time as stored records hold it.
func (c *Clock) Stamp() time.Time { return c.now.UTC().Truncate(time.Millisecond) }

// Reached reports whether a time has come. If it has not, Wake will be no later than that time.
func (c *Clock) Reached(t time.Time) bool {
	c.WakeAt(t)
	return !c.now.Before(t)
}

// WakeAt asks for another decision at a time, unless that time has come.
func (c *Clock) WakeAt(t time.Time) {
	if c.now.Before(t) && (c.wake.IsZero() || t.Before(c.wake)) {
		c.wake = t
	}
}

// Wake is when time alone may change the decision. Zero means never.
func (c *Clock) Wake() time.Time { return c.wake }
