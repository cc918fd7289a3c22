package policy_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/rota/rota/test/assert"
)

func TestMonthlyWindowsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"2nd Tue 02:00-04:00":                          "2nd Tue 02:00-04:00",
		"Second Tuesday 2-4am":                         "2nd Tue 02:00-04:00",
		"the 2ND tuesday of every month, 02:00-04:00":  "2nd Tue 02:00-04:00",
		"02:00-04:00 on the second Tuesday each month": "2nd Tue 02:00-04:00",
		"last Sat 22:00-02:00":                         "last Sat 22:00-02:00",
		"monthly, last Saturday 22:00 to Sun 02:00":    "last Sat 22:00-02:00",
		"1st and 3rd Sun 00:00-24:00":                  "1st,3rd Sun 00:00-24:00",
		"2nd-Tue at 02:00-04:00":                       "2nd Tue 02:00-04:00",
		"every last Sat 22:00-02:00":                   "last Sat 22:00-02:00",
		"each first Sunday 01:00-05:00":                "1st Sun 01:00-05:00",
		"every 2nd Tue of the month 02:00-04:00":       "2nd Tue 02:00-04:00",
	} {
		p := mustParse(t, "windows: "+strconv.Quote(text))
		assert.Equal(t, text, p.Windows[0].String(), want)
		assertReadsBack(t, p)
	}
	assert.Equal(t, "windows in one string", len(mustParse(t, "windows: Sat 01:00-02:00, 2nd Tue 02:00-04:00; last Fri 01:00-02:00").Windows), 3)
	assertRefused(t, "windows: every 2nd Tue 02:00-04:00", "every other week")
	for days, cause := range map[string]string{
		"each second Tue":              "every other week",
		"2nd Tue every 2nd month":      "skips some months",
		"1st Sun every third month":    "skips some months",
		"1st Sun of every other month": "skips some months",
		"1st Sun every 3 months":       "skips some months",
		"1st-3rd Sun":                  "a range of weeks",
		"first to last Sun":            "a range of weeks",
		"next to last Sat":             "counts back",
		"monthly Tue":                  "needs an ordinal",
		"Tue#2":                        "needs an ordinal",
		"2. Tue":                       "needs an ordinal",
		"2ndTue":                       "needs an ordinal",
	} {
		assertRefused(t, "windows: "+days+" 02:00-04:00", cause)
	}
	assertRefused(t, "windows: 15th 02:00-04:00", "not a date")
	assertRefused(t, "windows: 1st 02:00-04:00", "must name one weekday")
	assertRefused(t, "windows: 2nd last Sat 02:00-04:00", "counts back")
	assertRefused(t, "windows: second-to-last Sat 02:00-04:00", "counts back")
	assertRefused(t, "windows: last weekend 02:00-04:00", "must name one weekday")
}

func TestMonthlyWindowsOpenOnTheirDays(t *testing.T) {
	for windows, want := range map[string][]string{
		"[2nd Tue 02:00-04:00]":                  {"01-12 02:00 to 01-12 04:00", "02-09 02:00 to 02-09 04:00", "03-09 02:00 to 03-09 04:00"},
		"[last Sat 22:00-02:00]":                 {"01-30 22:00 to 01-31 02:00", "02-27 22:00 to 02-28 02:00", "03-27 22:00 to 03-28 03:00"}, // the clocks go forward
		"[5th Mon 01:00-02:00]":                  {"03-29 01:00 to 03-29 02:00", "05-31 01:00 to 05-31 02:00", "08-30 01:00 to 08-30 02:00"},
		"[1st Sat 22:00-03:00, Sun 01:00-02:00]": {"01-02 22:00 to 01-03 03:00", "01-10 01:00 to 01-10 02:00", "01-17 01:00 to 01-17 02:00"},
	} {
		p := mustParse(t, "{timeZone: Europe/Berlin, windows: "+windows+"}")
		var got []string
		for from := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC); len(got) < len(want); {
			span, _ := p.Schedule(nil).Next(from)
			got, from = append(got, span.Start.In(p.TimeZone).Format("01-02 15:04")+" to "+span.End.In(p.TimeZone).Format("01-02 15:04")), span.End
		}
		assert.Equal(t, windows, got, want)
	}
}
