package policy

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// lastWeek is the index in Window.Weeks of a month's last such day.
const lastWeek = 5

var (
	weekNames = []string{"1st", "2nd", "3rd", "4th", "5th", "last"}
	weekWords = []string{"first", "second", "third", "fourth", "fifth", "last"}

	ordinal = regexp.MustCompile(`\b(?:\d+(?:st|nd|rd|th)|first|second|third|fourth|fifth|last)\b`)
	ofMonth = regexp.MustCompile(`\b(?:(?:of|in) )?(?:(?:the|each|every|a) )?month(?:ly)?\b`)
	// fromTheEnd is "2nd last" or "second to last", and not a list.
	fromTheEnd = regexp.MustCompile(`\b(?:\d+(?:st|nd|rd|th)|second|third|fourth)[ -]+(?:(?:to|from)[ -]+)?(?:the )?last\b`)
	filler     = regexp.MustCompile(`\bthe\b`)
)

// cutWeeks takes the ordinals, such as "2nd" and "last", out of a window's text, which must be in lower case.
func cutWeeks(text string) (weeks [6]bool, rest string, _ error) {
	words := ordinal.FindAllString(text, -1)
	for _, word := range words {
		at := max(slices.Index(weekNames, word), slices.Index(weekWords, word))
		if at < 0 {
			return weeks, "", errors.New("has an ordinal that is not one of 1st to 5th, or last: a monthly window names a weekday, as in 2nd Tue, and not a date")
		}
		weeks[at] = true
	}
	switch monthly := ofMonth.MatchString(text); {
	case len(words) == 0:
		return weeks, text, nil
	case fromTheEnd.MatchString(text):
		return weeks, "", errors.New("counts back from the last week of the month, which Rota does not support: for two windows, put a comma between the ordinals, as in 2nd,last Sat")
	case strings.Contains(text, "every") && !monthly:
		return weeks, "", errors.New(`could mean every other week, which Rota does not support: for once a month, leave out "every"`)
	}
	rest = filler.ReplaceAllString(ordinal.ReplaceAllString(ofMonth.ReplaceAllString(text, ""), ""), "")
	return weeks, strings.Join(strings.Fields(rest), " "), nil
}

// checkMonthly refuses several weekdays, because the first Sunday of a month can come before its first Saturday.
func (w Window) checkMonthly() error {
	if days := slices.DeleteFunc(slices.Clone(w.Days[:]), func(on bool) bool { return !on }); !w.isWeekly() && len(days) != 1 {
		return errors.New("is monthly, and so must name one weekday, as in 2nd Tue: write a window for each day")
	}
	return nil
}

func formatWeeks(weeks [6]bool) string {
	var names []string
	for i, on := range weeks {
		if on {
			names = append(names, weekNames[i])
		}
	}
	return strings.Join(names, ",")
}
