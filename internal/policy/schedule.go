package policy

import (
	"cmp"
	"slices"
	"time"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// HorizonYears is how far ahead Next looks.
	HorizonYears = 10
)

// A Window is a range of wall-clock time that repeats every week, or every month.
type Window struct {
	// Weeks, unless it is zero, picks among a month's days of that weekday: the first to the fifth, and then the last.
	Weeks [6]bool
	// Days holds the days on which the window starts, indexed by time.Weekday.
	Days [7]bool
	// Start and End are wall-clock times, counted from midnight at the start of the day.
	// End is always after Start, so it is over 24 hours if the window ends on the next day.
	Start, End time.Duration
}

// A Blackout is a range of whole days, including the last. First and Last are stored as
// midnight in UTC, and stand for those dates in the policy's time zone.
type Blackout struct {
	First, Last time.Time
}

// A Span runs from Start up to, but not including, End. A zero Start means
// that it has always been open, and a zero End that it never closes.
type Span struct {
	Start, End time.Time
}

// A Schedule says when turns are allowed. The zero Schedule always allows them.
type Schedule struct {
	zone *time.Location
	// weekly holds the windows as wall-clock times in the week of firstSunday.
	// Both it and monthly are empty if there are no windows, or if the weekly ones cover the whole week.
	weekly    []Span
	monthly   []Window
	blackouts []Span
}

// firstSunday starts the reference week. Wall-clock times are stored as times in UTC,
// where every day has 24 hours, so that daylight saving time does not affect sums.
var firstSunday = time.Date(1970, time.January, 4, 0, 0, 0, 0, time.UTC)

// Schedule returns the schedule of a group's nodes or, given nil, of the nodes in no group.
func (p Policy) Schedule(group *Group) Schedule {
	windows := p.Windows
	if group != nil && len(group.Windows) > 0 {
		windows = group.Windows
	}
	s := p.Blackout()
	if weekly := weeklySpans(windows); len(weekly) != 1 || weekly[0].End.Sub(weekly[0].Start) < week {
		s.weekly, s.monthly = weekly, slices.DeleteFunc(slices.Clone(windows), Window.isWeekly)
	}
	return s
}

// Blackout returns the schedule of a node that ignores windows, which is open at all times but in a blackout.
func (p Policy) Blackout() Schedule {
	s := Schedule{zone: cmp.Or(p.TimeZone, time.UTC)}
	for _, b := range p.Blackouts {
		s.blackouts = append(s.blackouts, s.toInstants(Span{b.First, b.Last.Add(day)}))
	}
	s.blackouts = merge(s.blackouts)
	return s
}

func weeklySpans(windows []Window) []Span {
	var spans []Span
	add := func(start, end time.Duration) {
		spans = append(spans, Span{firstSunday.Add(start), firstSunday.Add(end)})
	}
	for _, w := range windows {
		for weekday, starts := range w.Days {
			if !starts || !w.isWeekly() {
				continue
			}
			midnight := time.Duration(weekday) * day
			add(midnight+w.Start, min(midnight+w.End, week))
			if overhang := midnight + w.End - week; overhang > 0 {
				add(0, overhang)
			}
		}
	}
	return merge(spans)
}

func (w Window) isWeekly() bool { return w.Weeks == [6]bool{} }

// startsOn reports whether a monthly window starts on a date.
func (w Window) startsOn(date time.Time) bool {
	isLast := date.Add(week).Month() != date.Month()
	return w.Days[date.Weekday()] && (w.Weeks[(date.Day()-1)/7] || isLast && w.Weeks[lastWeek])
}

// wallTimesOfWeek gives the windows that start in the week of a Sunday, in order.
func (s Schedule) wallTimesOfWeek(sunday time.Time) (spans []Span) {
	for _, w := range s.weekly {
		spans = append(spans, Span{sunday.Add(w.Start.Sub(firstSunday)), sunday.Add(w.End.Sub(firstSunday))})
	}
	for _, w := range s.monthly {
		for date := sunday; date.Before(sunday.Add(week)); date = date.Add(day) {
			if w.startsOn(date) {
				spans = append(spans, Span{date.Add(w.Start), date.Add(w.End)})
			}
		}
	}
	return merge(spans)
}

// merge sorts spans and joins those that touch.
func merge(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return a.Start.Compare(b.Start) })
	merged := spans[:0]
	for _, span := range spans {
		switch last := len(merged) - 1; {
		case last < 0 || span.Start.After(merged[last].End):
			merged = append(merged, span)
		case span.End.After(merged[last].End):
			merged[last].End = span.End
		}
	}
	return merged
}

// Next returns the first span of allowed time that ends after t, with
// windows joined where they touch and blackouts cut out. It is open at t unless
// it starts after t. ok is false if none starts within ten years.
func (s Schedule) Next(t time.Time) (span Span, ok bool) {
	// Find the first gap between blackouts that overlaps a window, and then trim the window to that gap.
	var gap Span
	from := t
	span = s.nextWindow(from)
	for _, blackout := range s.blackouts {
		if blackout.Start.After(from) && blackout.Start.After(span.Start) {
			gap.End = blackout.Start
			break
		}
		gap.Start = blackout.End
		if blackout.End.After(from) {
			from = blackout.End
			span = s.nextWindow(from)
		}
	}
	if gap.Start.After(span.Start) {
		span.Start = gap.Start
	}
	if !gap.End.IsZero() && (span.End.IsZero() || gap.End.Before(span.End)) {
		span.End = gap.End
	}
	if span.Start.After(t.AddDate(HorizonYears, 0, 0)) {
		return Span{}, false
	}
	return span, true
}

// nextWindow is Next without the blackouts.
func (s Schedule) nextWindow(t time.Time) Span {
	if len(s.weekly)+len(s.monthly) == 0 {
		return Span{}
	}
	local := t.In(s.zone)
	// Start two weeks back, because an hour that daylight saving time skips can join one week's span to the next.
	sunday := time.Date(local.Year(), local.Month(), local.Day()-int(local.Weekday())-14, 0, 0, 0, 0, time.UTC)
	var found Span
	// Each window comes round within months, so the loop runs out only if monthly windows between them leave no time closed.
	for end := t.AddDate(HorizonYears, 0, 0); sunday.Before(end); sunday = sunday.Add(week) {
		for _, wallTimes := range s.wallTimesOfWeek(sunday) {
			switch next := s.toInstants(wallTimes); {
			case next.Start.Equal(next.End): // A clock change skips this whole window.
			case !next.Start.After(found.End):
				found.End = slices.MaxFunc([]time.Time{found.End, next.End}, time.Time.Compare)
			case found.End.After(t):
				return found
			default:
				found = next
			}
		}
	}
	return Span{}
}

// toInstants converts a span of wall-clock times to the instants at which they occur in the schedule's zone.
func (s Schedule) toInstants(wallTimes Span) Span {
	return Span{s.firstInstant(wallTimes.Start), s.firstInstant(wallTimes.End)}
}

// firstInstant returns when the zone's clocks first reach or pass a wall-clock time. It does not use
// time.Date, whose result is unspecified for a time that a clock change skips or repeats.
func (s Schedule) firstInstant(wallTime time.Time) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(s.zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offsetAt(wallTime.Add(-day))
	instant := wallTime.Add(-before).In(s.zone)
	after := offsetAt(instant)
	if after == before {
		return instant
	}
	if corrected := wallTime.Add(-after); offsetAt(corrected) == after {
		return corrected.In(s.zone)
	}
	jump, _ := instant.ZoneBounds()
	return jump
}
