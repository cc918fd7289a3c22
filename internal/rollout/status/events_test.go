package status_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/status"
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
		want          []status.EventReason
	}{
		"no news":                     {old, old, nil},
		"a planned reboot":            {old, node("2", now, lastWeek, 0), nil},
		"an unplanned one":            {old, node("2", now, now, 0), []status.EventReason{status.EventUnplannedReboot}},
		"which took the leader along": {nil, node("2", now, now, 0), []status.EventReason{status.EventUnplannedReboot}},
		"old news to a new leader":    {nil, old, nil},
		"masked again":                {old, node("1", lastWeek, lastWeek, 3), []status.EventReason{status.EventRemasked}},
		"masked again in a new boot":  {old, node("2", now, lastWeek, 1), []status.EventReason{status.EventRemasked}},
	} {
		var got []status.EventReason
		for _, event := range status.HostEvents(c.before, c.after, now) {
			got = append(got, event.Reason)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
