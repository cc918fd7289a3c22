package policy_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/test/mutate"
)

func TestWindowsAsPeopleTypeThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"Sat 22:00-02:00": {
			"saturday 22:00 - 2:00", "SAT 10pm–2am", "Saturdays, 10:00\u202fPM to 2:00 a.m.", "Sat. 22.00—02.00", "Sa 2200-0200", "sat 22-02",
			"Sat: 22h-2h", "Sat 22:00:00..02:00:00", "22:00-02:00 Sat", "Sat 22:00 - Sun 02:00", "every Saturday from 22:00 until 2am",
		},
		"Mon-Fri 01:00-05:00":     {"mon – fri 1:00-5:00", "Monday through Friday 1-5am", "weekdays 1am-5am", "Mon,Tues, Wed/Thurs and Fri 01:00-05:00"},
		"Mon,Fri-Sun 13:30-17:00": {"Fri-Mon 1:30-5pm", "weekends & fri mon 13h30-17h00"},
		"22:00-24:00":             {"22:00-00:00", "daily 10pm-midnight", "Sun-Sat 10pm-12am", "every day 22:00-24:00"},
		"Sun 00:00-12:00":         {"Sun 12am-12pm", "Sun 0:00-noon"},
		"Sat-Sun 00:00-24:00":     {"sat,sun 0-24"},
		"10:00-02:00":             {"10am-2am"},
	} {
		for _, text := range append(spellings, want) {
			if got := fmt.Sprint(mustParse(t, "windows: '"+text+"'").Windows); got != "["+want+"]" {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestUnclearWindowsAreRefused(t *testing.T) {
	for want, spellings := range map[string][]string{
		"morning or evening":     {"1-5", "9:00-5:00", "10-2am", "9am-5", "Sat 10:00-2am"},
		"on which day":           {"Sat midnight-2am", "Sat 24:00-02:00"},
		"ends when it starts":    {"00:00-00:00", "Sat 06:00-6am"},
		"not a time of day":      {"22:00-25:00", "22:60-23:00", "13pm-2am", "22:00-24:30", "00:00-22:59:59"},
		"not a day":              {"S 01:00-02:00", "Mon-Wed-Fri 01:00-02:00", "Mon- 01:00-02:00", "not Sat 01:00-02:00", "Sat✓ 01:00-02:00"},
		"from a day to itself":   {"Mon-Mon 01:00-02:00"},
		"the key timeZone":       {"Sat 22:00-02:00 UTC", "Sat 22:00-02:00 Sun"},
		"within 24 hours":        {"Fri 22:00-Mon 02:00", "Sat 01:00-Sun 02:00"},
		"one start time and one": {"Sat 22:00", "0 2 * * 6", "Mon 01:00-02:00, 22:00-23:00"},
		"has no times":           {"Sat", "weekends"},
	} {
		for _, text := range spellings {
			assertRefused(t, "windows: '"+text+"'", want)
		}
	}
}

func TestBlackoutsAsPeopleTypeThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2027-12-24": {
			"2027/12/24", "20271224", "24.12.2027", "12/24/2027", "24 Dec 2027", "December 24th, 2027", "24-DEC-2027",
			"2027-12-24T00:00:00Z", "2027-12-24 00:00:00", "2027–12–24", "2027-12-24..2027-12-24",
		},
		"2028-09-09": {"9/9/2028", "Sept. 9, 2028", "2028-9-9"},
		"2027-12-24..2028-01-02": {
			"2027-12-24 .. 2028-01-02", "2027-12-24 - 2028-01-02", "2027-12-24–2028-01-02", "2027-12-24-2028-01-02",
			"2027-12-24/2028-01-02", "2027-12-24…2028-01-02", "Dec 24, 2027 to Jan 2, 2028",
		},
	} {
		for _, text := range append(spellings, want) {
			if got := fmt.Sprint(mustParse(t, "blackouts: "+text).Blackouts); got != "["+want+"]" {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestUnclearBlackoutsAreRefused(t *testing.T) {
	for want, spellings := range map[string][]string{
		"day or the month first": {"01/02/2028", "2027-12-24..02.01.2028"},
		"ends before it starts":  {"2027-12-24..2027-01-02"},
		"is not a date":          {"2027-02-30", "Dec 24", "24/12/27", "2027-12", "2027-12-24..", "..2027-12-24", "2027-12-24..26", "2027-12-24T18:00:00Z"},
	} {
		for _, text := range spellings {
			assertRefused(t, "blackouts: "+text, want)
		}
	}
}

func FuzzAWindowOpensEachWeekAndReadsBack(f *testing.F) {
	mutate.Seed(f, "Sat 22:00-02:00", "Mon-Fri 1-5am", "weekends & fri 13h30-17h00", "Sat 22:00 - Sun 02:00", "daily 10pm-midnight; Sun 0-24")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := policy.Parse(fmt.Appendf(nil, "{timeZone: Europe/Berlin, windows: %q}", text))
		if err != nil {
			return
		}
		assertReadsBack(t, p)
		now := time.Date(2027, time.January, 9, 12, 0, 0, 0, time.UTC)
		if span, ok := p.Schedule(nil).Next(now); !ok || span.Start.After(now.AddDate(0, 0, 7)) {
			t.Errorf("%v next opens at %v, %t", p.Windows, span, ok)
		}
	})
}

func FuzzABlackoutReadsBack(f *testing.F) {
	mutate.Seed(f, "2027-12-24..2028-01-02", "Dec 24, 2027 to Jan 2, 2028", "24.12.2027; 20280101")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := policy.Parse(fmt.Appendf(nil, "blackouts: %q", text)); err == nil {
			assertReadsBack(t, p)
		}
	})
}
