package policy

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/validation"
)

// parseTarget never repeats the text, which may be the very URL that belongs in the Secret.
func parseTarget(text string) (string, error) {
	name := dropQuotes(text)
	if len(validation.IsConfigMapKey(name)) > 0 {
		return "", errors.New("takes the names of keys in Secret rota-notify; a URL is a secret, and belongs there")
	}
	return name, nil
}
