package cli

import (
	"context"
	"time"
)

const (
	// fastPoll is the interval for polling something that takes seconds, such as a release.
	fastPoll = 250 * time.Millisecond
	// slowPoll is the interval for commands that may run for hours, such as wait.
	slowPoll = time.Second
)

// sleep reports false if the context ended before the time was up.
func sleep(ctx context.Context, interval time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(interval):
		return true
	}
}
