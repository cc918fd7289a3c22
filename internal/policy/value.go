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

// The errors here finish a sentence that starts with the value.

func newSwitchFormat() format[bool] {
	yes, no := []string{"true", "yes", "y", "on", "1"}, []string{"false", "no", "n", "off", "0"}
	f := scalar(func(text string) (bool, error) {
		text = strings.ToLower(text)
		if !slices.Contains(yes, text) && !slices.Contains(no, text) {
			return false, errors.New("is neither true nor false")
		}
		return slices.Contains(yes, text), nil
	}, asIs)
	f.choices = slices.Concat(yes, no)
	return f
}

// spacedUnit leaves a space between digits alone: "1 5m" is not 15 minutes.
var spacedUnit = regexp.MustCompile(` *([a-z]+) *`)

// longUnit has the letter that stands for each word in a group of its own.
var longUnit = regexp.MustCompile(`(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)(?:ou)?rs?|(d)ays?|(w)eeks?`)

func parseDelay(text string) (time.Duration, error) {
	short := longUnit.ReplaceAllString(strings.ToLower(text), "$1$2$3$4$5")
	delay, err := str2duration.ParseDuration(spacedUnit.ReplaceAllString(short, "$1"))
	if err != nil {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			return 0, errors.New("needs a unit: s, m, h or d")
		}
		return 0, errors.New("is not a duration in s, m, h or d")
	}
	if delay < 0 {
		return 0, errors.New("is negative")
	}
	return delay, nil
}

// parseTimeout refuses zero, which some tools read as "at once" and others as "never".
func parseTimeout(text string) (time.Duration, error) {
	timeout, err := parseDelay(text)
	if err == nil && timeout == 0 {
		return 0, errors.New("would time out at once")
	}
	return timeout, err
}

var wordJoints = strings.NewReplacer("-", "", "–", "", "_", "", " ", "")

// oneOf takes "backOut" and "Back out" for "back-out".
func oneOf[T ~string](choices ...T) format[T] {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	f := scalar(func(text string) (T, error) {
		for _, name := range names {
			if strings.EqualFold(wordJoints.Replace(text), wordJoints.Replace(name)) {
				return T(name), nil
			}
		}
		return "", fmt.Errorf("is not one of %s", strings.Join(names, ", "))
	}, asIs)
	f.choices = names
	return f
}
