package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/coordinator"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
)

// process is a coordinator that believes it leads. It is a coroutine that
// pauses before each request, so anything may happen between two of them.
type process struct {
	*world
	name   string
	skew   time.Duration
	engine *coordinator.Engine
	status protocol.Status

	seen      [feeds]int
	lagUntil  [feeds]time.Time
	frozen    bool
	writes    int
	throttled time.Time
	// busy means that it is in a pass or owes one; wake is the timer that it has set.
	busy bool
	wake time.Time
	// mustRead holds the objects whose last write failed.
	mustRead map[string]bool

	resume func() (struct{}, bool)
	stop   func()
	pause  func(struct{}) bool
}

var errCrashed = errors.New("crashed")

func (w *world) newProcess(name string) *process {
	c := &process{world: w, name: name}
	c.start()
	return c
}

func (c *process) start() {
	c.engine = &coordinator.Engine{
		Snapshot:  view.Snapshot{State: cluster.NewState(), Policy: policy.Default(), Self: cluster.Key{Namespace: protocol.DefaultNamespace}},
		API:       c,
		Now:       func() time.Time { return c.now.Add(c.skew) },
		NewTurnID: func() turnID { return turnID(fmt.Sprintf("t%d", c.next())) },
		Performed: func(action.Action) {},
	}
	c.seen, c.busy, c.mustRead = [feeds]int{}, true, map[string]bool{}
	for f := range feeds {
		c.deliver(f, len(c.log[f]))
	}
	c.resume, c.stop = iter.Pull(c.loop)
}

func (c *process) ready() bool {
	if c.frozen || c.now.Before(c.throttled) {
		return false
	}
	for f := range feeds {
		if c.seen[f] < len(c.log[f]) && !c.now.Before(c.lagUntil[f]) {
			return true
		}
	}
	return c.busy
}

// throttle stands for the client's rate limit. Without it, two leaders with
// different views could disagree over a soft taint while no time passes.
func (c *process) throttle() {
	if c.writes++; c.writes%40 == 0 {
		c.throttled = c.now.Add(10 * time.Second)
		c.after(10*time.Second, func() {})
	}
}

func (c *process) step() { c.resume() }

func (c *process) deliver(f feed, upTo int) {
	for ; c.seen[f] < upTo; c.seen[f]++ {
		c.log[f][c.seen[f]](&c.engine.Snapshot)
	}
}

func (c *process) loop(pause func(struct{}) bool) {
	c.pause = pause
	for {
		c.busy = true
		c.catchUp()
		decision, err := c.engine.Pass(context.Background())
		if errors.Is(err, errCrashed) {
			return
		}
		switch c.busy = len(decision.Actions) > 0 && err == nil; {
		case err != nil:
			c.publishStatus(decision.Status)
			c.wakeAt(c.engine.Now().Add(c.between(time.Second, 20*time.Second)))
		case !c.busy:
			c.publishStatus(decision.Status)
			c.wakeAt(decision.Wake)
		}
		if !pause(struct{}{}) {
			return
		}
	}
}

func (c *process) catchUp() {
	for f := range feeds {
		if pending := len(c.log[f]) - c.seen[f]; pending > 0 && !c.now.Before(c.lagUntil[f]) {
			if c.chance(0.2) {
				pending = c.rand.IntN(pending + 1)
			}
			c.deliver(f, c.seen[f]+pending)
		}
	}
	s := &c.engine.Snapshot
	s.Stale, s.Missing = nil, view.Missing{}
	if c.blind {
		s.Stale = errors.New("watch pods")
	}
	if c.denied {
		s.Missing.Coordinator = []string{"create pods/eviction"}
	}
}

func (c *process) wakeAt(at time.Time) {
	if at.IsZero() || at.Equal(c.wake) {
		c.wake = at
		return
	}
	c.wake = at
	c.after(at.Sub(c.engine.Now()), func() {
		if c.wake.Equal(at) {
			c.busy, c.wake = true, time.Time{}
		}
	})
}

func (c *process) publishStatus(status protocol.Status) {
	c.status = status
	for _, node := range status.Nodes {
		c.Reached["reason "+string(node.Reason)]++
		if node.Cause != "" {
			c.Reached["reason "+string(node.Cause)]++
		}
		if node.Reason == "" || node.Message == "" {
			c.violate("8: %s has no reason", node.Name)
		}
	}
}

// nudge has every coordinator look again, for a change that comes with no watch.
func (w *world) nudge() {
	for _, c := range w.coordinators {
		c.busy = true
	}
}
