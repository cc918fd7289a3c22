package sim

import (
	"iter"
	"slices"
	"time"
)

// task is one goroutine of a coordinator. It is a coroutine, so that the seed decides when it runs.
type task struct {
	process     *process
	sleepsUntil time.Time
	stopped     bool

	resume func() (struct{}, bool)
	cancel func()
	yield  func(struct{}) bool
}

func (c *process) newTask(run func()) *task {
	t := &task{process: c}
	t.resume, t.cancel = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		run()
	})
	return t
}

func (t *task) ready() bool { return !t.process.frozen && !t.process.now.Before(t.sleepsUntil) }

func (t *task) step() {
	c := t.process
	c.current = t
	if _, running := t.resume(); !running {
		c.jobs = slices.DeleteFunc(c.jobs, func(job *task) bool { return job == t })
	}
}

// stop makes each request of the task fail from now on, and runs it to its end.
func (t *task) stop() {
	t.process.current, t.stopped = t, true
	t.cancel()
}

// pause lets others run. It reports whether the process is still alive.
func (t *task) pause() bool { return t.yield(struct{}{}) }

// sleep lets time pass in a background job. The loop must never wait for anything that is slow.
func (t *task) sleep(d time.Duration) {
	c := t.process
	if t == c.loop {
		c.violate("the loop of %s waits for a probe or an eviction", c.name)
	}
	if t.sleepsUntil = c.now.Add(d); d > 0 {
		c.after(d, func() {})
	}
	t.pause()
}
