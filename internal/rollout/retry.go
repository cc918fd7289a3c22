package rollout

import (
	"slices"

	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
)

// withoutBackedOff drops the actions that have failed and are not yet due to be tried
// again, so that the rest go ahead. It also gives the failures of all the actions, due or not.
func withoutBackedOff(v view.View, actions []action.Action) (due []action.Action, failures []action.Failure) {
	due = slices.DeleteFunc(actions, func(a action.Action) (waits bool) {
		for _, failure := range v.Failures {
			if failure.Covers(a) {
				failures = append(failures, failure)
				waits = !v.Reached(failure.RetryAt()) || waits
			}
		}
		return waits
	})
	return due, failures
}
