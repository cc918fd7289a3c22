package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const clockExpr = `\d[\d:.h]*(?: ?[ap]\.?m\b\.?)?|noon|midnight`

var (
	// windowSeparator splits a list of windows. It matches only between a time and a letter or an ordinal,
	// so that it does not split the days of "Sat, Sun 01:00-05:00".
	windowSeparator = regexp.MustCompile(`(?i)(?:\d|[ap]\.?m\.?|noon|midnight) *([,;\n]\s*)(?:[a-z]|[1-5](?:st|nd|rd|th))`)
	rangeSeparator  = regexp.MustCompile(` ?(?:[\p{Pd}−]+|\.{2,}|…|\b(?:to|through|thru|until)\b) ?`)
	// windowPattern captures the leading days, the start, the day of the end, the end, and any trailing days.
	windowPattern = regexp.MustCompile(`^(\D*?)(` + clockExpr + `)-(?:([a-z]+)\.? )??(` + clockExpr + `)(\D*)$`)
	clockPattern  = regexp.MustCompile(`^(\d\d?)(?:[:.h]?([0-5]\d)(?::00)?|h)?(?: ?([ap])\.?m\.?)?$`)
)

// String returns the canonical form, such as "Mon-Fri 22:00-02:00".
func (w Window) String() string {
	end := w.End
	if end > day {
		end -= day
	}
	format := func(d time.Duration) string { return fmt.Sprintf("%02d:%02d", int(d.Hours()), int(d.Minutes())%60) }
	return strings.TrimSpace(formatWeeks(w.Weeks) + " " + formatDays(w.Days) + " " + format(w.Start) + "-" + format(end))
}

func parseWindow(text string) (Window, error) {
	text = rangeSeparator.ReplaceAllString(strings.Join(strings.Fields(strings.ToLower(text)), " "), "-")
	weeks, text, err := cutWeeks(text)
	if err != nil {
		return Window{}, err
	}
	parts := windowPattern.FindStringSubmatch(text)
	if parts == nil {
		if _, err := parseDays(text); err == nil {
			return Window{}, errors.New("has no times: a whole day is 00:00-24:00, and a window with a comma needs quotes inside [ ]")
		}
		return Window{}, errors.New("is not a window: write the days, then one start time and one end time")
	}
	dayText, start, endDay, end, trailing := parts[1], parts[2], parts[3], parts[4], parts[5]
	if _, err := parseDays(trailing); err != nil || (dayText != "" && trailing != "") {
		return Window{}, errors.New("has extra text after its end time: put the days first, and set the zone with the key timeZone")
	}
	w := Window{Weeks: weeks}
	if w.Days, err = parseDays(dayText + trailing); err != nil {
		return Window{}, err
	}
	if w.Start, w.End, err = parseHours(start, end); err != nil {
		return Window{}, err
	}
	if endDay != "" {
		last, err := parseDay(endDay)
		if err != nil {
			return Window{}, err
		}
		endOffset := int(w.End / day)
		var only [7]bool
		only[(int(last)+7-endOffset)%7] = true
		if w.Days != only {
			return Window{}, errors.New("must end within 24 hours of its start: write one window for each day; adjacent windows are merged")
		}
	}
	return w, w.checkMonthly()
}

// A clock is a time of day as it was typed.
type clock struct {
	hour, minute int
	// meridiem is "a" for am, "p" for pm, or empty if neither was given.
	meridiem string
	// padded is set if the hour has two digits.
	padded, hasMinutes bool
}

func parseClock(text string) (clock, error) {
	switch text {
	case "noon":
		return clock{hour: 12, meridiem: "p"}, nil
	case "midnight":
		return clock{hour: 12, meridiem: "a"}, nil
	case "23:59:59": // which people write for the end of the day
		return clock{hour: 24, padded: true, hasMinutes: true}, nil
	}
	if parts := clockPattern.FindStringSubmatch(text); parts != nil {
		c := clock{meridiem: parts[3], padded: len(parts[1]) == 2, hasMinutes: parts[2] != ""}
		c.hour, _ = strconv.Atoi(parts[1])
		c.minute, _ = strconv.Atoi(parts[2])
		if c.sinceMidnight() <= day && (c.meridiem == "" || (1 <= c.hour && c.hour <= 12)) {
			return c, nil
		}
	}
	return clock{}, fmt.Errorf("has %q, which is not a time of day in hours and minutes", truncate(text))
}

func (c clock) sinceMidnight() time.Duration {
	hour := c.hour
	switch c.meridiem {
	case "a":
		hour %= 12
	case "p":
		hour = hour%12 + 12
	}
	return time.Duration(hour)*time.Hour + time.Duration(c.minute)*time.Minute
}

// ambiguous reports whether the time could be from a 12-hour clock, with its am or pm left off.
func (c clock) ambiguous() bool {
	return c.meridiem == "" && 1 <= c.hour && c.hour <= 12 && (c.hour >= 10 || !c.padded)
}

func parseHours(startText, endText string) (start, end time.Duration, err error) {
	from, err := parseClock(startText)
	if err != nil {
		return 0, 0, err
	}
	to, err := parseClock(endText)
	if err != nil {
		return 0, 0, err
	}
	if from.ambiguous() && to.meridiem != "" && from.sinceMidnight()%(day/2) < to.sinceMidnight()%(day/2) {
		from.meridiem = to.meridiem // As in "1-5am".
	}
	start, end = from.sinceMidnight(), to.sinceMidnight()
	bothAmbiguous := from.ambiguous() && to.ambiguous()
	switch {
	case from.ambiguous() && to.meridiem != "", // "10-2am"
		to.ambiguous() && from.meridiem != "",      // "9am-5"
		bothAmbiguous && !from.hasMinutes,          // "1-5"
		bothAmbiguous && end < start && !to.padded: // "9:00-5:00"
		return 0, 0, errors.New("could be morning or evening: give am or pm at both ends, or two-digit 24-hour times")
	case start == day || startText == "midnight":
		return 0, 0, errors.New("leaves it unclear on which day it starts: write 00:00 with the day that is beginning")
	case start == end:
		return 0, 0, errors.New("ends when it starts: a whole day is 00:00-24:00")
	case end < start:
		end += day
	}
	return start, end, nil
}
