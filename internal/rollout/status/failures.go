package status

import (
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// withFailures adds to a node's conditions the requests for it that keep failing, as they do when an
// admission webhook guards Nodes. Such a failure comes first, unless it is of a taint or ends a surge, which no
// drain waits for. With an empty subject, it does the same for the conditions of the whole cluster.
func (d *describer) withFailures(subject string, conditions []protocol.Condition) []protocol.Condition {
	for _, failure := range d.Failures {
		if d.shownUnder(failure) != subject || !failure.Lasting() || d.Reached(failure.Expiry()) {
			continue
		}
		failing := []protocol.Condition{protocol.NewCondition(protocol.RequestFailing,
			"A request of the coordinator keeps failing (%s). It keeps trying; look for an admission webhook or policy that refuses it.", phrase.Clause(failure.Err.Error()))}
		if failure.Step == action.Taint || failure.Pod != (cluster.Key{}) && failure.Step != action.Detach {
			conditions = slices.Concat(conditions, failing)
		} else {
			// The node is not making progress, whatever step the decision would like it to take.
			conditions = slices.Concat(failing, slices.DeleteFunc(slices.Clone(conditions), func(c protocol.Condition) bool { return c.Reason == protocol.InProgress }))
		}
	}
	return conditions
}

// shownUnder is the failure's subject, unless that is a deleted Node whose slot cannot be freed. That holds up the whole cluster.
func (d *describer) shownUnder(failure action.Failure) string {
	if d.Node(failure.Subject) == nil && slices.Contains(d.Turns.Holders, failure.Subject) {
		return ""
	}
	return failure.Subject
}
