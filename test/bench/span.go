package main

import (
	"slices"
	"time"
)

type span struct{ start, end time.Time }

type spans []span

func (all spans) lengths() (lengths samples) {
	for _, s := range all {
		lengths.addTime(s.end.Sub(s.start))
	}
	return lengths
}

// covered is how much of a span lies within any of these, which may overlap.
func (all spans) covered(within span) (total time.Duration) {
	reached := within.start
	for _, s := range slices.SortedFunc(slices.Values(all), func(a, b span) int { return a.start.Compare(b.start) }) {
		if added := min(s.end.Sub(reached), s.end.Sub(s.start), within.end.Sub(reached), within.end.Sub(s.start)); added > 0 {
			total, reached = total+added, s.end
		}
	}
	return total
}
