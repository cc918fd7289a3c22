package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	everyDay = [7]bool{true, true, true, true, true, true, true}

	dayAliases = strings.NewReplacer(
		"every day", "mon-sun", "everyday", "mon-sun", "daily", "mon-sun", "*", "mon-sun",
		"weekdays", "mon-fri", "weekday", "mon-fri", "weekends", "sat-sun", "weekend", "sat-sun",
		".", "",
	)
	daySeparator = regexp.MustCompile(`[,:;/&+@]|\b(?:and|every|on|at|from)\b`)
)

// parseDays reads a list of days and ranges, such as "mon-wed, sat". The text must be in lower case,
// with a plain "-" in each range. Text that names no day means every day.
func parseDays(text string) ([7]bool, error) {
	var days [7]bool
	for item := range strings.FieldsSeq(daySeparator.ReplaceAllString(dayAliases.Replace(text), " ")) {
		firstText, lastText, isRange := strings.Cut(item, "-")
		first, err := parseDay(firstText)
		if err != nil {
			return days, err
		}
		last := first
		if isRange {
			if last, err = parseDay(lastText); err != nil {
				return days, err
			}
			if last == first {
				return days, errors.New("has a range from a day to itself: name it once, or name no days for all of them")
			}
		}
		for d := first; d != last; d = (d + 1) % 7 {
			days[d] = true
		}
		days[last] = true
	}
	if days == [7]bool{} {
		return everyDay, nil
	}
	return days, nil
}

func parseDay(text string) (time.Weekday, error) {
	for d := time.Sunday; d <= time.Saturday; d++ {
		// Any prefix of two letters or more identifies a day. The "s" allows plurals, such as "mondays".
		if len(text) >= 2 && strings.HasPrefix(strings.ToLower(d.String())+"s", text) {
			return d, nil
		}
	}
	return 0, fmt.Errorf("has %q, which is not a day from Mon to Sun", truncate(text))
}

func formatDays(days [7]bool) string {
	if days == everyDay {
		return ""
	}
	// Days are numbered here from Monday as 1 to Sunday as 7, so that a weekend prints as "Sat-Sun".
	name := func(d int) string { return time.Weekday(d % 7).String()[:3] }
	var runs []string
	for d := 1; d <= 7; d++ {
		if !days[d%7] {
			continue
		}
		first := d
		for d < 7 && days[(d+1)%7] {
			d++
		}
		if d == first {
			runs = append(runs, name(d))
		} else {
			runs = append(runs, name(first)+"-"+name(d))
		}
	}
	return strings.Join(runs, ",")
}
