package rollout

import (
	"fmt"
	"time"

	"github.com/rota/rota/internal/protocol"
)

const gateRetry = 5 * time.Second

// closedGate is the last answer of gates that did not pass.
type closedGate struct {
	cause error
	at    time.Time
	// policy is the one that was asked, so that an edit is tried at once.
	policy string
}

// gates asks Prometheus just before each admission, and at no other point: a
// drained storage node keeps its own alert firing until it is back.
func (d *decider) gates() (open bool, closed *protocol.Condition) {
	prometheus := d.Policy.Gates.Prometheus
	if prometheus.URL == "" {
		return true, nil
	}
	last, asked := d.Memory.gate, fmt.Sprint(prometheus)
	if answer := d.Live.Gates; answer != nil && fmt.Sprint(answer.Asked) == asked {
		if answer.Closed == nil {
			return true, nil
		}
		last = closedGate{answer.Closed, d.now, asked}
	}
	if last.policy != asked || d.reached(last.at.Add(gateRetry)) {
		d.act(CheckGates{prometheus})
	}
	if last.policy != asked {
		return false, nil
	}
	d.out.Memory.gate = last
	return false, new(gateFailing(last.cause))
}
