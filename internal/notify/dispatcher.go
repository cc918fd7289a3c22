package notify

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

const queueLength = 64

// retryDelays are the waits between attempts to send one notification to one target.
var retryDelays = []time.Duration{time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute}

// Dispatcher delivers notifications in the background, in order. Each target has its own queue, so
// that one that is down does not delay the others. Its methods must all be called from one
// goroutine.
type Dispatcher struct {
	// Changed is called, from any goroutine, when the result of Status may have changed.
	Changed func()
	targets []*target
}

// target is one destination, with its queue and the result of its last delivery.
type target struct {
	address string
	kinds   []protocol.NotificationKind
	send    sender // nil if the target cannot be used
	queue   chan Notification
	stop    context.CancelFunc

	mu     sync.Mutex
	status protocol.TargetStatus
}

// Configure sets the targets. Each one's name is a key of secret, whose value is the target's URL. A
// target that has not changed keeps its queue. Delivery stops when ctx ends.
func (d *Dispatcher) Configure(ctx context.Context, targets []policy.Target, secret map[string][]byte) {
	old := d.targets
	d.targets = nil
	for _, wanted := range targets {
		name := wanted.Name
		address := protocol.SecretText(secret[name])
		if at := slices.IndexFunc(old, func(t *target) bool { return t.snapshot().Name == name && t.address == address }); at >= 0 {
			old[at].kinds = wanted.Kinds
			d.targets, old = append(d.targets, old[at]), slices.Delete(old, at, at+1)
			continue
		}
		t := &target{address: address, kinds: wanted.Kinds, queue: make(chan Notification, queueLength), status: protocol.TargetStatus{Name: name}}
		var err error
		if t.send, err = newSender(address); address == "" {
			t.status.Problem = fmt.Sprintf("Secret %s has no key of that name", protocol.NotifySecret)
		} else if err != nil {
			t.status.Problem = err.Error()
		}
		targetCtx, stop := context.WithCancel(ctx)
		t.stop, d.targets = stop, append(d.targets, t)
		go t.run(targetCtx, d.Changed)
	}
	for _, t := range old {
		t.stop()
	}
}

// Send queues a notification for every target that wants it, and never blocks. A target whose queue
// is full does not get it.
func (d *Dispatcher) Send(notification Notification) {
	for _, t := range d.targets {
		if !t.wants(notification.Kind) {
			continue
		}
		select {
		case t.queue <- notification:
		default:
			slog.Warn("Dropped a notification, because the queue for its target is full", "target", t.snapshot().Name, "kind", notification.Kind)
		}
	}
}

// Status returns the state of each target.
func (d *Dispatcher) Status() (targets []protocol.TargetStatus) {
	for _, t := range d.targets {
		targets = append(targets, t.snapshot())
	}
	return targets
}

func (t *target) snapshot() protocol.TargetStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.status
}

func (t *target) run(ctx context.Context, changed func()) {
	// Validate the URL at once, so that a mistake shows in status before a real notification is
	// lost to it.
	if t.send != nil {
		if err := validateAddress(t.address); err != nil {
			t.mu.Lock()
			t.status.Problem = err.Error()
			t.mu.Unlock()
			changed()
		}
	}
	for {
		select {
		case notification := <-t.queue:
			t.deliver(ctx, notification, changed)
		case <-ctx.Done():
			return
		}
	}
}

// deliver sends one notification, with retries. A test message is tried only once, because a person
// is waiting for the result.
func (t *target) deliver(ctx context.Context, notification Notification, changed func()) {
	for try := 0; ; try++ {
		status := t.snapshot()
		if t.send != nil {
			status.Problem = ""
			if err := t.send(ctx, notification); err != nil {
				status.Problem = err.Error()
			}
		}
		if notification.Kind == protocol.NotifyTest {
			status.Tested = notification.test
		}
		t.mu.Lock()
		t.status = status
		t.mu.Unlock()
		changed()

		if status.Problem == "" {
			return
		}
		if t.send == nil || notification.Kind == protocol.NotifyTest || try == len(retryDelays) {
			slog.Warn("Gave up on a notification", "target", status.Name, "kind", notification.Kind, "problem", status.Problem)
			return
		}
		select {
		case <-time.After(retryDelays[try]):
		case <-ctx.Done():
			return
		}
	}
}
