package admission

import (
	"fmt"
	"time"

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

// gateState is what is known of Prometheus's gates. They are neither open nor closed until it has answered.
type gateState struct {
	open   bool
	closed *protocol.Condition
	probes []action.Action
}

// prometheusGates are asked just before each admission, and at no other point: a drained storage
// node keeps its own alert firing until it is back. They are not a row of the table
// checks, since that is read for every waiting node at every decision, and starts no probe.
func (c *Checker) prometheusGates() gateState {
	if c.Policy.Gates.Prometheus.URL == "" {
		return gateState{open: true}
	}
	probe := action.CheckPrometheus{Prometheus: c.Policy.Gates.Prometheus, LeaseVersion: c.Lease.ResourceVersion}
	unknown := gateState{probes: []action.Action{probe}}
	answer := c.Answer(probe, action.MaxAnswerAge)
	if answer == nil {
		return unknown
	}
	switch asked := answer.Probe.(action.CheckPrometheus); {
	case fmt.Sprint(asked.Prometheus) != fmt.Sprint(probe.Prometheus): // the policy has been edited
		return unknown
	case answer.Problem != nil:
		state := gateState{closed: fails(protocol.GateFailing, "A gate is closed: %s. Turns start again once it opens; to go on without it, change gates.prometheus.", phrase.Clause(answer.Problem.Error()))}
		if c.Reached(answer.Asked.Add(gateRetry)) {
			state.probes = unknown.probes
		}
		return state
	case asked.LeaseVersion != probe.LeaseVersion || c.Answer(probe, openGateTTL) == nil: // a turn may have closed a gate since
		return unknown
	}
	return gateState{open: true}
}
