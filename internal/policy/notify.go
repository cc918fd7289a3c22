package policy

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/validation"
)

// parseTarget validates the name of a notification target. Its error never quotes the text,
// because the likely mistake is to give the secret URL itself.
func parseTarget(text string) (string, error) {
	name := dropQuotes(text)
	if len(validation.IsConfigMapKey(name)) > 0 {
		return "", errors.New("must name keys of the Secret rota-notify; put each URL in that Secret, and its key here")
	}
	return name, nil
}
