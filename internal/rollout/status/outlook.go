package status

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/admission"
)

const (
	// restPerWork spaces forecasts out so that they take about a fiftieth of the coordinator's time. One with less than freeWork needs no rest.
	restPerWork, freeWork = 100 * time.Microsecond, 1000
	// maxBusyWait is the longest that a forecast waits for a moment in which no turn has a step to take.
	maxBusyWait = 10 * time.Second
	// A finish that has moved by less than leastChange, or by less than one part in changeShare of the time to go, is not worth a new status.
	leastChange, changeShare = 30 * time.Second, 50
)

// Outlook is the last forecast, as far as status and onLate need it.
type Outlook struct {
	Late     admission.Deadlines
	forecast *protocol.Forecast
	starts   map[string]time.Time
	// due is when the next may be made.
	due time.Time
}

// Renew makes a new forecast, unless the last is too recent, or a turn has a step to take. queue is from before the admission.
func (o Outlook) Renew(input Input, queue admission.Queue, busy bool) Outlook {
	now := input.Now()
	switch {
	case len(queue)+len(input.Ledger.Slots()) == 0:
		return Outlook{}
	case o.due.IsZero() && busy:
		o.due = now
		return o
	case input.Stale != nil || !input.Reached(o.due) || busy && now.Sub(o.due) < maxBusyWait:
		return o
	}
	forecast := input.Checker.Forecast(withClosedGates(queue, input.Admission.Queue), input.Turns.Running)
	renewed := Outlook{Late: forecast.Late, starts: map[string]time.Time{}, due: now}
	if forecast.Work > freeWork {
		renewed.due = now.Add(time.Duration(forecast.Work) * restPerWork)
	}
	if forecast.Finish = forecast.Finish.UTC().Round(time.Second); forecast.Forecast != (protocol.Forecast{}) {
		renewed.forecast = &forecast.Forecast
	}
	for _, expected := range forecast.Waiting {
		if expected.Timed {
			renewed.starts[expected.Node.Name] = expected.Start.UTC().Round(time.Second)
		}
	}
	if input.Policy.OnLate == policy.IgnoreWindows && !maps.Equal(o.Late, renewed.Late) {
		input.WakeAt(now.Add(time.Millisecond)) // for the decision that lets them go
	}
	if renewed.isCloseTo(o, now) {
		renewed.forecast, renewed.starts = o.forecast, o.starts
	}
	return renewed
}

// withClosedGates adds what only the admission has found out. The two queues have the same nodes.
func withClosedGates(queue, admitted admission.Queue) admission.Queue {
	queue = slices.Clone(queue)
	for i, candidate := range admitted {
		if candidate.Conditions[0].Reason == protocol.GateFailing {
			queue[i] = candidate
		}
	}
	return queue
}

func (o Outlook) isCloseTo(last Outlook, now time.Time) bool {
	near := func(a, b time.Time) bool { return a.Sub(b).Abs() <= max(leastChange, a.Sub(now)/changeShare) }
	return o.forecast != nil && last.forecast != nil && o.forecast.Unknown == last.forecast.Unknown &&
		near(o.forecast.Finish, last.forecast.Finish) && maps.EqualFunc(o.starts, last.starts, near)
}

// addTo gives each node that still waits its start, and marks those that will be late.
func (o Outlook) addTo(status *protocol.Status, p *policy.Policy) {
	status.Forecast = o.forecast
	var late []string
	for i := range status.Nodes {
		node := &status.Nodes[i]
		if node.Phase == protocol.Idle && node.WantsTurn {
			node.Start = o.starts[node.Name]
		}
		if deadline, found := o.Late[node.Name]; found && node.WantsTurn {
			node.Late, node.Deadline, late = true, deadline, append(late, node.Name)
		}
	}
	if len(late) > 0 && p.OnLate == policy.IgnoreWindows {
		status.Summary += fmt.Sprintf(" To keep patchWithin, the windows do not apply to %s.", phrase.List(late))
	} else if len(late) > 0 {
		status.Summary += fmt.Sprintf(" As things stand, %s will not be patched within patchWithin.", phrase.List(late))
	}
}
