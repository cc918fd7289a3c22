package policy

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
)

// ParseSelector reads a label selector as kubectl's -l takes it. It refuses an
// empty one, which would match everything. An error finishes a sentence that
// starts with the text.
func ParseSelector(text string) (labels.Selector, error) {
	// No label holds a quote, so each one is stray, as in app="db".
	selector, err := labels.Parse(dropQuotes(text))
	if err != nil {
		return nil, fmt.Errorf("is not a label selector (%s)", plain(err.Error()))
	}
	if selector.Empty() {
		return nil, errors.New("is an empty selector, which would match everything")
	}
	return selector, nil
}
