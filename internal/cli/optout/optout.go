// Package optout decides, one step at a time, how a node leaves Rota. It does no I/O
// and takes the time as an argument; the opt-out command performs the steps.
//
// A node is held and labelled rota/managed=restore. Once its turn has ended and its agent
// has restored the host, all of Rota's keys but the hold are erased. If the label then
// stays away for a few seconds, the hold is removed too.
package optout

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/turn"
)

// labelGracePeriod is long enough for a controller that watches Nodes to put the label back.
const labelGracePeriod = 5 * time.Second

// State is how far one node's opt-out has got. The zero State is the start.
type State struct {
	// relabelled is true once the node has been seen or made to have rota/managed=restore.
	relabelled bool
	// erased is when Rota's keys were removed. It is zero until then.
	erased time.Time
	// summary tells the user what state the node and its host were left in.
	summary string
}

// An Outcome says where a step leaves the opt-out.
type Outcome int

// The outcomes. After Waiting and Erased, the caller reads the node again and takes another step.
const (
	// Waiting means that the coordinator or the agent has to act first.
	Waiting Outcome = iota
	// Erased means that only the hold is left, while the label is watched.
	Erased
	// Done means that the node has no trace of Rota.
	Done
	// LabelPutBack means that something else set rota/managed again. The node stays held.
	LabelPutBack
	// Refused means that the node cannot be cleaned safely. Step.Err says why.
	Refused
)

// A Step is the next thing to do for one node.
type Step struct {
	Outcome Outcome
	// After is what the Node should be changed to. It may be the same as before.
	After *cluster.Node
	// Next is the state once After has been written.
	Next State
	// Wait is set with Waiting.
	Wait Wait
	// Summary is set with Erased and Done, and is for the user.
	Summary string
	// Err is set with Refused.
	Err error
}

// Step decides what to do next. The Lease must have been read after the node, and is nil if Rota has been uninstalled.
func (s State) Step(node *cluster.Node, lease *cluster.Lease, now time.Time) Step {
	mode, labelled := node.Mode()
	clean, goingDown := turn.Erase(node)
	erased := !s.erased.IsZero()
	// A node with no label and no report has no agent that could restore its host.
	hasAgent := labelled || node.Report != nil || node.ReportErr != nil
	var wait Wait
	if lease != nil {
		wait = waitOf(node, lease)
	}

	step := Step{After: node.Edit(), Next: s}
	switch {
	case labelled && (erased || s.relabelled && mode != protocol.ModeRestore):
		step.Outcome = LabelPutBack
		if !node.UserAnnotation(protocol.KeyHold).Set || OwnsHold(node) {
			setHold(step.After, "something put "+protocol.KeyManaged+" back during an opt-out")
		}
	case node.TurnErr != nil:
		step.Outcome = Refused
		step.Err = fmt.Errorf("cannot read %s on node %s: %w; upgrade this plugin to the coordinator's version, or else uncordon the node if that is safe and remove the annotation by hand",
			protocol.KeyTurn, node.Name, node.TurnErr)
	case !erased && !HasTraces(node):
		step.Outcome, step.Summary = Done, "has no trace of Rota, so nothing changed"
	case lease != nil && hasAgent && mode != protocol.ModeRestore:
		step.Outcome, step.Wait = Waiting, wait
		step.After, step.Next = withHold(node, node), State{relabelled: true}
		step.After.Labels[protocol.KeyManaged] = string(protocol.ModeRestore)
	case wait.kind == waitTurn || hasAgent && wait.kind != waitNothing:
		step.Outcome, step.Wait, step.Next.relabelled = Waiting, wait, labelled
	case !erased:
		step.Next.erased, step.Next.summary = now, strings.Join(summarize(node, clean, goingDown), "; ")
		step.Outcome, step.After, step.Summary = Erased, withHold(clean, node), step.Next.summary
	case now.Sub(s.erased) >= labelGracePeriod:
		step.Outcome, step.After, step.Summary = Done, clean, s.summary
	default: // Erase again, because a coordinator with a stale cache may have written once more.
		step.Outcome, step.After, step.Summary = Erased, withHold(clean, node), s.summary
	}
	return step
}

// Advance returns the state after a step that was written at the given time. The grace
// period starts at the write, which in a large cluster comes long after the read.
func (s State) Advance(step Step, written time.Time) State {
	next := step.Next
	if next.erased.After(s.erased) {
		next.erased = written
	}
	return next
}

// HasTraces reports whether an opt-out would have anything to remove from the Node.
func HasTraces(node *cluster.Node) bool {
	clean, _ := turn.Erase(node)
	return !reflect.DeepEqual(node.Edit(), clean)
}
