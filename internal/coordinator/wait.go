package coordinator

import (
	"context"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// signal wakes one goroutine. Many raises before it looks count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// await returns on a raise, or at a time unless that is zero. It reports
// whether ctx is still alive.
func (s signal) await(ctx context.Context, until time.Time) bool {
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	select {
	case <-s:
	case <-due:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// retrier spaces out the tries of something that keeps failing, and logs an
// error only when it is a new one.
type retrier struct {
	delay time.Duration
	last  string
}

func (r *retrier) after(ctx context.Context, what string, err error) time.Duration {
	if err.Error() != r.last && ctx.Err() == nil {
		slog.Warn(what, "error", err)
	}
	r.last, r.delay = err.Error(), min(max(2*r.delay, 100*time.Millisecond), 4*time.Second)
	return wait.Jitter(r.delay, 1)
}
