package notify

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rota/rota/internal/protocol"
)

const queueLength = 64

// retries are the waits between the tries of one notice to one target.
var retries = []time.Duration{time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute}

// Dispatcher delivers notices in the background, in order, with a queue for each
// target so that a dead one delays no other. Its methods are for one goroutine.
type Dispatcher struct {
	// Changed is called, from any goroutine, when Status would differ.
	Changed func()
	routes  []*route
}

type route struct {
	address string
	send    sender // nil if the target cannot be used
	queue   chan Notification
	stop    context.CancelFunc

	mu     sync.Mutex
	status protocol.TargetStatus
}

// Configure sets the targets, whose URLs are in secret by name. They last until ctx ends.
func (c *Dispatcher) Configure(ctx context.Context, names []string, secret map[string][]byte) {
	old := c.routes
	c.routes = nil
	for _, name := range names {
		address := addressOf(secret[name])
		if at := slices.IndexFunc(old, func(r *route) bool { return r.snapshot().Name == name && r.address == address }); at >= 0 {
			c.routes, old = append(c.routes, old[at]), slices.Delete(old, at, at+1)
			continue
		}
		r := &route{address: address, queue: make(chan Notification, queueLength), status: protocol.TargetStatus{Name: name}}
		var err error
		if r.send, err = newSender(address); address == "" {
			r.status.Problem = fmt.Sprintf("Secret %s has no key of that name", protocol.NotifySecret)
		} else if err != nil {
			r.status.Problem = err.Error()
		}
		routeCtx, stop := context.WithCancel(ctx)
		r.stop, c.routes = stop, append(c.routes, r)
		go r.run(routeCtx, c.Changed)
	}
	for _, r := range old {
		r.stop()
	}
}

// Send never blocks. A target that is that far behind loses the notice.
func (c *Dispatcher) Send(notice Notification) {
	for _, r := range c.routes {
		select {
		case r.queue <- notice:
		default:
			slog.Warn("Dropped a notification, as its target is far behind", "target", r.snapshot().Name, "kind", notice.Kind)
		}
	}
}

// Status says how each target fares.
func (c *Dispatcher) Status() (targets []protocol.TargetStatus) {
	for _, r := range c.routes {
		targets = append(targets, r.snapshot())
	}
	return targets
}

func (r *route) snapshot() protocol.TargetStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

func (r *route) run(ctx context.Context, changed func()) {
	// A bad URL must show now, and not by losing the first notice that matters.
	if r.send != nil {
		if err := vet(r.address); err != nil {
			r.mu.Lock()
			r.status.Problem = err.Error()
			r.mu.Unlock()
			changed()
		}
	}
	for {
		select {
		case notice := <-r.queue:
			r.deliver(ctx, notice, changed)
		case <-ctx.Done():
			return
		}
	}
}

// deliver tries a test only once, since a person is waiting for the answer.
func (r *route) deliver(ctx context.Context, notice Notification, changed func()) {
	for try := 0; ; try++ {
		status := r.snapshot()
		if r.send != nil {
			status.Problem = ""
			if err := r.send(ctx, notice); err != nil {
				status.Problem = err.Error()
			}
		}
		if notice.Kind == Test {
			status.Tested = notice.test
		}
		r.mu.Lock()
		r.status = status
		r.mu.Unlock()
		changed()

		if status.Problem == "" {
			return
		}
		if r.send == nil || notice.Kind == Test || try == len(retries) {
			slog.Warn("Gave up on a notification", "target", status.Name, "kind", notice.Kind, "problem", status.Problem)
			return
		}
		select {
		case <-time.After(retries[try]):
		case <-ctx.Done():
			return
		}
	}
}
