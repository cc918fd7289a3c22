package policy

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// maxBlackoutSize is twice the length of the longest valid blackout. It limits the work of
// parseBlackout, which tries every possible separator of a range.
const maxBlackoutSize = 100

var (
	// blackoutSeparator splits a list of blackouts. It does not match the comma in "Dec 24, 2027".
	blackoutSeparator  = regexp.MustCompile(`(?:\d{4}|\d[-/.]\d\d?) *([,;\n]\s*)`)
	dateRangeSeparator = regexp.MustCompile(rangeSeparator.String() + `|/`)
	// yamlMidnight matches the time that tools add to a bare date when they convert YAML to JSON.
	yamlMidnight = regexp.MustCompile(`[t ]00:00:00(?:\.0+)?(?:z|\+00:00| \+0000 utc)?$`)
	// dateFiller matches what the layouts leave out: punctuation, the "th" of "24th" and the "t" of "Sept".
	dateFiller = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b|(sep)t\b|[\p{Pd}−/.,]`)

	// A date is ambiguous, and so refused, if two of these layouts read it differently.
	dateLayouts = []string{
		"2006 1 2", "20060102", "2 1 2006", "1 2 2006",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2", "2006 January 2",
	}

	errNotADate      = errors.New("is not a date, or a range of two dates with .. between them; each needs its day, month and full year, and no time")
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
	// A dash or a slash can be part of a date or separate two dates, so try each one as the separator.
	for _, mark := range dateRangeSeparator.FindAllStringIndex(text, -1) {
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
