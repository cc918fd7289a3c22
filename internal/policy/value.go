package policy

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// The errors here finish a sentence that starts with the value.

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, errors.New("is neither true nor false")
}

// spacedUnit leaves a space between digits alone: "1 5m" is not 15 minutes.
var spacedUnit = regexp.MustCompile(` *([a-z]+) *`)

func parseDelay(text string) (time.Duration, error) {
	delay, err := str2duration.ParseDuration(spacedUnit.ReplaceAllString(strings.ToLower(text), "$1"))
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
