package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/coordinator"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
)

// process is a coordinator that believes it leads. Its loop and each of its background jobs
// is a task that pauses around each request, so anything may happen between two of them.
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
	// busy means that it is in a pass or owes one, and woken that a job has ended since the last pass began.
	busy, woken bool
	// wake is the timer that it has set.
	wake time.Time
	// mustRead holds the objects whose last write failed.
	mustRead map[string]bool

	// loop runs the passes, and jobs are the probes and evictions that run beside it. current is the one that is running.
	loop, current *task
	jobs          []*task
	// askingPrometheus counts those jobs that wait for its answer.
	askingPrometheus int
	// passBegan is the time of the present pass, and skewed means that the clock has jumped at some time.
	passBegan time.Time
	skewed    bool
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
		Go:        func(job func()) { c.jobs = append(c.jobs, c.newTask(job)) },
		Wake:      func() { c.woken = true },
		Performed: func(action.Action) {},
		Failed:    func(error) {},
		Evicted:   func(*cluster.Pod) {},
	}
	c.seen, c.busy, c.mustRead = [feeds]int{}, true, map[string]bool{}
	for f := range feeds {
		c.deliver(f, len(c.log[f]))
	}
	c.loop = c.newTask(c.runPasses)
}

func (c *process) stop() {
	for _, t := range append(c.jobs, c.loop) {
		t.stop()
	}
	c.jobs = nil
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
	return c.busy || c.woken
}

// throttle stands for the client's rate limit. Without it, two leaders with
// different views could disagree over a soft taint while no time passes.
func (c *process) throttle() {
	if c.writes++; c.writes%40 == 0 {
		c.throttled = c.now.Add(10 * time.Second)
		c.after(10*time.Second, func() {})
	}
}

func (c *process) step() { c.loop.step() }

func (c *process) deliver(f feed, upTo int) {
	for ; c.seen[f] < upTo; c.seen[f]++ {
		c.log[f][c.seen[f]](&c.engine.Snapshot)
	}
}

func (c *process) runPasses() {
	for {
		c.catchUp()
		c.busy, c.woken, c.passBegan = true, false, c.now
		// The leader may look only at the turns, and then owes a whole pass.
		decide := rollout.Decide
		if c.chance(0.5) {
			decide = rollout.DecideTurns
		}
		decision := c.engine.Pass(context.Background(), decide)
		if c.loop.stopped {
			return
		}
		// Status may be published after any whole pass, and always is after one with no steps.
		if c.busy = decision.HasSteps() || decision.Status == nil; !c.busy || decision.Status != nil && c.chance(0.2) {
			c.publishStatus(*decision.Status)
		}
		if !c.busy {
			c.wakeAt(decision.Wake)
		}
		if !c.loop.pause() {
			return
		}
	}
}

// catchUp may leave the newest changes on their way. The rate limit holds up no watch, so without a fault, all that happened during that wait has arrived.
func (c *process) catchUp() {
	waited := c.calm && c.throttled.After(c.passBegan)
	for f := range feeds {
		if pending := len(c.log[f]) - c.seen[f]; pending > 0 && !c.now.Before(c.lagUntil[f]) {
			if c.chance(0.2) {
				if some := c.rand.IntN(pending + 1); !waited {
					pending = some
				}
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
	c.noteForecast(status)
	for _, node := range status.Nodes {
		c.Reached["reason "+string(node.Reason)]++
		c.judgeWait(node, status.State == protocol.StateHalted)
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
