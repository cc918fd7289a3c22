package rollout_test

import (
	"testing"
	"time"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

// BenchmarkPlan forecasts a turn for each of 5,000 nodes. The target is under 3 s.
func BenchmarkPlan(b *testing.B) {
	for _, c := range []struct{ name, policy string }{
		{"all queued", "{}"},
		{"nightly windows", "{windows: 01:00-05:00, timeZone: Europe/Berlin, maxUnavailable: 5%, patchWithin: 7d}"},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := large{need: protocol.NeedUpdate, serving: true}.snapshot()
			var err error
			if s.Policy, err = policy.Parse([]byte(c.policy)); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				if plan := rollout.Plan(s, time.Now()); len(plan.Turns) != 5000 || plan.Finish.IsZero() {
					b.Fatalf("%d turns are planned, with the forecast %+v", len(plan.Turns), plan.Forecast)
				}
			}
		})
	}
}
