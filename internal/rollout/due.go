package rollout

// This file picks, from all that a decision would like to do, what it does now. The next decision finds the rest again.

import (
	"slices"

	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
)

// maxRequests is the most requests for single nodes that one pass waits for, so that hundreds of turns keep neither a pause nor the status waiting.
const maxRequests = 16

func dueNow(v view.View, actions []action.Action) []action.Action {
	// The order matters. Otherwise, while the write that blocks a version waits for its retry, an admission to that version could take its place.
	actions = withoutBackedOff(v, keepFirstLeaseWrite(actions))
	isCapped := func(a action.Action) bool { return is[action.WriteNode](a) || is[action.ListPods](a) }
	capped := slices.DeleteFunc(slices.Clone(actions), func(a action.Action) bool { return !isCapped(a) })
	if len(capped) <= maxRequests {
		return actions
	}
	// The time picks where to start, so that nodes whose requests hang cannot keep the others from theirs.
	start := int(v.Now().UnixMilli() % int64(len(capped)))
	return append(slices.DeleteFunc(actions, isCapped), slices.Concat(capped[start:], capped[:start])[:maxRequests]...)
}

// keepFirstLeaseWrite drops the later writes to the Lease, since all have the same precondition and only one can succeed.
func keepFirstLeaseWrite(actions []action.Action) []action.Action {
	next := slices.IndexFunc(actions, is[action.WriteLease]) + 1
	return append(actions[:next], slices.DeleteFunc(actions[next:], is[action.WriteLease])...)
}

// withoutBackedOff drops the actions that have failed and are not yet due to be tried again, so that the rest go ahead.
func withoutBackedOff(v view.View, actions []action.Action) []action.Action {
	return slices.DeleteFunc(actions, v.BackedOff)
}

func isWriteOrRead(a action.Action) bool { return !is[action.Evict](a) && !is[action.Probe](a) }

func is[Kind action.Action](a action.Action) bool {
	_, ok := a.(Kind)
	return ok
}
