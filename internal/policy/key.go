package policy

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A key is one setting of the policy file.
type key struct {
	name string
	// sample is a valid value, for error messages.
	sample string
	set    func(p *Policy, text string) error
}

func newKey[T any](name, sample string, parse func(string) (T, error), field func(*Policy) *T) key {
	return key{name: name, sample: sample, set: func(p *Policy, text string) (err error) {
		*field(p), err = parse(text)
		return err
	}}
}

// example is a line of YAML that sets the key.
func (k key) example() string {
	return strings.ReplaceAll(k.name, ".", ": {") + ": " + k.sample + strings.Repeat("}", strings.Count(k.name, "."))
}

func keyNamed(name string) (key, bool) {
	// Not EqualFold: viper must find every key that this does, and it lower-cases.
	name = strings.ToLower(name)
	return firstKey(func(k key) bool { return strings.ToLower(k.name) == name })
}

func firstKeyUnder(section string) (key, bool) {
	prefix := strings.ToLower(section) + "."
	return firstKey(func(k key) bool { return strings.HasPrefix(strings.ToLower(k.name), prefix) })
}

func firstKey(matches func(key) bool) (key, bool) {
	if i := slices.IndexFunc(keys, matches); i >= 0 {
		return keys[i], true
	}
	return key{}, false
}

// nearestKey compares last parts as well as whole names, so that it also finds
// a key that is spelled right but indented wrong.
func nearestKey(name string) key {
	name = strings.ToLower(name)
	lastPart := func(s string) string { return s[strings.LastIndex(s, ".")+1:] }
	distance := func(k key) int {
		known := strings.ToLower(k.name)
		section, _, _ := strings.Cut(known, ".")
		return min(
			levenshtein.ComputeDistance(name, known),
			levenshtein.ComputeDistance(name, section),
			levenshtein.ComputeDistance(lastPart(name), lastPart(known)),
		)
	}
	return slices.MinFunc(keys, func(a, b key) int { return distance(a) - distance(b) })
}
