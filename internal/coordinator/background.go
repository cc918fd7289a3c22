package coordinator

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/pkg/drain"
)

// background tracks the probes and the batches of evictions, which run off the loop because
// they can take many seconds. A job touches no state: the next pass applies its result.
type background struct {
	probing      map[action.ProbeKey]bool
	stopEvicting map[protocol.TurnID]context.CancelFunc

	mu      sync.Mutex
	results []func()
}

// startJob runs a job off the loop. The job returns a function that applies its result.
func (e *Engine) startJob(job func() (apply func())) {
	e.Go(func() {
		apply := job()
		e.background.mu.Lock()
		e.background.results = append(e.background.results, apply)
		e.background.mu.Unlock()
		e.Wake()
	})
}

// collectResults applies what the jobs have found since the last pass, and drops the answers that are too old to use.
func (e *Engine) collectResults() {
	e.background.mu.Lock()
	results := e.background.results
	e.background.results = nil
	e.background.mu.Unlock()
	for _, apply := range results {
		apply()
	}
	maps.DeleteFunc(e.Snapshot.Answers, func(_ action.ProbeKey, answer action.Answer) bool {
		return e.Now().Sub(answer.Asked) > action.MaxAnswerAge
	})
}

// startProbe asks a question, unless one with the same key is under way.
func (e *Engine) startProbe(ctx context.Context, probe action.Probe) {
	key, asked := probe.Key(), e.Now()
	if e.background.probing[key] {
		return
	}
	put(&e.background.probing, key, true)
	e.startJob(func() func() {
		if _, surge := probe.(action.CheckSurge); surge {
			setup := e.API.CheckSurge(ctx)
			return func() {
				delete(e.background.probing, key)
				setup.Asked, e.Snapshot.Surge = asked, &setup
			}
		}
		problem := e.API.Probe(ctx, probe)
		return func() {
			delete(e.background.probing, key)
			put(&e.Snapshot.Answers, key, action.Answer{Probe: probe, Asked: asked, Problem: problem})
		}
	})
}

// startEvictions reads the Node live first, since an eviction has no precondition on
// it: another coordinator may have backed the turn out, and still hold its slot.
func (e *Engine) startEvictions(ctx context.Context, evict action.Evict) error {
	if err := e.readNode(ctx, evict.Node); err != nil {
		return err
	}
	if !e.mayEvict(evict) {
		return ErrConflict
	}
	pods := slices.Clone(e.Snapshot.PodsOn(evict.Node)) // which may be gone from the cache when the answers come
	ctx, stop := context.WithCancel(ctx)
	put(&e.Snapshot.Evicting, evict.Turn, evict)
	put(&e.background.stopEvicting, evict.Turn, stop)
	e.startJob(func() func() {
		defer stop()
		result := e.API.Evict(ctx, evict.Rules, evict.Pods)
		return func() {
			delete(e.Snapshot.Evicting, evict.Turn)
			delete(e.background.stopEvicting, evict.Turn)
			e.memory.Turns.RecordEvictions(evict, result)
			for _, pod := range pods {
				if slices.ContainsFunc(result.Remaining, func(r drain.Remaining) bool { return r.Pod.UID == pod.UID && r.Why == drain.Leaving }) {
					e.Evicted(pod)
				}
			}
		}
	})
	return nil
}

// stopUnwantedEvictions cuts a batch short once its node is no longer being drained.
func (e *Engine) stopUnwantedEvictions() {
	for turn, evict := range e.Snapshot.Evicting {
		if !e.mayEvict(evict) {
			e.background.stopEvicting[turn]()
		}
	}
}

func (e *Engine) mayEvict(evict action.Evict) bool {
	node := e.Snapshot.Node(evict.Node)
	return evict.Orphan || node != nil && node.Cordoned && node.Turn != nil && node.Turn.ID == evict.Turn && (node.Turn.Phase == protocol.Draining || node.Turn.MoveBack.IsOpen())
}

// put sets a key of a map that may still be nil.
func put[Key comparable, Value any](m *map[Key]Value, key Key, value Value) {
	if *m == nil {
		*m = map[Key]Value{}
	}
	(*m)[key] = value
}
