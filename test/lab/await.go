package lab

import (
	"context"
	"fmt"
	"time"
)

const pollInterval = 50 * time.Millisecond

// Await calls check until it returns nil. If ctx ends first, the error carries
// check's last complaint.
func Await(ctx context.Context, check func() error) error {
	complaint := check()
	for complaint != nil {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), complaint)
		case <-time.After(pollInterval):
		}
		// A check cut short by ctx says less than the one before it.
		if err := check(); err == nil || ctx.Err() == nil {
			complaint = err
		}
	}
	return nil
}
