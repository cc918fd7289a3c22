package policy

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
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
	return selector, nil
}
