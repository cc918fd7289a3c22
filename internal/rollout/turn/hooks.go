package turn

import (
	"slices"
	"strings"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// startHook sets the hook's label on an edit. It clears the hook's annotations in
// the same write, so that no answer from an earlier turn can pass.
func startHook(after *cluster.Node, hook protocol.Hook, keys []string) {
	endHook(after)
	if len(keys) == 0 {
		return
	}
	after.Labels[protocol.KeyHook], after.Turn.Marks.Hooks = string(hook), keys
	for _, key := range keys {
		delete(after.Annotations, key)
	}
}

func endHook(after *cluster.Node) {
	delete(after.Labels, protocol.KeyHook)
	for _, key := range after.Turn.Marks.Hooks {
		delete(after.Annotations, key)
	}
	after.Turn.Marks.Hooks = nil
}

// awaitHook gives the hook's annotations that are not yet true, and the step that waits
// for them. If the policy has gained one since the hook started, that step starts it again.
func (t turn) awaitHook(hook protocol.Hook, keys []string) (s step, unanswered []string) {
	started := t.node.Labels[protocol.KeyHook] == string(hook) &&
		!slices.ContainsFunc(keys, func(key string) bool { return !slices.Contains(t.record.Marks.Hooks, key) })
	unanswered = slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return started && strings.EqualFold(protocol.Unquote(t.node.Annotations[key]), "true")
	})
	if len(unanswered) == 0 {
		return step{}, nil
	}
	s.condition = protocol.NewCondition(protocol.AwaitingHook,
		"Waiting for the %s hook to annotate the node with %s set to true; if that lasts, check the hook's pod.", hook, phrase.List(unanswered))
	if !started {
		after := t.edit(t.record.Phase)
		startHook(after, hook, keys)
		s.actions = []action.Action{t.write(action.Amend, after)}
	}
	return s, unanswered
}
