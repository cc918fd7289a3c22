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
	lastRetry  = 10 * time.Second
)

// Watch yields the current status and then each change, until ctx ends or the
// caller leaves the loop. An error does not end it: it is yielded once, and
// Watch keeps trying through restarts of the daemon and of the bus.
//
// Signals only prompt a new reading; their content is ignored, as any process
// on the bus can send one. A state that passes quickly may therefore be missed.
func (c Client) Watch(ctx context.Context) iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		w := watcher{client: c, yield: yield, stop: stop}
		for ctx.Err() == nil {
			w.report(ctx, Status{}, w.follow(ctx))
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

// follow reports over one connection, and returns why that ended.
func (w *watcher) follow(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	conn, err := w.client.connect(ctx,
		[]dbus.MatchOption{dbus.WithMatchSender(busName), dbus.WithMatchInterface(interfaceName), dbus.WithMatchMember("StatusUpdate")},
		[]dbus.MatchOption{dbus.WithMatchSender("org.freedesktop.DBus"), dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, busName)},
	)
	if err != nil {
		return err
	}
	wake := wakeUps(conn)
	for conn.Connected() {
		status, err := w.client.getStatus(ctx, conn)
		w.report(ctx, status, err)
		next := cmp.Or(w.client.PollInterval, time.Minute)
		// A daemon that is not running needs no retry: the bus announces its return.
		if err != nil && !errors.Is(err, ErrNotRunning) {
			next = min(next, w.retry)
		}
		select {
		case <-conn.Context().Done():
		case <-wake:
		case <-time.After(next):
		}
	}
	return errors.New("lost the connection to D-Bus")
}

// wakeUps folds a connection's signals into one pending wake-up. Left in
// godbus's channel, each would hold a goroutine while the caller is busy.
func wakeUps(conn *dbus.Conn) <-chan struct{} {
	signals, wake := make(chan *dbus.Signal, 1), make(chan struct{}, 1)
	conn.Signal(signals)
	go func() {
		for conn.Connected() {
			select {
			case <-conn.Context().Done():
			case <-signals:
			}
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}()
	return wake
}

// report yields a reading unless it repeats the last one.
func (w *watcher) report(ctx context.Context, status Status, err error) {
	var text string
	if err == nil {
		w.retry = 0
	} else {
		text = err.Error()
		w.retry = min(max(2*w.retry, firstRetry), lastRetry)
	}
	if ctx.Err() != nil || w.reported && status == w.lastStatus && text == w.lastError {
		return
	}
	w.reported, w.lastStatus, w.lastError = true, status, text
	if !w.yield(status, err) {
		w.stop()
	}
}
