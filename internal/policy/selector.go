package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// ParseSelector reads a label selector as kubectl's -l takes it. It refuses an
// empty one, which would match everything. The caller should print the text
// before an error, which reads like "is not a label selector".
func ParseSelector(text string) (labels.Selector, error) {
	// A label cannot contain a quote, so it is safe to drop those in a selector such as app="db".
	selector, err := labels.Parse(dropQuotes(text))
	if err != nil && strings.Count(text, "(") != strings.Count(text, ")") {
		return nil, errors.New("is not a label selector, as its parentheses do not pair up; in a YAML list within brackets, put quotes around a selector that has a comma")
	}
	if err != nil {
		return nil, fmt.Errorf("is not a label selector (%s)", oneLine(err.Error()))
	}
	if selector.Empty() {
		return nil, errors.New("is an empty selector, which would match everything")
	}
	if key := contradictedKey(selector); key != "" {
		return nil, fmt.Errorf(`can never match, since a comma means "and"; for either value, write "%s in (a,b)"`, key)
	}
	return selector, nil
}

// parseWaitSelector reads an entry of drain.waitFor. That key's name invites a switch or a duration,
// which would be taken for the name of a label, and match no pod.
func parseWaitSelector(text string) (labels.Selector, error) {
	if _, err := ParseDelay(text); err == nil || slices.Contains(boolFormat.choices, strings.ToLower(text)) {
		return nil, errors.New("is not a selector of the pods to wait for; the time to wait goes in drain.maxWait")
	}
	return ParseSelector(text)
}

// contradictedKey gives a label of which a selector asks what no value, and no absence, can satisfy.
func contradictedKey(selector labels.Selector) string {
	requirements, _ := selector.Requirements()
	byKey := map[string]labels.Requirements{}
	for _, requirement := range requirements {
		byKey[requirement.Key()] = append(byKey[requirement.Key()], requirement)
	}
	for _, requirement := range requirements {
		key, operator := requirement.Key(), requirement.Operator()
		about := labels.NewSelector().Add(byKey[key]...)
		satisfies := func(value string) bool { return about.Matches(labels.Set{key: value}) }
		listsValues := operator == selection.Equals || operator == selection.DoubleEquals || operator == selection.In
		if listsValues && !slices.ContainsFunc(requirement.ValuesUnsorted(), satisfies) || operator == selection.DoesNotExist && !about.Matches(labels.Set{}) {
			return key
		}
	}
	return ""
}
