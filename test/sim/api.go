package sim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/coordinator"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/pkg/drain"
)

const leaseName = "the Lease"

var errTimeout = errors.New("timeout")

// call is one request. Time passes on its way there, and on the way back.
func call[T any](c *process, write bool, serve func() (T, error)) (none T, _ error) {
	if !c.current.pause() {
		return none, errCrashed
	}
	lands, answered := c.request(write)
	if !lands {
		return none, errTimeout
	}
	answer, err := serve()
	if !c.current.pause() {
		return none, errCrashed
	}
	if !answered {
		c.logf("%s: the reply is lost", c.name)
		return none, errTimeout
	}
	return answer, err
}

// write is a call that must not follow a failed one without a read (invariant 7).
func write[T any](c *process, object string, serve func() (T, error)) (T, error) {
	if c.mustRead[object] {
		c.violate("7: %s writes %s again without reading it", c.name, object)
	}
	c.throttle()
	answer, err := call(c, true, serve)
	c.mustRead[object] = err != nil && !errors.Is(err, errCrashed)
	return answer, err
}

func (c *process) GetLease(context.Context) (*cluster.Lease, error) {
	delete(c.mustRead, leaseName)
	return call(c, false, func() (*cluster.Lease, error) { return c.lease, nil })
}

func (c *process) GetNode(_ context.Context, name string) (*cluster.Node, error) {
	delete(c.mustRead, name)
	return call(c, false, func() (*cluster.Node, error) { return c.named(name).node, nil })
}

func (c *process) ListNodes(context.Context) ([]*cluster.Node, error) {
	return call(c, false, func() (nodes []*cluster.Node, _ error) {
		for _, m := range c.machines {
			if m.node != nil {
				nodes = append(nodes, m.node)
			}
		}
		return nodes, nil
	})
}

func (c *process) ListPods(_ context.Context, node string) ([]*cluster.Pod, error) {
	return call(c, false, func() (pods []*cluster.Pod, _ error) {
		for _, p := range c.pods {
			if p.view.Node == node {
				pods = append(pods, p.view)
			}
		}
		return pods, nil
	})
}

func (c *process) WriteLease(_ context.Context, before, after *cluster.Lease) (*cluster.Lease, error) {
	if before != nil && len(after.Slots) > len(before.Slots) {
		c.checkAdmission()
	}
	return write(c, leaseName, func() (*cluster.Lease, error) {
		if (before == nil) != (c.lease == nil) || before != nil && !holds(precondition(cluster.LeasePatch(before, after)), c.lease.ResourceVersion) {
			return nil, coordinator.ErrConflict
		}
		old := c.holders()
		c.putLease(after.Stored())
		if !slices.Equal(old, c.holders()) {
			c.logf("%s: slots %s", c.name, describeSlots(c.holders()))
		}
		c.checkLeaseWrite(old, before == nil)
		return c.lease, nil
	})
}

func (c *process) WriteNode(_ context.Context, before, after *cluster.Node) (*cluster.Node, error) {
	return write(c, before.Name, func() (*cluster.Node, error) {
		m := c.named(before.Name)
		old := m.node
		if c.guarded || m.guardedAlone {
			return nil, errors.New("denied by a webhook")
		}
		if old == nil || !holds(precondition(cluster.NodePatch(before, after)), old.ResourceVersion) {
			return nil, coordinator.ErrConflict
		}
		m.editNode(func(n *corev1.Node) {
			stored := n.Annotations
			edit := after.Edit()
			n.Labels, n.Annotations, n.Spec.Taints, n.Spec.Unschedulable = edit.Labels, edit.Annotations, edit.Taints, edit.Cordoned
			setKey(n.Annotations, protocol.KeyReport, stored[protocol.KeyReport])
			if setKey(n.Annotations, protocol.KeyTurn, stored[protocol.KeyTurn]); after.Turn != nil {
				n.Annotations[protocol.KeyTurn] = after.Turn.Encode()
			}
		})
		c.checkNodeWrite(c.name, m, old)
		return m.node, nil
	})
}

// latency is how long a webhook or Prometheus takes. It is often nothing, so that the answer races with the loop.
func (c *process) latency(most time.Duration) time.Duration {
	if c.steady || c.chance(0.7) {
		return 0
	}
	return c.between(0, most)
}

func (c *process) Evict(ctx context.Context, _ drain.Rules, pods []drain.Pod) (result drain.Result) {
	job := c.current
	for _, p := range c.pods {
		if slices.ContainsFunc(pods, func(asked drain.Pod) bool { return asked.UID == p.view.UID }) {
			p.asked = c.now
		}
	}
	for _, asked := range pods {
		answer := drain.Remaining{Pod: asked, Why: drain.Deferred}
		if ctx.Err() == nil {
			job.sleep(c.latency(15 * time.Second / time.Duration(len(pods))))
			sent, err := call(c, true, func() (drain.Remaining, error) { return c.evict(c.name, asked), nil })
			// A request that is cancelled on its way takes effect all the same.
			if answer, err = sent, cmp.Or(err, ctx.Err()); err != nil {
				answer = drain.Remaining{Pod: asked, Why: drain.Unanswered, Err: err}
			}
		}
		if answer.Why != "" {
			result.Remaining = append(result.Remaining, answer)
		}
	}
	return result
}

// Probe looks at the world at one moment, with time passing before and after, so its answer may be out of date.
func (c *process) Probe(_ context.Context, probe action.Probe) (problem error) {
	job, slowest := c.current, 7*time.Second
	if _, gates := probe.(action.CheckGates); gates {
		slowest = 2 * time.Second
		c.askingPrometheus++
		defer func() { c.askingPrometheus-- }()
	}
	job.sleep(c.latency(slowest))
	switch probe.(type) {
	case action.CheckGates:
		if c.prometheusHangs {
			job.sleep(4 * time.Second)
			problem = errTimeout
		} else if c.gateClosed {
			problem = errors.New("an alert is firing")
		}
	case action.CheckReplacements:
		if c.replacementsRefused {
			problem = errors.New("a replacement would be refused")
		}
	}
	job.sleep(c.latency(slowest))
	return problem
}

// precondition is the resourceVersion in the very patch that the coordinator would send.
func precondition(patch []byte, err error) string {
	if err != nil {
		panic(err)
	}
	_, rest, _ := bytes.Cut(patch, []byte(`{"metadata":{"resourceVersion":"`))
	version, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(version)
}

// holds is true for a patch with no precondition, as on a real server.
func holds(precondition, stored string) bool { return precondition == "" || precondition == stored }
