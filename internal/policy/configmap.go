package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

// ParseConfigMap reads the policy from the data of its ConfigMap. `kubectl create configmap --from-file`
// names a key after its file, so the error for a missing key names those that are there.
func ParseConfigMap(data map[string]string) (Policy, error) {
	text, found := data[protocol.ConfigKey]
	switch {
	case found:
		return Parse([]byte(text))
	case len(data) > 0:
		return Default(), fmt.Errorf("it has no key %s, only %s; create it with --from-file=%[1]s=FILE", protocol.ConfigKey, phrase.List(slices.Sorted(maps.Keys(data))))
	}
	return Default(), fmt.Errorf("it has no key %s; add that key, with an empty value for the default policy", protocol.ConfigKey)
}
