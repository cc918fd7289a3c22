package admission

import (
	"fmt"
	"reflect"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

const (
	// gateRetry is between two questions while a gate is closed.
	gateRetry = 5 * time.Second
	// openGateTTL is how long open gates are good for an admission.
	openGateTTL = 10 * time.Second
)

// gateState is what is known of the gates that need a probe. They are neither open nor closed until that has an answer.
type gateState struct {
	open   bool
	closed *protocol.Condition
	probes []action.Action
}

// probedGates are those on Prometheus and on objects. They are asked just before each admission, and at no other point: a drained storage
// node keeps its own alert firing until it is back. They are not a row of the table
// checks, since that is read for every waiting node at every decision, and starts no probe.
func (c *Checker) probedGates(node *cluster.Node) gateState {
	gates := c.Settings(node).Gates
	if gates.Prometheus.URL == "" && len(gates.Objects) == 0 {
		return gateState{open: true}
	}
	probe := action.CheckGates{Prometheus: gates.Prometheus, Objects: gates.Objects, LeaseVersion: c.Lease.ResourceVersion}
	unknown := gateState{probes: []action.Action{probe}}
	answer := c.Answer(probe, action.MaxAnswerAge)
	if answer == nil {
		return unknown
	}
	switch asked := answer.Probe.(action.CheckGates); {
	case fmt.Sprint(asked.Prometheus, asked.Objects) != fmt.Sprint(probe.Prometheus, probe.Objects): // the policy has been edited, or another group is next
		return unknown
	case answer.Problem != nil:
		state := gateState{closed: fails(protocol.GateFailing, "A gate is closed: %s. Turns start again once it opens; to go on without it, change the policy's gates.", phrase.Clause(answer.Problem.Error()))}
		if c.Reached(answer.Asked.Add(gateRetry)) {
			state.probes = unknown.probes
		}
		return state
	case asked.LeaseVersion != probe.LeaseVersion || c.Answer(probe, openGateTTL) == nil: // a turn may have closed a gate since
		return unknown
	}
	return gateState{open: true}
}

// shareGates reports whether two nodes wait for the same gates on Prometheus and on objects.
func (c *Checker) shareGates(a, b *cluster.Node) bool {
	its, theirs := &c.Settings(a).Gates, &c.Settings(b).Gates
	return its == theirs || reflect.DeepEqual(its.Prometheus, theirs.Prometheus) && reflect.DeepEqual(its.Objects, theirs.Objects)
}
