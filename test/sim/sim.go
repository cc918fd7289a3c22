// Package sim runs Rota's own decision code, for coordinator and agent, and the
// coordinator's own way of performing writes, in a simulated cluster. One seed
// fixes the cluster, the policy, every fault and every interleaving.
//
// A run has three parts. Faults strike while a roll goes on. Then they stop, and
// whatever still waits must name a true obstacle. Then a person removes the
// obstacles, and the roll must end. The invariants are checked throughout. A calm
// run has no faults, and is also judged by the five outcomes.
package sim

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// maxSteps is far above any run that ends. More means that something spins.
const maxSteps = 100_000

// Result is what one seed showed.
type Result struct {
	// Violation is the first invariant or outcome that was broken, or empty.
	Violation string
	// Reached counts the phases, reasons, faults and events that came up.
	Reached map[string]int
	// Trace is empty unless it was asked for.
	Trace []string
}

// Run simulates one seed.
func Run(seed uint64, trace bool) Result {
	w := newWorld(seed, trace)
	w.build()
	defer w.stopCoordinators()
	w.runUntil(w.now.Add(w.between(time.Minute, 20*time.Minute)))
	w.faultsLeft = 0
	w.runUntil(w.now.Add(longestFault + 10*time.Minute))
	switch w.pace {
	case oneByOne:
		w.askOverDays()
	case daily:
		w.releaseDaily()
		w.setPolicy(strings.Replace(w.settings.policyText, shortWindow, "", 1))
		w.runUntil(w.now.Add(visitEvery))
	default:
	}
	w.checkObstacles()
	if w.judgeStatus(); w.calm {
		w.runUnattended()
	}
	w.finishRoll()
	return w.Result
}

func newWorld(seed uint64, trace bool) *world {
	return &world{
		rand:    rand.New(rand.NewPCG(seed, 0)),
		now:     epoch,
		tracing: trace,
		Result:  Result{Reached: map[string]int{}},
		turns:   map[turnID]*turnTruth{},
	}
}

func (w *world) stopCoordinators() {
	for _, c := range w.coordinators {
		c.stop()
	}
}

var epoch = time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)

// world is the truth. Rota sees it only through the store.
type world struct {
	Result
	rand    *rand.Rand
	now     time.Time
	timers  timers
	steps   int
	serial  int
	tracing bool

	store
	machines     []*machine
	apps         []*app
	pods         []*pod
	coordinators []*process
	settings     settings

	// calm runs have no faults, and so allow stricter checks.
	calm bool
	// In a steady world, each kind of delay always takes the same time, and forecasts holds all that status has said.
	steady    bool
	forecasts []forecast
	// untidy worlds have apps and nodes of every shape.
	untidy     bool
	pace       pace
	faultsLeft int
	conditions []*condition
	// badVersion fails in the same way wherever it boots.
	badVersion version
	badness    badness
	mishap     mishap

	// What faults have set.
	gateClosed, replacementsRefused, hooksStuck, denied, guarded, blind bool
	prometheusHangs                                                     bool
	// gateLastOpen is when Prometheus last stopped saying that the gates are open.
	gateLastOpen time.Time
	// lostReplies and failedRequests count down the next requests that fail, after or before taking effect.
	lostReplies, failedRequests int

	turns map[turnID]*turnTruth
	// mostHolders is the highest maxUnavailable that any coordinator may still believe in.
	mostHolders                 int
	leaseDeleted, everContinued bool
	badGrants, approvals        int
}

// actor is anything that takes steps as soon as it can. The scheduler picks among those that are ready.
type actor interface {
	ready() bool
	step()
}

// runUntil returns early on a violation.
func (w *world) runUntil(end time.Time) {
	var ready []actor
	for w.Violation == "" {
		if w.steps++; w.steps > maxSteps {
			w.violate("the run never comes to rest")
		}
		ready = ready[:0]
		for _, c := range w.coordinators {
			if c.ready() {
				ready = append(ready, c)
			}
			for _, job := range c.jobs {
				if job.ready() {
					ready = append(ready, job)
				}
			}
		}
		for _, m := range w.machines {
			if m.agent.ready() {
				ready = append(ready, m.agent)
			}
		}
		timerDue := len(w.timers) > 0 && !w.timers[0].at.After(w.now)
		switch {
		case w.faultsLeft > 0 && w.chance(w.settings.faultRate) && (len(w.holders()) > 0 || w.chance(0.2)):
			w.strike()
		case len(ready) > 0 && (!timerDue || w.chance(0.7)):
			pick(w, ready).step()
		case len(w.timers) > 0 && !w.timers[0].at.After(end):
			next := heap.Pop(&w.timers).(timer)
			w.now = next.at
			next.fire()
		default:
			w.now = end
			return
		}
	}
}

type timer struct {
	at     time.Time
	serial int
	fire   func()
}

type timers []timer

func (t timers) Len() int      { return len(t) }
func (t timers) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)   { *t = append(*t, x.(timer)) }

func (t timers) Less(i, j int) bool {
	return t[i].at.Before(t[j].at) || t[i].at.Equal(t[j].at) && t[i].serial < t[j].serial
}

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}

func (w *world) after(d time.Duration, fire func()) {
	heap.Push(&w.timers, timer{w.now.Add(max(d, 0)), w.next(), fire})
}

// soon is at once as often as not, so that the event races with Rota's steps.
func (w *world) soon(most time.Duration, fire func()) {
	w.after(w.between(-most, most), fire)
}

func (w *world) next() int {
	w.serial++
	return w.serial
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

func (w *world) between(least, most time.Duration) time.Duration {
	if w.steady {
		return most / 2
	}
	return (least + time.Duration(w.rand.Int64N(int64(most-least)+1))).Truncate(time.Second)
}

func pick[T any](w *world, choices []T) T { return choices[w.rand.IntN(len(choices))] }

func oneOf[T any](w *world, choices ...T) T { return pick(w, choices) }

func (w *world) logf(format string, args ...any) {
	if w.tracing && w.Violation == "" {
		w.Trace = append(w.Trace, w.now.Format("15:04:05 ")+fmt.Sprintf(format, args...))
	}
}

func (w *world) violate(format string, args ...any) {
	if w.Violation == "" {
		w.describe()
		w.logf("VIOLATION: "+format, args...)
		w.Violation = fmt.Sprintf(format, args...)
	}
}

// holders is the truth about the slots, which are none while the Lease is missing.
func (w *world) holders() (slots slots) {
	if w.lease != nil {
		return w.lease.Slots
	}
	return nil
}

func (w *world) named(name string) *machine {
	for _, m := range w.machines {
		if m.name == name {
			return m
		}
	}
	panic("no machine " + name)
}
