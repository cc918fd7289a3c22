package rollout_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/coordinator"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/status"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/pkg/drain"
)

// process is one coordinator: the product's own Engine, over the world as its
// API. It runs as a coroutine, so that a script can stop it before any request.
type process struct {
	*world
	name   string
	engine *coordinator.Engine
	last   rollout.Decision
	// lagging names the caches that get no news: nodes, pods, lease.
	lagging args
	// hung are the background jobs that have not run yet, and woken means that one has ended since the pass began.
	hung  []func()
	woken bool

	// next runs up to the next request and gives its method's name, or "" when there is nothing to do.
	next  func() (string, bool)
	stop  func()
	yield func(string) bool
}

func (w *world) process(name string) *process {
	if p := w.coordinators[name]; p != nil {
		return p
	}
	p := &process{world: w, name: name}
	p.engine = &coordinator.Engine{
		Snapshot: view.Snapshot{
			State: cluster.NewState(), Policy: policy.Default(),
			Self: cluster.Key{Namespace: protocol.DefaultNamespace, Name: "coordinator-1"},
		},
		API:       p,
		Now:       func() time.Time { return w.now },
		NewTurnID: func() protocol.TurnID { return protocol.TurnID(fmt.Sprintf("t%d", w.turns+1)) },
		Go:        p.startJob,
		Wake:      func() { p.woken = true },
		Performed: p.logAction,
		Evicted:   func(pod *cluster.Pod) { p.logAppEvents(status.PodMoved(p.engine.Snapshot.State, pod)) },
		Failed: func(err error) {
			if !errors.Is(err, errStopped) {
				p.logf("%s: %v", p.name, err)
			}
		},
	}
	p.refresh()
	p.next, p.stop = iter.Pull(p.loop)
	w.coordinators[name] = p
	return p
}

var errStopped = errors.New("stopped")

func (p *process) loop(yield func(string) bool) {
	stopped := false
	p.yield = func(method string) bool {
		stopped = stopped || !yield(method)
		return !stopped
	}
	for !stopped {
		for len(p.hung) > 0 && !p.jobsHang {
			job := p.hung[0]
			p.hung = p.hung[1:]
			job()
		}
		p.refresh()
		p.woken = false
		p.last = p.engine.Pass(context.Background(), rollout.Decide)
		if p.logAppEvents(p.last.Events...); !p.last.HasSteps() && !p.woken {
			p.yield("")
		}
	}
}

// startJob runs a background job at once, so that a script reads in order, unless the script has made jobs hang.
func (p *process) startJob(job func()) {
	if p.jobsHang {
		p.hung = append(p.hung, job)
	} else {
		job()
	}
}

// runUntil reports whether the process stopped before this method, rather than for lack of work.
func (p *process) runUntil(method string) bool {
	for range 1000 {
		if next, _ := p.next(); next == "" || next == method {
			return next != ""
		}
	}
	p.t.Fatalf("%s never comes to rest:\n%s", p.name, strings.Join(p.log[:min(20, len(p.log))], "\n"))
	return false
}

func (p *process) refresh() {
	s := &p.engine.Snapshot
	if !p.lagging.has("nodes") {
		s.Nodes.Clear()
		for _, node := range p.nodes {
			s.Nodes.Put(cluster.NodeOf(node))
		}
	}
	if !p.lagging.has("pods") {
		s.Pods.Clear()
		for _, pod := range p.pods {
			s.Pods.Put(cluster.PodOf(pod))
		}
		p.showApps(s.State)
	}
	if !p.lagging.has("lease") {
		s.Lease = p.storedLease()
	}
	parsed, err := policy.Parse([]byte(strings.Join(p.policy, "\n")))
	if s.PolicyErr = err; err == nil {
		s.Policy = parsed
	}
}

func (w *world) storedLease() *cluster.Lease {
	if w.lease == nil {
		return nil
	}
	return cluster.LeaseOf(w.lease)
}

func (p *process) logAppEvents(events ...status.Event) {
	for _, event := range events {
		if event.On == nil && p.showEvents {
			p.logf("%s %s warning=%t: %s", event.Node, event.Reason, event.Warning, event.Message)
		} else if event.On != nil && p.showAppEvents {
			p.logf("Event on %s %s: %s warning=%t: %s", event.On.Kind, event.On.Name, event.Reason, event.Warning, event.Message)
		}
	}
}

func (p *process) logAction(act action.Action) {
	if p.showEvents {
		if event, ok := status.EventOf(act); ok {
			p.logf("%s %s warning=%t: %s", event.Node, event.Reason, event.Warning, event.Message)
		}
		return
	}
	switch a := act.(type) {
	case action.WriteLease:
		if a.Step == action.Note {
			return
		}
		var slots []string
		for _, slot := range append(protocol.Slots{a.Slot}, a.Followers...) {
			slots = append(slots, fmt.Sprintf("%s %s", slot.Node, slot.Turn))
		}
		line := strings.TrimSpace(fmt.Sprintf("%s: Lease: %s %s", p.name, a.Step, strings.Join(slots, ", ")))
		if a.Step == action.Rebuild {
			line += fmt.Sprintf(" with holders [%s], paused: %t", a.After.Slots.Holders(), a.After.UserAnnotation(protocol.KeyPaused).Set)
		}
		p.logf("%s", line)
	case action.WritePod:
		p.logf("%s: %s %s", p.name, a.Step, a.Pod.Name)
	case action.WriteNode:
		if waits := a.After.HasTaint(cluster.Waiting); a.Step == action.Taint && waits != a.Before.HasTaint(cluster.Waiting) {
			p.logf("%s: %s: tainted %s: %t", p.name, a.After.Name, protocol.KeyWaiting, waits)
			return
		}
		if a.Step == action.Taint && !p.showTaints {
			return
		}
		p.logf("%s: %s: %s", p.name, a.After.Name, strings.Join(describeWrite(a), ", "))
	}
}

func describeWrite(write action.WriteNode) []string {
	before, after := write.Before, write.After
	parts := []string{string(write.Step)}
	if record := after.Turn; record != nil && (before.Turn == nil || before.Turn.Phase != record.Phase || before.Turn.ID != record.ID) {
		parts[0] = fmt.Sprintf("%s %s", record.ID, record.Phase)
		if write.Step == action.BackOut && record.Cause != nil {
			parts[0] += fmt.Sprintf(" (%s)", record.Cause.Reason)
		}
	}
	if before.Cordoned != after.Cordoned {
		parts = append(parts, map[bool]string{true: "cordon", false: "uncordon"}[after.Cordoned])
	}
	if write.Step == action.Taint && len(after.Taints) < len(before.Taints) {
		parts[0] = "untaint"
	}
	parts = append(parts, describeKeys(before.Labels, after.Labels)...)
	return append(parts, describeKeys(before.Annotations, after.Annotations)...)
}

// describeKeys leaves out other tools' keys, which the command `keys` shows.
func describeKeys(before, after map[string]string) (parts []string) {
	defer func() {
		parts = slices.DeleteFunc(parts, func(part string) bool { return !strings.HasPrefix(part[1:], "rota/") })
	}()
	for _, key := range sorted(before) {
		if _, kept := after[key]; !kept {
			parts = append(parts, "-"+key)
		}
	}
	for _, key := range sorted(after) {
		if old, had := before[key]; !had || old != after[key] {
			parts = append(parts, "+"+key)
		}
	}
	return parts
}

// request is where a script can stop the process, or make the API fail.
func request[T any](p *process, method string, serve func() (T, error)) (answer T, err error) {
	if !p.yield(method) {
		return answer, errStopped
	}
	lands, fails := p.failing[method]
	if !fails {
		return serve()
	}
	delete(p.failing, method)
	if lands {
		must(serve())
	}
	return answer, errors.New("timeout")
}

func (p *process) GetLease(context.Context) (*cluster.Lease, error) {
	return request(p, "GetLease", func() (*cluster.Lease, error) { return p.storedLease(), nil })
}

func (p *process) GetNode(_ context.Context, name string) (*cluster.Node, error) {
	return request(p, "GetNode", func() (node *cluster.Node, _ error) {
		if p.nodes[name] != nil {
			node = cluster.NodeOf(p.nodes[name])
		}
		return node, nil
	})
}

func (p *process) GetPod(_ context.Context, key cluster.Key) (*cluster.Pod, error) {
	return request(p, "GetPod", func() (pod *cluster.Pod, _ error) {
		if p.pods[key.Name] != nil {
			pod = cluster.PodOf(p.pods[key.Name])
		}
		return pod, nil
	})
}

func (p *process) WritePod(_ context.Context, write action.WritePod) (*cluster.Pod, error) {
	return request(p, string(write.Step), func() (*cluster.Pod, error) {
		if !p.maySurge {
			return nil, errors.New("forbidden")
		}
		pod, err := patched(p, write.Pod.Name, p.pods[write.Pod.Name], must(write.Patch()))
		if err != nil {
			return nil, err
		}
		p.pods[pod.Name] = pod
		return cluster.PodOf(pod), nil
	})
}

func (p *process) CheckSurge(context.Context) (setup cluster.SurgeSetup) {
	if !p.maySurge {
		setup.Problem = errors.New("the component deploy/surge is not installed")
	}
	for _, a := range p.apps {
		if a.has("hash-service") {
			setup.Services = append(setup.Services, cluster.ServiceSelectorOf(&corev1.Service{
				ObjectMeta: a.meta(), Spec: corev1.ServiceSpec{Selector: map[string]string{"app": a.name, cluster.HashLabel: "hash"}},
			}))
		}
	}
	return setup
}

func (p *process) ListNodes(context.Context) ([]*cluster.Node, error) {
	return request(p, "ListNodes", func() (nodes []*cluster.Node, _ error) {
		for _, name := range sorted(p.nodes) {
			nodes = append(nodes, cluster.NodeOf(p.nodes[name]))
		}
		return nodes, nil
	})
}

func (p *process) ListPods(_ context.Context, node string) ([]*cluster.Pod, error) {
	return request(p, "ListPods", func() (pods []*cluster.Pod, _ error) {
		for _, pod := range p.podsOn(node) {
			pods = append(pods, cluster.PodOf(pod))
		}
		return pods, nil
	})
}

// patched applies a merge patch as the API server would, precondition included.
func patched[T any, P interface {
	*T
	metav1.Object
}](p *process, what string, stored P, patch []byte) (P, error) {
	result := P(new(T))
	if stored != nil {
		if err := json.Unmarshal(must(jsonpatch.MergePatch(must(json.Marshal(stored)), patch)), result); err != nil {
			return nil, err
		}
	}
	if stored == nil || result.GetResourceVersion() != stored.GetResourceVersion() {
		p.logf("%s: %s: conflict", p.name, what)
		return nil, coordinator.ErrConflict
	}
	p.touch(result)
	return result, nil
}

// method tells the writes that move a turn from mere book-keeping, which no script stops at.
func method(name string, moves bool) string {
	if moves {
		return name
	}
	return "Note"
}

func (p *process) WriteLease(_ context.Context, before, after *cluster.Lease) (*cluster.Lease, error) {
	return request(p, method("WriteLease", before == nil || !slices.Equal(before.Slots, after.Slots) || len(before.Blocked()) != len(after.Blocked())), func() (*cluster.Lease, error) {
		switch {
		case p.leaseGuard != nil:
			return nil, p.leaseGuard
		case before != nil:
			lease, err := patched(p, "Lease", p.lease, must(cluster.LeasePatch(before, after)))
			if err != nil {
				return nil, err
			}
			p.lease = lease
		case p.lease != nil:
			p.logf("%s: Lease: already exists", p.name)
			return nil, coordinator.ErrConflict
		default:
			p.lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Annotations: after.Stored()}}
			p.touch(p.lease)
		}
		for _, slot := range after.Slots {
			if slot.Turn == p.engine.NewTurnID() {
				p.turns++
			}
		}
		return p.storedLease(), nil
	})
}

func (p *process) WriteNode(_ context.Context, before, after *cluster.Node) (*cluster.Node, error) {
	return request(p, method("WriteNode", slices.Equal(before.Taints, after.Taints) || before.Cordoned != after.Cordoned), func() (*cluster.Node, error) {
		if p.guard != nil && (len(p.guarded) == 0 || slices.Contains(p.guarded, before.Name)) {
			return nil, p.guard
		}
		node, err := patched(p, before.Name, p.nodes[before.Name], must(cluster.NodePatch(before, after)))
		if err != nil {
			return nil, err
		}
		p.nodes[before.Name] = node
		return cluster.NodeOf(node), nil
	})
}

func (p *process) Probe(_ context.Context, probe action.Probe) error {
	switch probe := probe.(type) {
	case action.CheckGates:
		_, err := request(p, "CheckPrometheus", func() (struct{}, error) { return struct{}{}, p.gate })
		return err
	case action.CheckReplacements:
		for _, pod := range probe.Pods {
			if cause, rejected := p.apps[pod.Labels["app"]].options["rejected"]; rejected {
				return fmt.Errorf("a replacement for pod %s would be refused (%s)", pod.Pod, cause)
			}
		}
	case action.FindWarning:
		if cause, rejected := p.apps[string(probe.Owner)].options["rejected"]; rejected {
			return errors.New(cause)
		}
	}
	return nil
}

func (p *process) Evict(ctx context.Context, _ drain.Rules, pods []drain.Pod) drain.Result {
	result, _ := request(p, "Evict", func() (result drain.Result, _ error) {
		var answers []string
		for _, asked := range pods {
			if ctx.Err() != nil {
				result.Remaining = append(result.Remaining, drain.Remaining{Pod: asked, Why: drain.Deferred})
				answers = append(answers, asked.Name+" (not sent)")
				continue
			}
			pod := p.pods[asked.Name]
			if pod == nil || pod.UID != asked.UID {
				answers = append(answers, asked.Name+" (gone)")
				continue
			}
			answer, a := drain.Remaining{Pod: asked, Why: drain.Leaving}, p.appOf(pod)
			switch {
			case a.has("unanswered"):
				answer.Why, answer.Err = drain.Unanswered, errors.New("timeout")
			case a.has("refused"):
				answer.Why, answer.Err = drain.Refused, errors.New(a.options["refused"])
			case a.has("two-budgets"):
				answer.Why, answer.Err = drain.Refused, errors.New("this pod has more than one PodDisruptionBudget")
			case a.budget != nil && a.budget.Status.DisruptionsAllowed == 0 && cluster.PodOf(pod).Ready:
				answer.Why, answer.Budget, answer.Err = drain.Budget, a.name, errors.New("429")
			default:
				pod.DeletionTimestamp = new(metav1.NewTime(p.now))
				p.touch(pod)
				p.updateBudget(a)
			}
			result.Remaining = append(result.Remaining, answer)
			answers = append(answers, strings.TrimSuffix(fmt.Sprintf("%s (%s)", asked.Name, answer.Why), " (Leaving)"))
		}
		p.logf("%s: evict %s", p.name, strings.Join(answers, ", "))
		return result, nil
	})
	return result
}
