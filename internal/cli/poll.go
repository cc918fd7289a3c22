package cli

import "time"

const (
	// fastPoll is the interval for polling something that takes seconds, such as a release.
	fastPoll = 250 * time.Millisecond
	// slowPoll is the interval for commands that may run for hours, such as wait.
	slowPoll = time.Second
)
