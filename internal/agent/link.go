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
	lastAPIRetry  = 10 * time.Second
	// outageGap without a failure ends an outage. A success does not, since
	// reads can work while every write fails.
	outageGap = time.Minute
	logEvery  = 5 * time.Minute
)

// link keeps the agent's view of its Node, through one watch at a time. A new
// watch begins with the Node as it is, so starting one is also how to read again.
type link struct {
	client nodeClient
	node   Node
	// reachable is the only field that other goroutines may read.
	reachable atomic.Bool

	events    <-chan event
	stopWatch context.CancelFunc

	retry                time.Duration
	lastFailure, lastLog time.Time
	complained           bool
	// logged are the kinds of failure seen in this outage: a 401 must not hide behind a timeout.
	logged []metav1.StatusReason
}

// event is a version of the Node, or the end of the watch.
type event struct {
	node Node
	end  error
}

// open waits for the API for as long as it takes, but not for the Node: a wrong
// name would otherwise look like a healthy agent.
func (l *link) open(ctx context.Context) error {
	for {
		node, err := l.client.get(ctx)
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("the cluster has no Node named %q: check --node-name against kubectl get nodes", l.client.name)
		}
		if err == nil {
			slog.Info("Found the Node", "node", l.client.name, "managed", node.Labels[protocol.KeyManaged])
			l.node = node
			l.reachable.Store(true)
			l.startWatch(ctx, 0)
			return nil
		}
		if ctx.Err() != nil || !sleep(ctx, l.backOff(err)) {
			return ctx.Err()
		}
	}
}

// reread replaces the watch after a delay.
func (l *link) reread(ctx context.Context, delay time.Duration) {
	l.stopWatch()
	l.node.Current = false
	l.startWatch(ctx, delay)
}

func (l *link) startWatch(ctx context.Context, delay time.Duration) {
	ctx, stop := context.WithCancel(ctx)
	events, read := make(chan event), !l.node.Current
	l.events, l.stopWatch = events, stop
	go func() {
		if sleep(ctx, delay) {
			err := l.client.watch(ctx, read, func(node Node) { deliver(ctx, events, event{node: node}) })
			deliver(ctx, events, event{end: err})
		}
	}()
}

func (l *link) observe(ctx context.Context, e event) {
	switch {
	case ctx.Err() != nil:
	case errors.Is(e.end, errWatchClosed): // the server ends each watch within the hour
		l.reread(ctx, wait.Jitter(firstAPIRetry, 1))
	case e.end != nil:
		l.reread(ctx, l.backOff(e.end))
	case !l.node.Current || !older(e.node, l.node): // the watch lags behind live reads and our writes
		l.node = e.node
		l.reachable.Store(true)
	}
}

func older(a, b Node) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order < 0
}

// write reports whether the write is known to have succeeded.
func (l *link) write(ctx context.Context, write WriteReport) bool {
	node, err := l.client.patch(ctx, write)
	switch {
	case err == nil:
		l.node = node
	case ctx.Err() != nil:
	case apierrors.IsConflict(err):
		l.reread(ctx, 0)
	default:
		l.reread(ctx, l.backOff(err))
	}
	return err == nil
}

// backOff notes a failure, and returns how long to wait.
func (l *link) backOff(err error) time.Duration {
	now := time.Now()
	if now.Sub(l.lastFailure) > outageGap {
		l.retry, l.logged = 0, nil
	}
	asked, _ := apierrors.SuggestsClientDelay(err) // Retry-After, from a server that sheds load
	l.retry, l.lastFailure = min(max(2*l.retry, firstAPIRetry, time.Duration(asked)*time.Second), lastAPIRetry), now
	l.reachable.Store(false)
	if reason := apierrors.ReasonForError(err); now.Sub(l.lastLog) > logEvery || !slices.Contains(l.logged, reason) {
		slog.Warn("A request to the API failed; retrying quietly", "reason", reason, "error", err)
		l.lastLog, l.complained = now, true
		if !slices.Contains(l.logged, reason) {
			l.logged = append(l.logged, reason)
		}
	}
	return wait.Jitter(l.retry, 1)
}

// settle is for when the agent has nothing left to write.
func (l *link) settle() {
	if l.complained && l.node.Current {
		slog.Info("The API answers again")
		l.complained = false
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
