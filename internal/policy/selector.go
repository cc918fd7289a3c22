package policy

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// ParseSelector reads a label selector as kubectl's -l takes it. It refuses an
// empty one, which would match everything. The caller should print the text
// before an error, which reads like "is not a label selector".
func ParseSelector(text string) (labels.Selector, error) {
	// A label cannot contain a quote, so it is safe to drop those in a selector such as app="db".
	selector, err := labels.Parse(dropQuotes(text))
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
