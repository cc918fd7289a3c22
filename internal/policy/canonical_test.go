package policy_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/rota/rota/internal/policy"
)

func assertReadsBack(t *testing.T, p policy.Policy) {
	t.Helper()
	written, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	assertParses(t, string(written), p)
}

func TestTheDefaultsAreWrittenWithEveryKey(t *testing.T) {
	want, err := yaml.YAMLToJSON([]byte(everyDefault))
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(policy.Default())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Error(diff)
	}
}

func randomWindows(random *rand.Rand, step time.Duration) []policy.Window {
	var windows []policy.Window
	for range random.IntN(4) {
		steps := int(24 * time.Hour / step)
		w := policy.Window{Start: time.Duration(random.IntN(steps)) * step}
		w.End = w.Start + time.Duration(1+random.IntN(steps-1))*step
		if random.IntN(8) == 0 {
			w.Start, w.End = 0, 24*time.Hour
		}
		for range 1 + random.IntN(14) {
			w.Days[random.IntN(7)] = true
		}
		windows = append(windows, w)
	}
	return windows
}

func randomBlackouts(random *rand.Rand, near time.Time) []policy.Blackout {
	var blackouts []policy.Blackout
	for range random.IntN(4) {
		first := time.Date(near.Year(), near.Month(), near.Day()+random.IntN(14)-7, 0, 0, 0, 0, time.UTC)
		blackouts = append(blackouts, policy.Blackout{First: first, Last: first.AddDate(0, 0, random.IntN(3))})
	}
	return blackouts
}

func TestWhatIsWrittenReadsBackTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		p := fullPolicy(t)
		if random.IntN(2) == 0 {
			p = policy.Default()
		}
		p.MaxUnavailable = policy.Amount{Value: 1 + random.IntN(100), Percent: random.IntN(2) == 0}
		p.MinVersionAge = time.Duration(random.Int64N(1 << random.IntN(56)))
		p.Windows = randomWindows(random, time.Minute)
		p.Blackouts = randomBlackouts(random, time.Unix(1e9+random.Int64N(2e9), 0).UTC())
		assertReadsBack(t, p)

		asYAML, err := yaml.Marshal(p)
		if err != nil {
			t.Fatal(err)
		}
		assertParses(t, string(asYAML), p)
	}
}
