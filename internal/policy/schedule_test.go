package policy_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rota/rota/internal/policy"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	if text == "" {
		return time.Time{}
	}
	at, err := time.Parse("2006-01-02 15:04Z07", text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestNext(t *testing.T) {
	// In 2027 Berlin's clocks skip 02:00-03:00 on Sunday 28 March, and repeat it on Sunday 31 October.
	const (
		berlin   = "timeZone: Europe/Berlin\n"
		saturday = "windows: Sat 22:00-02:00\n"
		holidays = "blackouts: 2027-12-24..2028-01-02\n"
	)
	for name, test := range map[string]struct{ file, at, start, end string }{
		"no limits":              {"", "2027-01-02 01:00Z", "", ""},
		"windows leave no gap":   {"windows: [06:00-18:00, 18:00-06:00]", "2027-01-02 01:00Z", "", ""},
		"early on its own day":   {saturday, "2027-01-02 01:00Z", "2027-01-02 22:00Z", "2027-01-03 02:00Z"},
		"as it opens":            {saturday, "2027-01-02 22:00Z", "2027-01-02 22:00Z", "2027-01-03 02:00Z"},
		"before midnight":        {saturday, "2027-01-02 23:00Z", "2027-01-02 22:00Z", "2027-01-03 02:00Z"},
		"after midnight":         {saturday, "2027-01-03 01:00Z", "2027-01-02 22:00Z", "2027-01-03 02:00Z"},
		"as it closes":           {saturday, "2027-01-03 02:00Z", "2027-01-09 22:00Z", "2027-01-10 02:00Z"},
		"the morning after":      {"windows: 22:00-04:00", "2027-01-05 09:40Z", "2027-01-05 22:00Z", "2027-01-06 04:00Z"},
		"windows that touch":     {"windows: [Fri 18:00-24:00, Sat-Sun 00:00-24:00, Sun 23:00-06:00]", "2027-01-04 05:00Z", "2027-01-01 18:00Z", "2027-01-04 06:00Z"},
		"a short night":          {berlin + "windows: Sat 22:00-04:00", "2027-03-28 01:00+01", "2027-03-27 22:00+01", "2027-03-28 04:00+02"},
		"a long night":           {berlin + "windows: Sat 22:00-04:00", "2027-10-31 02:30+01", "2027-10-30 22:00+02", "2027-10-31 04:00+01"},
		"a skipped end":          {berlin + saturday, "2027-03-28 01:00+01", "2027-03-27 22:00+01", "2027-03-28 03:00+02"},
		"a repeated end":         {berlin + saturday, "2027-10-31 01:00+02", "2027-10-30 22:00+02", "2027-10-31 02:00+02"},
		"a skipped start":        {berlin + "windows: 02:30-04:00", "2027-03-28 01:00+01", "2027-03-28 03:00+02", "2027-03-28 04:00+02"},
		"a skipped window":       {berlin + "windows: 02:00-03:00", "2027-03-28 01:00+01", "2027-03-29 02:00+02", "2027-03-29 03:00+02"},
		"a skipped gap":          {berlin + "windows: 03:00-02:00", "2027-03-28 01:00+01", "2027-03-27 03:00+01", "2027-03-29 02:00+02"},
		"before a blackout":      {berlin + holidays, "2027-12-01 00:00Z", "", "2027-12-24 00:00+01"},
		"a blackout's last day":  {berlin + holidays, "2028-01-02 23:59+01", "2028-01-03 00:00+01", ""},
		"windows in a blackout":  {saturday + holidays, "2027-12-20 00:00Z", "2028-01-08 22:00Z", "2028-01-09 02:00Z"},
		"a blackout cuts short":  {saturday + "blackouts: 2027-01-03", "2027-01-02 01:00Z", "2027-01-02 22:00Z", "2027-01-03 00:00Z"},
		"a blackout opens later": {saturday + "blackouts: 2027-01-02", "2027-01-02 01:00Z", "2027-01-03 00:00Z", "2027-01-03 02:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			got, ok := mustParse(t, test.file).Schedule(nil).Next(instant(t, test.at))
			if !ok || !got.Start.Equal(instant(t, test.start)) || !got.End.Equal(instant(t, test.end)) {
				t.Errorf("got %v, %t; want %q to %q", got, ok, test.start, test.end)
			}
		})
	}
}

func TestABlackoutForGoodLeavesNoNextSpan(t *testing.T) {
	p := mustParse(t, "{windows: Sat 22:00-02:00, blackouts: 2027-01-01..9999-12-31}")
	if span, ok := p.Schedule(nil).Next(instant(t, "2027-06-01 00:00Z")); ok {
		t.Errorf("got %v", span)
	}
}

func TestAGroupsWindowsReplaceThePolicysButNotItsBlackouts(t *testing.T) {
	p := mustParse(t, `{windows: Mon 01:00-02:00, blackouts: 2027-01-05, groups: [{name: a, selector: a, windows: Tue 01:00-02:00}, {name: b, selector: b}]}`)
	for i, want := range []string{"2027-01-12 01:00Z", "2027-01-04 01:00Z"} {
		if got, _ := p.Schedule(&p.Groups[i]).Next(instant(t, "2027-01-01 00:00Z")); !got.Start.Equal(instant(t, want)) {
			t.Errorf("group %s: got %v, want %s", p.Groups[i].Name, got, want)
		}
	}
}

// allows reports whether the policy allows a turn at a wall-clock time, which is given as a time in UTC.
func allows(p policy.Policy, reading time.Time) bool {
	today := reading.Truncate(24 * time.Hour)
	for _, b := range p.Blackouts {
		if !today.Before(b.First) && !today.After(b.Last) {
			return false
		}
	}
	for _, w := range p.Windows {
		for _, midnight := range []time.Time{today, today.AddDate(0, 0, -1)} {
			if since := reading.Sub(midnight); w.Days[midnight.Weekday()] && w.Start <= since && since < w.End {
				return true
			}
		}
	}
	return len(p.Windows) == 0
}

func TestNextAgreesWithWatchingTheClock(t *testing.T) {
	const step = 30 * time.Minute
	random := rand.New(rand.NewPCG(2, 2))
	for _, change := range []struct{ zone, near string }{
		{"Europe/Berlin", "2027-03-28 00:00Z"}, {"Europe/Berlin", "2027-10-31 00:00Z"},
		{"America/New_York", "2027-03-14 00:00Z"}, {"America/New_York", "2027-11-07 00:00Z"},
		// These clocks change at midnight, by half an hour and by a whole day. The last case has no change, but ends a leap year.
		{"America/Santiago", "2027-04-04 00:00Z"}, {"America/Santiago", "2027-09-05 00:00Z"},
		{"Australia/Lord_Howe", "2027-10-03 00:00Z"}, {"Pacific/Apia", "2011-12-30 00:00Z"}, {"Europe/Berlin", "2040-12-31 00:00Z"},
	} {
		p, near := mustParse(t, "timeZone: "+change.zone), instant(t, change.near)
		for range 25 {
			p.Windows, p.Blackouts = randomWindows(random, step), randomBlackouts(random, near)
			schedule := p.Schedule(nil)
			var latest time.Time
			var previous policy.Span
			var wasOpen bool
			for at := near.AddDate(0, 0, -3); at.Before(near.AddDate(0, 0, 3)); at = at.Add(step) {
				first := latest.IsZero()
				_, offset := at.In(p.TimeZone).Zone()
				// While an hour repeats, the schedule stands still.
				if reading := at.Add(time.Duration(offset) * time.Second); reading.After(latest) {
					latest = reading
				}
				open := allows(p, latest)
				span, ok := schedule.Next(at)
				right := ok && open == !span.Start.After(at)
				switch {
				case first:
				case wasOpen && !open:
					right = right && previous.End.Equal(at)
				default:
					right = right && span.Start.Equal(previous.Start) && span.End.Equal(previous.End)
				}
				if !right {
					t.Fatalf("%s %v %v at %v: open is %t, but got %v after %v", change.zone, p.Windows, p.Blackouts, at, open, span, previous)
				}
				previous, wasOpen = span, open
			}
		}
	}
}

func BenchmarkNext(b *testing.B) {
	for name, file := range map[string]string{"no windows": "", "full": everyKey} {
		p, err := policy.Parse([]byte(file))
		if err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p.Schedule(nil).Next(time.Unix(1.8e9, 0))
			}
		})
	}
}
