package action

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// Probe is a question that may be slow to answer, and that changes nothing. The
// coordinator asks it off its loop, and a later decision finds the Answer.
// A decision may repeat a probe: only one with each key is under way at a time.
type Probe interface {
	Action
	Key() ProbeKey
}

// ProbeKey names a question. A new answer replaces the last one with the same key.
type ProbeKey string

// MaxAnswerAge is the age beyond which no decision uses an answer.
const MaxAnswerAge = time.Minute

// Answer is what a probe found.
type Answer struct {
	Probe Probe
	// Asked is when the probe began, so an answer is never taken for newer than it is.
	Asked time.Time
	// Problem is what the probe found wrong. It is nil if all is well.
	Problem error
}

// CheckGates asks Prometheus and the API server whether a gate is closed. A gate that cannot be evaluated is closed.
type CheckGates struct {
	Prometheus policy.Prometheus
	Objects    []policy.ObjectGate
	// LeaseVersion is the Lease's resourceVersion. It shows whether a turn has begun or ended since the question.
	LeaseVersion string
}

// CheckReplacements asks, by dry run, whether the API server would admit a new pod in place of each of these.
type CheckReplacements struct {
	Turn protocol.TurnID
	Node string
	Pods []*cluster.Pod
}

// CheckEviction asks whether the coordinator may still evict pods. Its Problem is the permission that it lacks.
type CheckEviction struct {
	Turn protocol.TurnID
	Node string
}

// FindWarning looks for an object's last warning Event. Its Problem is that Event's message.
type FindWarning struct {
	Namespace string
	Owner     types.UID
}

// CheckSurge asks for the snapshot's SurgeSetup. Its answer is kept there, however old it gets.
type CheckSurge struct{}

// Key implements Probe.
func (CheckSurge) Key() ProbeKey { return "surge" }

// Subject implements Action.
func (CheckSurge) Subject() string { return "" }

// Key implements Probe.
func (CheckGates) Key() ProbeKey { return "gates" }

// Key implements Probe.
func (p CheckReplacements) Key() ProbeKey { return "replacements/" + ProbeKey(p.Turn) }

// Key implements Probe.
func (p CheckEviction) Key() ProbeKey { return "eviction/" + ProbeKey(p.Turn) }

// Key implements Probe.
func (p FindWarning) Key() ProbeKey { return "warning/" + ProbeKey(p.Owner) }

// Subject implements Action.
func (CheckGates) Subject() string { return "" }

// Subject implements Action.
func (p CheckReplacements) Subject() string { return p.Node }

// Subject implements Action.
func (p CheckEviction) Subject() string { return p.Node }

// Subject implements Action.
func (FindWarning) Subject() string { return "" }
