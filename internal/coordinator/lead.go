package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/fleetlock"
	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/status"
)

// heartbeat is how often an idle leader runs a pass. That costs no request, and
// the time of the last pass then shows whether the leader is stuck.
const heartbeat = 30 * time.Second

// maxStatusDelay is the longest that status is withheld. It is withheld while passes
// keep taking steps, because each such decision describes the cluster as it was before its steps.
const maxStatusDelay = 500 * time.Millisecond

// restPerNode spaces out the passes that no turn waits for. Each looks at every
// node, and a large cluster changes a hundred times a second.
var restPerNode = map[rollout.Priority]time.Duration{rollout.Low: 200 * time.Microsecond, rollout.Normal: 50 * time.Microsecond}

// turnsOnlyPerNode is how long, for each node in the cluster, the passes that a turn waits for may leave the waiting nodes aside.
const turnsOnlyPerNode = 100 * time.Microsecond

// leader is one term of leadership. It starts from nothing: all state is in the API.
type leader struct {
	engine    Engine
	access    *access
	cache     *clustercache.Cache
	publisher *publisher
	notifier  *notifier
	historian *historian
	wake      signal
	metrics   *metrics
	locks     *fleetlock.Server
	record    func(status.Event)

	// priority is the highest of all that has changed since the last pass.
	priority rollout.Priority
	// answered is set when a background job has a result, which is as urgent as any change.
	answered atomic.Bool
	// wholePassDue is zero unless the last pass looked only at the turns. It is then when all nodes must be looked at again.
	wholePassDue time.Time
	// unpublishedSince is the time of the first pass whose status has not been published.
	unpublishedSince time.Time
	// actions are those that Nodes have shown since the last pass. They wait for it, since the policy may not have been read yet.
	actions []protocol.ActionRecord
	// silentAgents is how many nodes had no word from their agent in the last status.
	silentAgents int
}

// lead runs passes until ctx ends.
func lead(ctx context.Context, client *clustercache.Clients, self cluster.Key, access *access, metrics *metrics, locks *fleetlock.Server) {
	defer metrics.latest.Store(nil)
	l := &leader{
		access:    access,
		publisher: &publisher{client: client, namespace: self.Namespace, wake: newSignal(), metrics: metrics},
		wake:      access.changed,
		metrics:   metrics,
		locks:     locks,
		record:    recordEvents(ctx, client),
	}
	l.notifier = &notifier{client: client, namespace: self.Namespace, wake: newSignal(), report: l.publisher.offerTargets}
	l.historian = &historian{writer: history.Writer{API: client.Core.ConfigMaps(self.Namespace)}, wake: newSignal(), report: l.publisher.offerHistoryProblem}
	var running sync.WaitGroup
	defer running.Wait()
	snapshot := clustercache.NewSnapshot(self)
	l.engine = Engine{
		Snapshot:  snapshot,
		API:       kubeAPI{client, self.Namespace, snapshot.Pods.Len, access},
		Now:       time.Now,
		NewTurnID: newTurnID,
		Go:        running.Go,
		Wake: func() {
			l.answered.Store(true)
			l.wake.raise()
		},
		Performed: l.performed,
		Evicted:   func(pod *cluster.Pod) { l.record(status.PodMoved(snapshot.State, pod)) },
		Failed: func(err error) {
			if ctx.Err() == nil {
				slog.Warn("A request to the API server failed; the coordinator will decide again and retry", "error", err)
			}
		},
	}
	l.cache = clustercache.New(client, &l.engine.Snapshot, l.wake.raise, func(before, after *cluster.Node) {
		for _, event := range status.HostEvents(before, after, time.Now()) {
			l.record(event)
		}
		l.actions = append(l.actions, history.NodeActions(before, after, time.Now())...)
	})

	running.Go(func() { l.historian.run(ctx) })
	running.Go(func() { l.publisher.run(ctx) })
	running.Go(func() { l.notifier.run(ctx) })
	running.Go(func() { l.cache.Run(ctx) })

	for due, passed := (time.Time{}), (time.Time{}); l.wake.await(ctx, due); {
		if !l.catchUp() {
			due = time.Time{}
			continue
		}
		rest := restPerNode[l.priority] * time.Duration(len(l.engine.Snapshot.AllNodes()))
		if due = earlier(due, passed.Add(rest)); !time.Now().Before(due) {
			due = l.pass(ctx)
			passed = time.Now()
		}
	}
}

// pass runs one pass, and returns when the next is due if nothing changes.
func (l *leader) pass(ctx context.Context) time.Time {
	// A request to FleetLock does not wake the leader, since anyone may send one. The next heartbeat finds it.
	s := &l.engine.Snapshot
	s.FleetLockAsked = l.locks.Asked()
	l.historian.offer(history.Records{Actions: l.actions}, s.Policy.ClusterName)
	l.historian.sawLease(s.Lease, s.Policy.ClusterName)
	l.actions, s.Recorded = nil, ptr.Deref(l.historian.recorded.Load(), nil)
	decide, began := rollout.Decide, time.Now()
	if l.putsOffWholePass(began, len(s.AllNodes())) {
		decide = rollout.DecideTurns
	}
	decision := l.engine.Pass(ctx, decide)
	for _, event := range decision.Events {
		l.record(event)
	}
	now := time.Now()
	if l.priority = rollout.Low; decision.HasSteps() {
		l.priority = rollout.High
		l.wake.raise()
	}
	if l.unpublishedSince = cmp.Or(l.unpublishedSince, began); decision.Status != nil {
		l.wholePassDue = time.Time{}
		if !decision.HasSteps() || now.Sub(l.unpublishedSince) >= maxStatusDelay {
			l.unpublishedSince = time.Time{}
			l.publish(*decision.Status)
		}
	}
	if len(l.engine.Snapshot.Failures) == 0 {
		l.metrics.lastPass.Store(now.Unix())
	}
	next := cmp.Or(l.wholePassDue, now.Add(heartbeat))
	return earlier(next, cmp.Or(decision.Wake, next))
}

// putsOffWholePass reports whether a pass may look only at the turns. The first that does so sets the time for a whole one.
func (l *leader) putsOffWholePass(now time.Time, nodes int) bool {
	l.wholePassDue = cmp.Or(l.wholePassDue, now.Add(turnsOnlyPerNode*time.Duration(nodes)))
	return l.priority == rollout.High && now.Before(l.wholePassDue)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// catchUp brings the snapshot up to date, and reports whether it is complete enough to decide on.
// A coordinator that may not list a resource still counts as synced, so that it can report the missing permission.
func (l *leader) catchUp() bool {
	s := &l.engine.Snapshot
	complete := l.cache.Sync(func(changed cluster.Object) {
		l.priority = max(l.priority, rollout.PriorityOf(s.State, changed))
		if pod, ok := changed.(*cluster.Pod); ok {
			for _, event := range status.PodEvents(s.Pods.Get(pod.Key()), pod) {
				l.record(event)
			}
		}
	})
	if l.answered.Swap(false) {
		l.priority = rollout.High
	}
	missing := l.access.missing.Load()
	if missing == nil {
		return false
	}
	s.Missing = *missing
	return complete || len(missing.Coordinator) > 0
}

func (l *leader) performed(act action.Action) {
	logAction(act)
	l.metrics.count(act)
	if write, ok := act.(action.WriteLease); ok {
		l.historian.wroteLease(write.Before, l.engine.Snapshot.Lease, l.engine.Snapshot.Policy.ClusterName)
	}
	if event, ok := status.EventOf(act); ok {
		l.record(event)
	}
}

// publish also has the agents' permissions checked when one falls silent, or
// when one that lacked them is heard from.
func (l *leader) publish(current protocol.Status) {
	l.publisher.offer(current)
	latest := notifierInput{status: current, targets: l.engine.Snapshot.Policy.Notify}
	if lease := l.engine.Snapshot.Lease; lease != nil {
		latest.test = lease.UserAnnotation(protocol.KeyTestNotify).Text
	}
	l.notifier.offer(latest)
	var silent int
	for _, node := range current.Nodes {
		if node.Reason == protocol.AgentUnavailable || node.Reason == protocol.MissingPermission {
			silent++
		}
	}
	if silent > l.silentAgents || silent < l.silentAgents && len(l.engine.Snapshot.Missing.Agent) > 0 {
		l.access.recheck.raise()
	}
	l.silentAgents = silent
}

// newTurnID has 50 random bits, and is still short enough to type.
func newTurnID() protocol.TurnID { return protocol.TurnID("t-" + strings.ToLower(rand.Text()[:10])) }

func logAction(act action.Action) {
	switch a := act.(type) {
	case action.WriteLease:
		for _, slot := range append(protocol.Slots{a.Slot}, a.Followers...) {
			slog.Info("Wrote the reboot Lease", "step", a.Step, "node", slot.Node, "turn", slot.Turn)
		}
	case action.WriteNode:
		if a.Step == action.Unstage {
			slog.Info("Set which version a node is to unstage", "node", a.After.Name, "version", a.After.Annotations[protocol.KeyUnstage])
		}
		if a.Step == action.Taint || a.Step == action.Serve || a.Step == action.Unstage || a.Step == action.Expire {
			return
		}
		record := a.After.Turn
		attrs := []any{"step", a.Step, "node", a.After.Name, "turn", record.ID, "phase", record.Phase}
		if a.Step == action.BackOut && record.Cause != nil {
			attrs = append(attrs, "reason", record.Cause.Reason, "cause", record.Cause.Message)
		}
		slog.Info("Wrote the turn", attrs...)
	case action.WritePod:
		slog.Info("Took a step of a surge", "step", a.Step, "node", a.Pod.Node, "pod", a.Pod.String())
	case action.Evict:
		slog.Info("Asked for evictions", "node", a.Node, "turn", a.Turn, "pods", len(a.Pods))
	}
}
