package rollout

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
)

// No request succeeds here, so each decision would like to make all of them again.
func TestPassesShareOutTheRequestsForNodes(t *testing.T) {
	const nodes, passes = 100, 100
	wanted := []action.Action{action.ListNodes{}}
	for i := range nodes {
		wanted = append(wanted, action.ListPods{Node: fmt.Sprint("node-", i)})
	}
	served, now := map[string]bool{}, time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)
	for range passes {
		now = now.Add(15*time.Second + 7*time.Millisecond)
		due := dueNow(view.New(view.Snapshot{}, now), slices.Clone(wanted))
		if len(due) != 17 || !slices.ContainsFunc(due, is[action.ListNodes]) {
			t.Fatalf("a pass should list the Nodes and make 16 requests for single nodes, but it makes %v", due)
		}
		for _, request := range due {
			if list, ok := request.(action.ListPods); ok {
				served[list.Node] = true
			}
		}
	}
	if len(served) != nodes {
		t.Errorf("only %d of %d nodes had a request in %d passes", len(served), nodes, passes)
	}
}
