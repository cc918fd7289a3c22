package rollout

import (
	"slices"

	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
)

// withoutBackedOff drops the actions that have failed and are not yet due to be tried again, so that the rest go ahead.
func withoutBackedOff(v view.View, actions []action.Action) []action.Action {
	return slices.DeleteFunc(actions, v.BackedOff)
}
