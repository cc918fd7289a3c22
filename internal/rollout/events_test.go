package rollout_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

func TestHostEventsTellEachThingOnce(t *testing.T) {
	now := time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)
	lastWeek := now.AddDate(0, 0, -7)
	node := func(boot protocol.BootID, booted, unplanned time.Time, remasks int) *cluster.Node {
		return &cluster.Node{Report: &protocol.Report{BootID: boot, BootTime: booted, Unplanned: unplanned, Remasks: remasks}}
	}
	old := node("1", lastWeek, lastWeek, 2)
	for name, c := range map[string]struct {
		before, after *cluster.Node
		want          []rollout.EventReason
	}{
		"no news":                     {old, old, nil},
		"a planned reboot":            {old, node("2", now, lastWeek, 0), nil},
		"an unplanned one":            {old, node("2", now, now, 0), []rollout.EventReason{rollout.EventUnplannedReboot}},
		"which took the leader along": {nil, node("2", now, now, 0), []rollout.EventReason{rollout.EventUnplannedReboot}},
		"old news to a new leader":    {nil, old, nil},
		"masked again":                {old, node("1", lastWeek, lastWeek, 3), []rollout.EventReason{rollout.EventRemasked}},
		"masked again in a new boot":  {old, node("2", now, lastWeek, 1), []rollout.EventReason{rollout.EventRemasked}},
	} {
		var got []rollout.EventReason
		for _, event := range rollout.HostEvents(c.before, c.after, now) {
			got = append(got, event.Reason)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
