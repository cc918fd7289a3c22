package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// unit is how a figure is printed.
type unit string

const (
	seconds   unit = "%.2f s"
	ratio     unit = "%.2f x"
	number    unit = "%.0f"
	fraction  unit = "%.2f"
	perSecond unit = "%.2f/s"
	mebibytes unit = "%.1f MiB"
	kibibytes unit = "%.0f KiB"
	cores     unit = "%.3f cores"
)

func (u unit) of(value float64) string { return fmt.Sprintf(string(u), value) }

// samples are repeated measurements of one thing.
type samples []float64

func (s *samples) addTime(d time.Duration) { *s = append(*s, d.Seconds()) }

// quantile is by nearest rank, so it is always a value that was measured.
func (s samples) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[max(0, int(math.Ceil(q*float64(len(s))))-1)]
}

func (s samples) median() float64 { return s.quantile(0.5) }

// over pairs two contenders round by round, which cancels the machine's drift.
func (s samples) over(floor samples) (ratios samples) {
	for i := range s {
		ratios = append(ratios, s[i]/floor[i])
	}
	return ratios
}

// report prints each figure as it comes. A missed target is a finding, not an error.
type report struct{ targets, met int }

// noTarget is for a figure that only informs.
var noTarget = math.NaN()

func (r *report) figure(name string, u unit, value, target float64) {
	r.line(name, u.of(value), u, value, target)
}

func (r *report) spread(name string, u unit, s samples, target float64) {
	number, _, _ := strings.Cut(string(u), " ")
	text := fmt.Sprintf("%s (%s to %s, n=%d)", u.of(s.median()), unit(number).of(slices.Min(s)), unit(number).of(slices.Max(s)), len(s))
	r.line(name, text, u, s.median(), target)
}

func (r *report) line(name, text string, u unit, value, target float64) {
	var verdict string
	if !math.IsNaN(target) {
		r.targets++
		if verdict = "MISSES " + u.of(target); value <= target {
			r.met++
			verdict = "within " + u.of(target)
		}
	}
	fmt.Println(strings.TrimRight(fmt.Sprintf("  %-58s %-34s %s", name, text, verdict), " "))
}
