package policy

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// An Amount is a number of nodes, or a percentage of them.
type Amount struct {
	Value   int
	Percent bool
}

// Of returns the amount as a number of nodes, rounded down.
func (a Amount) Of(total int) int {
	if a.Percent {
		return total * a.Value / 100
	}
	return a.Value
}

func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.Value) + "%"
	}
	return strconv.Itoa(a.Value)
}

// MarshalJSON writes a number as a number, and a percentage as a string.
func (a Amount) MarshalJSON() ([]byte, error) {
	if a.Percent {
		return json.Marshal(a.String())
	}
	return json.Marshal(a.Value)
}

func parseAmount(text string) (Amount, error) {
	number, percent := strings.CutSuffix(text, "%")
	// Accept "2.0" but no more zeros than that, because "1.000" means a thousand in much of the world.
	value, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(number), ".0"))
	switch {
	case err != nil:
		return Amount{}, errors.New("is neither a whole number nor a whole percentage")
	case value < 0:
		return Amount{}, errors.New("is negative")
	case percent && value > 100:
		return Amount{}, errors.New("is over 100%")
	}
	return Amount{Value: value, Percent: percent}, nil
}

func parseMaxUnavailable(text string) (Amount, error) {
	amount, err := parseAmount(text)
	if err == nil && amount.Value == 0 {
		return Amount{}, errors.New(`would give no node a turn; to stop the roll, set "paused: true" and keep this at 1 or more`)
	}
	return amount, err
}
