package policy

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// maxBlackoutSize is twice the longest spelling. It bounds the search for the middle of a range.
const maxBlackoutSize = 100

var (
	// Not the comma of "Dec 24, 2027".
	betweenBlackouts = regexp.MustCompile(`(?:\d{4}|\d[-/.]\d\d?) *([,;\n]\s*)`)
	dateRangeMark    = regexp.MustCompile(rangeMark.String() + `|/`)
	// Tools that turn YAML into JSON write a bare date as its midnight in UTC.
	yamlMidnight = regexp.MustCompile(`[t ]00:00:00(?:\.0+)?(?:z|\+00:00| \+0000 utc)?$`)
	dateFiller   = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b|(sep)t\b|[\p{Pd}−/.,]`)

	// All the layouts that fit a date must agree on it.
	dateLayouts = []string{
		"2006 1 2", "20060102", "2 1 2006", "1 2 2006",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2", "2006 January 2",
	}

	errNotADate      = errors.New("is not a date, or two with .. between them; each needs its day, month and full year, and no time")
	errAmbiguousDate = errors.New("could have the day or the month first: write year-month-day")
)

// String returns the canonical form, such as "2027-12-24..2028-01-02".
func (b Blackout) String() string {
	if b.First.Equal(b.Last) {
		return b.First.Format(time.DateOnly)
	}
	return b.First.Format(time.DateOnly) + ".." + b.Last.Format(time.DateOnly)
}

func parseBlackout(text string) (Blackout, error) {
	if len(text) > maxBlackoutSize {
		return Blackout{}, errNotADate
	}
	text = strings.ToLower(text)
	date, err := parseDate(text)
	if !errors.Is(err, errNotADate) {
		return Blackout{date, date}, err
	}
	// A dash or a slash may be within a date or between two, so try each.
	for _, mark := range dateRangeMark.FindAllStringIndex(text, -1) {
		first, firstErr := parseDate(text[:mark[0]])
		last, lastErr := parseDate(text[mark[1]:])
		switch err := errors.Join(firstErr, lastErr); {
		case errors.Is(err, errNotADate):
		case err != nil:
			return Blackout{}, errAmbiguousDate
		case last.Before(first):
			return Blackout{}, errors.New("ends before it starts")
		default:
			return Blackout{first, last}, nil
		}
	}
	return Blackout{}, errNotADate
}

func parseDate(text string) (time.Time, error) {
	text = yamlMidnight.ReplaceAllString(strings.TrimSpace(text), "")
	// "2027-12-24.." is a range that lacks an end, not one day.
	if text != strings.Trim(text, ".…/-–—") {
		return time.Time{}, errNotADate
	}
	text = strings.Join(strings.Fields(dateFiller.ReplaceAllString(text, "$1$2 ")), " ")
	var date time.Time
	for _, layout := range dateLayouts {
		switch reading, err := time.Parse(layout, text); {
		case err != nil || reading.Year() < 1970:
		case !date.IsZero() && !date.Equal(reading):
			return time.Time{}, errAmbiguousDate
		default:
			date = reading
		}
	}
	if date.IsZero() {
		return date, errNotADate
	}
	return date, nil
}
