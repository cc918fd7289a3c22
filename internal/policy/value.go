package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// The errors in this file are printed after the value, as in: "-2m" is negative.

func newBoolFormat() format[bool] {
	yes, no := []string{"true", "yes", "y", "on", "1"}, []string{"false", "no", "n", "off", "0"}
	f := scalar(func(text string) (bool, error) {
		text = strings.ToLower(text)
		if !slices.Contains(yes, text) && !slices.Contains(no, text) {
			return false, errors.New("is neither true nor false")
		}
		return slices.Contains(yes, text), nil
	}, identity)
	f.choices = slices.Concat(yes, no)
	return f
}

// spacedUnit matches a unit and the spaces around it. It does not match a space
// between digits, so that "1 5m" is not read as 15 minutes.
var spacedUnit = regexp.MustCompile(` *([a-z]+) *`)

// longUnit matches a unit that is spelled out, such as "minutes", and captures its first letter.
var longUnit = regexp.MustCompile(`(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)(?:ou)?rs?|(d)ays?|(w)(?:ee)?ks?`)

// calendarUnit matches months and years, which have no fixed length.
var calendarUnit = regexp.MustCompile(`(?i)\d *(?:mo|mth|y)`)

// ParseDelay reads a duration as people type it, such as "90s" or "3 days". The caller should print the text before an error.
func ParseDelay(text string) (time.Duration, error) {
	short := longUnit.ReplaceAllString(strings.ToLower(text), "$1$2$3$4$5")
	delay, err := str2duration.ParseDuration(spacedUnit.ReplaceAllString(short, "$1"))
	if err != nil {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			return 0, errors.New("needs a unit: s, m, h or d")
		}
		if calendarUnit.MatchString(text) {
			return 0, errors.New("is in months or years, whose length varies: give days, as in 30d")
		}
		return 0, errors.New("is not a duration in s, m, h or d")
	}
	if delay < 0 {
		return 0, errors.New("is negative")
	}
	return delay, nil
}

var capitalM = regexp.MustCompile(`^[\d.]+ *M$`)

// parseLongDelay reads a duration that is usually days or weeks, where "1M" is as likely to mean a month as a minute.
func parseLongDelay(text string) (time.Duration, error) {
	if capitalM.MatchString(text) {
		return 0, errors.New("could be months or minutes: give days, as in 30d, or write min")
	}
	return ParseDelay(text)
}

// parseTimeout reads a duration. It refuses zero, which some tools read as "at once" and others as "never".
func parseTimeout(text string) (time.Duration, error) {
	timeout, err := ParseDelay(text)
	if err == nil && timeout == 0 {
		return 0, errors.New("would time out at once")
	}
	return timeout, err
}

var choiceSeparator = regexp.MustCompile(`[\p{Pd}−_ ]`)

// oneOf returns the format of an enum. It ignores letter case and word separators,
// so "backOut" and "Back out" both mean "back-out".
func oneOf[T ~string](choices ...T) format[T] {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	f := scalar(func(text string) (T, error) {
		for _, name := range names {
			if strings.EqualFold(choiceSeparator.ReplaceAllString(text, ""), strings.ReplaceAll(name, "-", "")) {
				return T(name), nil
			}
		}
		return "", fmt.Errorf("is not one of %s", strings.Join(names, ", "))
	}, identity)
	f.choices = names
	return f
}
