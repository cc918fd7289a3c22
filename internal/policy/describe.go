package policy

import (
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// KeyInfo describes one key of the policy file. tools/generate builds the JSON schema from it.
type KeyInfo struct {
	// Name has a dot for each level of nesting, as in "drain.timeout" and "groups.name".
	Name string
	// Required is true for a key that every entry of its list must set.
	Required bool
	// Choices lists the words that the key accepts. It is empty if the key is not an enum.
	Choices []string
	// Default is the default value as JSON. The keys of a list's entries have none.
	Default json.RawMessage
	// Accepts reports whether the parser accepts the YAML text as the key's value.
	Accepts func(text string) bool
}

// Keys describes the keys of the policy, apart from those of a list's entries.
func Keys() ([]KeyInfo, error) {
	defaults := Default()
	infos := policyKeys.describe()
	for i, k := range policyKeys {
		var err error
		if infos[i].Default, err = json.Marshal(k.write(&defaults)); err != nil {
			return nil, fmt.Errorf("encoding the default of %s: %w", k.name, err)
		}
	}
	return infos, nil
}

// ListInfo describes a key whose value is a list of mappings.
type ListInfo struct {
	// Entry is the word for one of them.
	Name, Entry string
	Keys        []KeyInfo
	// Shorthand means that an entry may also be a bare string.
	Shorthand bool
	// Shared names the keys of the policy that an entry may set too.
	Shared []string
}

// Lists describes each such key.
func Lists() []ListInfo {
	return []ListInfo{objectEntries.describe(), groupEntries.describe(), targetEntries.describe()}
}

func (t table[S]) describe() []KeyInfo {
	infos := make([]KeyInfo, len(t))
	for i, k := range t {
		infos[i] = KeyInfo{Name: k.name, Choices: slices.Clone(k.choices), Accepts: k.accepts}
	}
	return infos
}

func (k key[S]) accepts(text string) bool {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
		return false
	}
	return k.read(new(S), document.Content[0]) == nil
}
