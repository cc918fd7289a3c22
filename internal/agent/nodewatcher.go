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
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

const (
	// The wait after a failed request doubles from firstAPIRetry to maxAPIRetry. Jitter then adds
	// up to 100%.
	firstAPIRetry = 200 * time.Millisecond
	maxAPIRetry   = 10 * time.Second
	// outageGap is how long no request must fail for an outage to count as over. One success does
	// not end it, because reads can work while every write fails.
	outageGap   = time.Minute
	logInterval = 5 * time.Minute
)

// nodeWatcher keeps the agent's copy of its Node up to date, with one watch at a time. A watch that
// replaces another begins with a live read, so restarting the watch is also how the Node is read
// again.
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
	// loggedReasons are the kinds of failure already logged in this outage. Each new kind is logged
	// at once, so that an earlier timeout does not hide a 401.
	loggedReasons []metav1.StatusReason
}

// event is a version of the Node, or the end of the watch.
type event struct {
	node Node
	end  error
}

// open reads the Node and starts the watch. It retries for as long as the API server is
// unreachable. A missing Node is an error, because an agent with a wrong --node-name would
// otherwise look healthy.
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
		if ctx.Err() != nil || !program.Sleep(ctx, w.backOff(err)) {
			return ctx.Err()
		}
	}
}

// reread marks the Node as out of date, and starts a new watch after a delay.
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
		if program.Sleep(ctx, delay) {
			err := w.client.watch(ctx, getFirst, func(node Node) { deliver(ctx, events, event{node: node}) })
			deliver(ctx, events, event{end: err})
		}
	}()
}

// observe handles one event: it stores a new version of the Node, or restarts a watch that has
// ended.
func (w *nodeWatcher) observe(ctx context.Context, e event) {
	switch {
	case ctx.Err() != nil:
	case errors.Is(e.end, errWatchClosed): // the server ends each watch within the hour
		w.reread(ctx, wait.Jitter(firstAPIRetry, 1))
	case e.end != nil:
		w.reread(ctx, w.backOff(e.end))
	case !w.node.Current || !protocol.OlderResourceVersion(e.node.ResourceVersion, w.node.ResourceVersion):
		// The watch can lag behind live reads and the agent's own writes, so older versions are
		// skipped.
		w.node = e.node
		w.reachable.Store(true)
	}
}

// write patches the report onto the Node, and reports whether that is known to have succeeded.
// After a failure it reads the Node again.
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

// backOff records and logs a failed request, and returns how long to wait before the next.
func (w *nodeWatcher) backOff(err error) time.Duration {
	now := time.Now()
	if now.Sub(w.lastFailure) > outageGap {
		w.retry, w.loggedReasons = 0, nil
	}
	asked, _ := apierrors.SuggestsClientDelay(err) // Retry-After, from a server that sheds load
	w.retry, w.lastFailure = min(max(2*w.retry, firstAPIRetry, time.Duration(asked)*time.Second), maxAPIRetry), now
	w.reachable.Store(false)
	if reason := apierrors.ReasonForError(err); now.Sub(w.lastLog) > logInterval || !slices.Contains(w.loggedReasons, reason) {
		slog.Warn("A request to the API server failed; retrying, without logging each attempt", "reason", reason, "error", err)
		w.lastLog, w.outageLogged = now, true
		if !slices.Contains(w.loggedReasons, reason) {
			w.loggedReasons = append(w.loggedReasons, reason)
		}
	}
	return wait.Jitter(w.retry, 1)
}

// logRecovery logs the end of an outage. Call it only when the agent has nothing left to write,
// because a successful read does not show that writes work.
func (w *nodeWatcher) logRecovery() {
	if w.outageLogged && w.node.Current {
		slog.Info("Requests to the API server succeed again")
		w.outageLogged = false
	}
}

func deliver[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
