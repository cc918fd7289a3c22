package sim_test

import (
	"flag"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/sim"
)

var (
	firstSeed   = flag.Uint64("seed", 1, "the first seed")
	seeds       = flag.Uint64("seeds", 40, "how many seeds to run")
	steadySeeds = flag.Uint64("steady", 16, "how many seeds TestForecasts runs")
	traceTail   = flag.Int("tail", 40, "how many lines of a failure's trace to print")
)

// seedsToReachAll is how many it takes for the rarest reason to come up.
const seedsToReachAll = 2000

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1600)) // the heap is tiny, and nearly all garbage
	var mu sync.Mutex
	var taken atomic.Uint64
	var workers sync.WaitGroup
	reached := map[string]int{}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *seeds && !t.Failed(); n = taken.Add(1) {
				seed := *firstSeed + n - 1
				result := sim.Run(seed, false)
				if result.Violation != "" {
					trace := sim.Run(seed, true).Trace
					t.Errorf("seed %d: %s\n%s\nagain: make sim SEED=%[1]d SEEDS=1", seed, result.Violation, strings.Join(trace[max(0, len(trace)-*traceTail):], "\n"))
				}
				mu.Lock()
				for what, count := range result.Reached {
					reached[what] += count
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if t.Failed() || *seeds < seedsToReachAll {
		return
	}
	all := everything(t)
	slices.SortStableFunc(all, func(a, b string) int { return reached[a] - reached[b] })
	for _, what := range all {
		if reached[what] == 0 {
			t.Errorf("never reached: %s", what)
		}
	}
	t.Logf("%d seeds reached %d phases, reasons, faults and events; the rarest was %s, %d times", *seeds, len(all), all[0], reached[all[0]])
}

func everything(t *testing.T) (all []string) {
	source, err := os.ReadFile("../../internal/protocol/reason.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllSubmatch(source, -1) {
		all = append(all, "reason "+string(match[1]))
	}
	for _, phase := range protocol.Phases() {
		all = append(all, "phase "+string(phase))
	}
	for _, fault := range sim.Faults() {
		all = append(all, "fault "+fault)
	}
	for _, event := range sim.Events() {
		all = append(all, "event "+event)
	}
	return all
}

func TestASeedFixesEverything(t *testing.T) {
	for seed := range uint64(5) {
		if first, second := sim.Run(seed, true).Trace, sim.Run(seed, true).Trace; len(first) == 0 || !slices.Equal(first, second) {
			t.Errorf("seed %d gave two traces, of %d and %d lines", seed, len(first), len(second))
		}
	}
}

func TestForecasts(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*steadySeeds; seed++ {
		if result := sim.RunSteady(seed, false); result.Violation != "" {
			trace := sim.RunSteady(seed, true).Trace
			t.Errorf("seed %d: %s\n%s", seed, result.Violation, strings.Join(trace[max(0, len(trace)-*traceTail):], "\n"))
		}
	}
}
