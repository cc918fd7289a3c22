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

	ordinal = regexp.MustCompile(ordinalExpr)
	ofMonth = regexp.MustCompile(`\b(?:(?:of|in) )?(?:(?:the|each|every|a) )?month(?:ly)?\b`)
	// fromTheEnd is "2nd last" or "second to last", and not a list.
	fromTheEnd = regexp.MustCompile(`\b(?:(?:[2-9]|\d\d+)(?:st|nd|rd|th)|second|third|fourth|next)[ -]+(?:(?:to|from)[ -]+)?(?:the )?last\b`)
	// someMonths is "every 2nd month" or "every 3 months", whose number is not that of a week.
	someMonths = regexp.MustCompile(`(?:` + ordinalExpr + `|\bother) month\b|\bmonths\b|\bquarter`)
	weekRange  = regexp.MustCompile(ordinalExpr + `-(?:the )?` + ordinalExpr)
	// everyOther is "every 2nd Tue", which to many people means once in two weeks.
	everyOther = regexp.MustCompile(`\b(?:every|each) (?:[2-5](?:nd|rd|th)|second|third|fourth|fifth)\b`)
	// bareWeek is "2 Tue", "2. Tue", "2ndTue" or cron's "Tue#2".
	bareWeek = regexp.MustCompile(`#\d|^[1-5](?:\.? | ?(?:st|nd|rd|th) ?)(?:mo|tu|we|th|fr|sa|su)`)
	// weekFiller is an ordinal, with any hyphen that joins it to its weekday, or a word that goes with one.
	weekFiller = regexp.MustCompile(ordinalExpr + `-?|\b(?:the|each)\b`)
)

const ordinalExpr = `\b(?:\d+(?:st|nd|rd|th)|first|second|third|fourth|fifth|last)\b`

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
	case someMonths.MatchString(text):
		return weeks, "", errors.New("skips some months, which Rota does not support: write a window for every month, as in 2nd Tue, and cut months out with blackouts")
	case len(words) == 0 && (monthly || bareWeek.MatchString(text)):
		return weeks, "", errors.New("looks monthly, and so needs an ordinal, a space and a weekday, as in 2nd Tue or last Sat")
	case len(words) == 0:
		return weeks, text, nil
	case fromTheEnd.MatchString(text):
		return weeks, "", errors.New("counts back from the last week of the month, which Rota does not support: for two windows, put a comma between the ordinals, as in 2nd,last Sat")
	case weekRange.MatchString(text):
		return weeks, "", errors.New("has a range of weeks: name each of them, as in 1st,2nd,3rd Sun")
	case everyOther.MatchString(text) && !monthly:
		return weeks, "", errors.New(`could mean every other week, which Rota does not support: for once a month, add "of the month"`)
	}
	rest = weekFiller.ReplaceAllString(ofMonth.ReplaceAllString(text, ""), "")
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
