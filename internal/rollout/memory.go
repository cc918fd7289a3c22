package rollout

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// Memory is what a coordinator has seen of the running turns. It is not
// stored: losing it only restarts a wait or repeats a request.
type Memory struct {
	turns map[protocol.TurnID]*progress
	gate  closedGate
	// taintsResume ends the pause after a full batch.
	taintsResume time.Time
}

type progress struct {
	clearSince   time.Time // of the node, with no pod left to evict
	healthySince time.Time
	// listedOn is the version of the Node when a live pod list was last asked for, and clearOn when one was clear.
	listedOn, clearOn string
	nodeGone          bool
	attempts          map[types.UID]attempt
	warning           warning
}

// warning is the last warning Event of a workload that lacks pods.
type warning struct {
	owner types.UID
	text  string
	due   time.Time // to look again
}

// attempt is the last request for one pod's eviction.
type attempt struct {
	drain.Remaining
	at time.Time
	// budgetVersion is that of the pod's budget when it was asked.
	budgetVersion string
}

// evicted reports whether any eviction has passed.
func (p *progress) evicted() bool {
	for _, asked := range p.attempts {
		if asked.Why == drain.Leaving {
			return true
		}
	}
	return false
}

// remember carries a turn's progress into the next Memory, as a copy to change.
func (d *decider) remember(turn protocol.TurnID) *progress {
	if kept := d.out.Memory.turns[turn]; kept != nil {
		return kept
	}
	kept := &progress{attempts: map[types.UID]attempt{}}
	if old := d.Memory.turns[turn]; old != nil {
		*kept = *old
		kept.attempts = maps.Clone(old.attempts)
	}
	d.out.Memory.turns[turn] = kept
	return kept
}

// NoteEvictions records the answers to an Evict of the same Decision.
func (m Memory) NoteEvictions(evict Evict, result drain.Result) {
	attempts := m.turns[evict.Turn].attempts
	note := func(answer drain.Remaining) {
		asked := attempts[answer.Pod.UID]
		asked.Remaining = answer
		attempts[answer.Pod.UID] = asked
	}
	for _, pod := range evict.Pods {
		note(drain.Remaining{Pod: pod, Why: drain.Leaving}) // unless it remains, it is gone
	}
	for _, answer := range result.Remaining {
		note(answer)
	}
}

// NoteGone records the answer to a FindNode of the same Decision.
func (m Memory) NoteGone(find FindNode) { m.turns[find.Slot.Turn].nodeGone = true }

// NoteWarning records the answer to a FindWarning of the same Decision.
func (m Memory) NoteWarning(find FindWarning, text string) {
	m.turns[find.Turn].warning.text = protocol.Clean(text)
}
