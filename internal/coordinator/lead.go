package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

// heartbeat makes an idle leader pass anyway, which costs no request, so that
// the time of its last pass shows whether it is stuck.
const heartbeat = 30 * time.Second

// restPerNode spaces out the passes that no turn waits for. Each looks at every
// node, and a large cluster changes a hundred times a second.
var restPerNode = map[rollout.Concern]time.Duration{rollout.Routine: 200 * time.Microsecond, rollout.Notable: 50 * time.Microsecond}

// leader is one term of leadership. It starts from nothing: all state is in the API.
type leader struct {
	engine    Engine
	access    *access
	feeds     []follower
	status    *publisher
	announcer *announcer
	wake      signal
	metrics   *metrics
	record    func(rollout.Event)
	retry     retrier

	// concern is the highest of all that has changed since the last pass.
	concern rollout.Concern
	// silentAgents is how many nodes had no word from their agent in the last status.
	silentAgents int
}

// lead runs passes until ctx ends.
func lead(ctx context.Context, client *clients, self cluster.Key, access *access, metrics *metrics) {
	defer metrics.latest.Store(nil)
	l := &leader{
		access:  access,
		status:  &publisher{client: client, namespace: self.Namespace, wake: newSignal(), metrics: metrics},
		wake:    access.changed,
		metrics: metrics,
		record:  recordEvents(ctx, client),
	}
	l.announcer = &announcer{client: client, namespace: self.Namespace, wake: newSignal(), report: l.status.offerTargets}
	state := cluster.NewState()
	l.engine = Engine{
		Snapshot:  rollout.Snapshot{State: state, Policy: policy.Default(), Self: self},
		API:       kubeAPI{client, self.Namespace, state.Pods.Len},
		Now:       time.Now,
		NewTurnID: newTurnID,
		Performed: func(action rollout.Action) { l.performed(ctx, action) },
	}
	l.feeds = followCluster(client, &l.engine.Snapshot, l.wake.raise, l.record)

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { l.status.run(ctx) })
	running.Go(func() { l.announcer.run(ctx) })
	for _, feed := range l.feeds {
		running.Go(func() { feed.run(ctx) })
	}

	for due, passed := (time.Time{}), (time.Time{}); l.wake.await(ctx, due); {
		if !l.catchUp() {
			due = time.Time{}
			continue
		}
		rest := restPerNode[l.concern] * time.Duration(len(l.engine.Snapshot.AllNodes()))
		if due = earlier(due, passed.Add(rest)); !time.Now().Before(due) {
			due = l.pass(ctx)
			passed = time.Now()
		}
	}
}

// pass returns when the next is due, should nothing change.
func (l *leader) pass(ctx context.Context) time.Time {
	decision, err := l.engine.Pass(ctx)
	if l.concern = rollout.Routine; len(decision.Actions) > 0 {
		l.concern = rollout.Pressing
		l.wake.raise()
	}
	// Between two steps a decision describes a state that is already past.
	if len(decision.Actions) == 0 || err != nil {
		l.publish(decision.Status)
	}
	if err != nil {
		sleep(ctx, l.retry.after(ctx, "A step failed, and will be decided anew", err))
	} else {
		l.retry = retrier{}
		l.metrics.lastPass.Store(time.Now().Unix())
	}
	beat := time.Now().Add(heartbeat)
	return earlier(beat, cmp.Or(decision.Wake, beat))
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// catchUp brings the snapshot up to date, and reports whether it is worth a
// pass. One that lacks a list for want of a permission is, to say so.
func (l *leader) catchUp() bool {
	s, complete := &l.engine.Snapshot, true
	s.Stale = nil
	for _, feed := range l.feeds {
		synced, stale := feed.deliver(func(changed cluster.Object) { l.concern = max(l.concern, s.Concern(changed)) })
		complete, s.Stale = complete && synced, cmp.Or(s.Stale, stale)
	}
	missing := l.access.missing.Load()
	if missing == nil {
		return false
	}
	s.Missing = *missing
	return complete || len(missing.Coordinator) > 0
}

func (l *leader) performed(ctx context.Context, action rollout.Action) {
	logAction(action)
	l.metrics.count(action)
	if event, ok := rollout.EventOf(action); ok {
		l.record(event)
	}
	if write, ok := action.(rollout.WriteLease); ok && write.Step == rollout.Admit {
		l.access.confirmEviction(ctx)
	}
}

// publish also has the agents' permissions checked when one falls silent, or
// when one that lacked them is heard from.
func (l *leader) publish(status protocol.Status) {
	l.status.offer(status)
	latest := news{status: status, targets: l.engine.Snapshot.Policy.Notify}
	if lease := l.engine.Snapshot.Lease; lease != nil {
		latest.test = lease.UserAnnotation(protocol.KeyTestNotify).Text
	}
	l.announcer.offer(latest)
	var silent int
	for _, node := range status.Nodes {
		if node.Reason == protocol.AgentUnavailable || node.Reason == protocol.MissingPermission {
			silent++
		}
	}
	if silent > l.silentAgents || silent < l.silentAgents && len(l.engine.Snapshot.Missing.Agent) > 0 {
		l.access.doubt.raise()
	}
	l.silentAgents = silent
}

// newTurnID has 50 random bits, and is still short enough to type.
func newTurnID() protocol.TurnID { return protocol.TurnID("t-" + strings.ToLower(rand.Text()[:10])) }

func logAction(action rollout.Action) {
	switch a := action.(type) {
	case rollout.WriteLease:
		slog.Info("Wrote the reboot Lease", "step", a.Step, "node", a.Slot.Node, "turn", a.Slot.Turn)
	case rollout.WriteNode:
		if a.Step == rollout.Taint || a.Step == rollout.Serve {
			return
		}
		record := a.After.Turn
		attrs := []any{"step", a.Step, "node", a.After.Name, "turn", record.ID, "phase", record.Phase}
		if a.Step == rollout.BackOut && record.Cause != nil {
			attrs = append(attrs, "reason", record.Cause.Reason, "cause", record.Cause.Message)
		}
		slog.Info("Wrote the turn", attrs...)
	case rollout.Evict:
		slog.Info("Asked for evictions", "node", a.Node, "turn", a.Turn, "pods", len(a.Pods))
	}
}
