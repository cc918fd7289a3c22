package coordinator

import (
	"testing"
	"time"

	"github.com/rota/rota/internal/rollout"
)

func TestBusyTurnsPutOffAWholePassOnlyBriefly(t *testing.T) {
	const nodes = 5000
	began, l := time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC), &leader{priority: rollout.High}
	for since := time.Duration(0); since < time.Second; since += 100 * time.Millisecond {
		if got, want := l.putsOffWholePass(began.Add(since), nodes), since < 500*time.Millisecond; got != want {
			t.Errorf("%s after the first of a run of steps, the pass looks only at the turns: %t, want %t", since, got, want)
		}
	}
	if l = (&leader{priority: rollout.Normal}); l.putsOffWholePass(began, nodes) {
		t.Error("a change that may let a turn start gets no look at the waiting nodes")
	}
}
