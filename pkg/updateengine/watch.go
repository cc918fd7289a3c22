package updateengine

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 10 * time.Second
)

// Watch yields the current status and then each change, until ctx ends or the
// caller leaves the loop. An error does not end it: it is yielded once, and
// Watch keeps trying through restarts of the daemon and of the bus.
//
// It yields the states that the daemon announces, in order, even one that passes
// as quickly as ReportingError. A signal from any other process is not believed.
func (c Client) Watch(ctx context.Context) iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		w := watcher{client: c, yield: yield, stop: stop}
		for ctx.Err() == nil {
			w.report(ctx, Status{}, w.watchConnection(ctx))
			select {
			case <-ctx.Done():
			case <-time.After(w.retry):
			}
		}
	}
}

type watcher struct {
	client Client
	yield  func(Status, error) bool
	stop   context.CancelFunc

	reported   bool
	lastStatus Status
	lastError  string
	retry      time.Duration // zero while readings succeed
}

// watchConnection yields statuses from one connection to the bus, and returns why the connection
// ended.
func (w *watcher) watchConnection(ctx context.Context) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	conn, err := w.client.connect(ctx,
		[]dbus.MatchOption{dbus.WithMatchSender(busName), dbus.WithMatchInterface(interfaceName), dbus.WithMatchMember("StatusUpdate")},
		[]dbus.MatchOption{dbus.WithMatchSender("org.freedesktop.DBus"), dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, busName)},
	)
	if err != nil {
		return err
	}
	signals, missed := queueSignals(conn)
	for conn.Connected() {
		daemon, _ := w.client.owner(ctx, conn) // without one, the reading fails too
		status, readAt, err := w.client.getStatus(ctx, conn)
		w.report(ctx, status, err)
		next := cmp.Or(w.client.PollInterval, time.Minute)
		// A daemon that is not running needs no retry: the bus announces its return.
		if err != nil && !errors.Is(err, ErrNotRunning) {
			next = min(next, w.retry)
		}
		for poll, following := time.After(next), true; following; {
			following = false
			select {
			case <-conn.Context().Done():
			case <-missed:
			case <-poll:
			case signal := <-signals:
				// Skip a signal that is older than the last GetStatus. If a signal is not from the
				// daemon, or cannot be decoded, call GetStatus again instead.
				if following = signal.Sequence < readAt; !following && err == nil && signal.Sender == daemon {
					status, decodeErr := decodeStatus(signal.Body)
					if following = decodeErr == nil; following {
						w.report(ctx, status, nil)
					}
				}
			}
		}
	}
	return errors.New("lost the connection to D-Bus")
}

// queueSignals queues a connection's signals in order, up to a limit, and signals missed when it
// drops one. If they were left in godbus's channel, each signal over the limit would hold a
// goroutine while the caller is busy.
func queueSignals(conn *dbus.Conn) (signals <-chan *dbus.Signal, missed <-chan struct{}) {
	const limit = 256
	arriving, queue, dropped := make(chan *dbus.Signal, limit), make(chan *dbus.Signal, limit), make(chan struct{}, 1)
	conn.Signal(arriving)
	go func() {
		for signal := range arriving { // godbus closes it with the connection
			select {
			case queue <- signal:
				continue
			default:
			}
			select {
			case dropped <- struct{}{}:
			default:
			}
		}
	}()
	return queue, dropped
}

// report yields a reading unless it repeats the last one.
func (w *watcher) report(ctx context.Context, status Status, err error) {
	var text string
	if err == nil {
		w.retry = 0
	} else {
		text = err.Error()
		w.retry = min(max(2*w.retry, firstRetry), maxRetry)
	}
	if ctx.Err() != nil || w.reported && status == w.lastStatus && text == w.lastError {
		return
	}
	w.reported, w.lastStatus, w.lastError = true, status, text
	if !w.yield(status, err) {
		w.stop()
	}
}
