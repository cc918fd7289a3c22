package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rota/rota/internal/protocol"
)

const (
	// Jitter adds up to as much again to each wait.
	firstAPIRetry = 200 * time.Millisecond
	maxAPIRetry   = 10 * time.Second
	// outageGap without a failure ends an outage. A success does not, since
	// reads can work while every write fails.
	outageGap   = time.Minute
	logInterval = 5 * time.Minute
)

// link keeps the agent's view of its Node, through one watch at a time. A new
// watch begins with the Node as it is, so starting one is also how to read again.
type nodeWatcher struct {
	client nodeClient
	node   Node
	// reachable is the only field that other goroutines may read.
	reachable atomic.Bool

	events    <-chan event
	stopWatch context.CancelFunc

	retry                time.Duration
	lastFailure, lastLog time.Time
	outageLogged         bool
	// logged are the kinds of failure seen in this outage: a 401 must not hide behind a timeout.
	loggedReasons []metav1.StatusReason
}

// event is a version of the Node, or the end of the watch.
type event struct {
	node Node
	end  error
}

// open waits for the API for as long as it takes, but not for the Node: a wrong
// name would otherwise look like a healthy agent.
func (w *nodeWatcher) open(ctx context.Context) error {
	for {
		node, err := w.client.get(ctx)
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("the cluster has no Node named %q: check --node-name against kubectl get nodes", w.client.name)
		}
		if err == nil {
			slog.Info("Found the Node", "node", w.client.name, "managed", node.Labels[protocol.KeyManaged])
			w.node = node
			w.reachable.Store(true)
			w.startWatch(ctx, 0)
			return nil
		}
		if ctx.Err() != nil || !sleep(ctx, w.backOff(err)) {
			return ctx.Err()
		}
	}
}

// reread replaces the watch after a delay.
func (w *nodeWatcher) reread(ctx context.Context, delay time.Duration) {
	w.stopWatch()
	w.node.Current = false
	w.startWatch(ctx, delay)
}

func (w *nodeWatcher) startWatch(ctx context.Context, delay time.Duration) {
	ctx, stop := context.WithCancel(ctx)
	events, getFirst := make(chan event), !w.node.Current
	w.events, w.stopWatch = events, stop
	go func() {
		if sleep(ctx, delay) {
			err := w.client.watch(ctx, getFirst, func(node Node) { deliver(ctx, events, event{node: node}) })
			deliver(ctx, events, event{end: err})
		}
	}()
}

func (w *nodeWatcher) observe(ctx context.Context, e event) {
	switch {
	case ctx.Err() != nil:
	case errors.Is(e.end, errWatchClosed): // the server ends each watch within the hour
		w.reread(ctx, wait.Jitter(firstAPIRetry, 1))
	case e.end != nil:
		w.reread(ctx, w.backOff(e.end))
	case !w.node.Current || !older(e.node, w.node): // the watch lags behind live reads and our writes
		w.node = e.node
		w.reachable.Store(true)
	}
}

func older(a, b Node) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order < 0
}

// write reports whether the write is known to have succeeded.
func (w *nodeWatcher) write(ctx context.Context, write WriteReport) bool {
	node, err := w.client.patch(ctx, write)
	switch {
	case err == nil:
		w.node = node
	case ctx.Err() != nil:
	case apierrors.IsConflict(err):
		w.reread(ctx, 0)
	default:
		w.reread(ctx, w.backOff(err))
	}
	return err == nil
}

// backOff notes a failure, and returns how long to wait.
func (w *nodeWatcher) backOff(err error) time.Duration {
	now := time.Now()
	if now.Sub(w.lastFailure) > outageGap {
		w.retry, w.loggedReasons = 0, nil
	}
	asked, _ := apierrors.SuggestsClientDelay(err) // Retry-After, from a server that sheds load
	w.retry, w.lastFailure = min(max(2*w.retry, firstAPIRetry, time.Duration(asked)*time.Second), maxAPIRetry), now
	w.reachable.Store(false)
	if reason := apierrors.ReasonForError(err); now.Sub(w.lastLog) > logInterval || !slices.Contains(w.loggedReasons, reason) {
		slog.Warn("A request to the API failed; retrying quietly", "reason", reason, "error", err)
		w.lastLog, w.outageLogged = now, true
		if !slices.Contains(w.loggedReasons, reason) {
			w.loggedReasons = append(w.loggedReasons, reason)
		}
	}
	return wait.Jitter(w.retry, 1)
}

// settle is for when the agent has nothing left to write.
func (w *nodeWatcher) logRecovery() {
	if w.outageLogged && w.node.Current {
		slog.Info("The API answers again")
		w.outageLogged = false
	}
}

func deliver[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
