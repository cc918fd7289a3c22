package agent

import (
	"testing"
	"time"
)

// ShortenHostTimeout is for a test that has yet to start its agent.
func ShortenHostTimeout(t *testing.T, timeout time.Duration) {
	shipped := hostTimeout
	hostTimeout = timeout
	t.Cleanup(func() { hostTimeout = shipped })
}
