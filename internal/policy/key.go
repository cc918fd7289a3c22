package policy

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// A key is one setting of S, which is Policy, or an entry of one of its lists.
type key[S any] struct {
	// name has a dot for each level of nesting.
	name string
	// sample is a valid value, for error messages.
	sample string
	// choices lists the words that an enum accepts, for the JSON schema.
	choices []string
	read    func(*S, *yaml.Node) error
	// write returns the value in canonical form, for encoding/json.
	write func(*S) any
	// assign copies the value from one S to another.
	assign func(to, from *S)
	// isInherited, unless it is nil, reports whether the value comes from elsewhere. It is then not written.
	isInherited func(*S) bool
}

func newKey[S, T any](name, sample string, f format[T], field func(*S) *T) key[S] {
	return key[S]{
		name: name, sample: sample, choices: f.choices,
		read: func(s *S, node *yaml.Node) (err error) {
			*field(s), err = f.read(node)
			return err
		},
		write:  func(s *S) any { return f.write(*field(s)) },
		assign: func(to, from *S) { *field(to) = *field(from) },
	}
}

// embed returns the keys of one part of S as keys of S, with a prefix before their names.
func embed[S, Part any](keys table[Part], prefix string, part func(*S) *Part) (embedded table[S]) {
	for _, k := range keys {
		embedded = append(embedded, key[S]{
			name: prefix + k.name, sample: k.sample, choices: k.choices,
			read:   func(s *S, node *yaml.Node) error { return k.read(part(s), node) },
			write:  func(s *S) any { return k.write(part(s)) },
			assign: func(to, from *S) { k.assign(part(to), part(from)) },
		})
	}
	return embedded
}

// example returns a line of YAML that sets the key.
func (k key[S]) example() string {
	name := k.name
	for _, list := range []string{groupPrefix, objectPrefix, notifyPrefix} {
		name = strings.TrimPrefix(name, list)
	}
	return strings.ReplaceAll(name, ".", ": {") + ": " + k.sample + strings.Repeat("}", strings.Count(name, "."))
}

// A table lists every key of S.
type table[S any] []key[S]

func (t table[S]) named(name string) (key[S], bool) {
	name = strings.ToLower(name)
	return t.first(func(k key[S]) bool { return strings.ToLower(k.name) == name })
}

func (t table[S]) firstUnder(section string) (key[S], bool) {
	prefix := strings.ToLower(section) + "."
	return t.first(func(k key[S]) bool { return strings.HasPrefix(strings.ToLower(k.name), prefix) })
}

// namesUnder lists the keys and sections that come right after a prefix which all the keys have.
func (t table[S]) namesUnder(prefix string) []string {
	names := make([]string, len(t))
	for i, k := range t {
		names[i], _, _ = strings.Cut(strings.TrimPrefix(k.name, prefix), ".")
	}
	return slices.Compact(names)
}

func (t table[S]) first(matches func(key[S]) bool) (key[S], bool) {
	if i := slices.IndexFunc(t, matches); i >= 0 {
		return t[i], true
	}
	return key[S]{}, false
}

// nearest returns the key to suggest for an unknown name. It compares the parts between dots as
// well as whole names, so that it also finds a key that is spelled right but indented wrong.
// It also reports whether that key is close enough to be what was meant.
func (t table[S]) nearest(name string) (nearest key[S], isClose bool) {
	name = strings.ToLower(name)
	lastPart := func(s string) string { return s[strings.LastIndex(s, ".")+1:] }
	distance := func(k key[S]) int {
		known := strings.ToLower(k.name)
		// Distances are doubled, and 1 is added for a part, so that a whole name wins a tie.
		least := 2 * levenshtein.ComputeDistance(name, known)
		for part := range strings.SplitSeq(known, ".") {
			least = min(least, 2*levenshtein.ComputeDistance(lastPart(name), part)+1)
			if len(lastPart(name)) > 3 && strings.Contains(part, lastPart(name)) { // a word of it counts as one typo
				least = min(least, 3)
			}
		}
		return least
	}
	nearest = slices.MinFunc(t, func(a, b key[S]) int { return distance(a) - distance(b) })
	return nearest, distance(nearest)/2 <= (len(lastPart(name))+1)/3
}

// canonical returns every key of s, nested as in a file.
func (t table[S]) canonical(s *S, prefix string) map[string]any {
	root := map[string]any{}
	for _, k := range t {
		if k.isInherited != nil && k.isInherited(s) {
			continue
		}
		path := strings.Split(strings.TrimPrefix(k.name, prefix), ".")
		section := root
		for _, name := range path[:len(path)-1] {
			inner, made := section[name].(map[string]any)
			if !made {
				inner = map[string]any{}
				section[name] = inner
			}
			section = inner
		}
		section[path[len(path)-1]] = k.write(s)
	}
	return root
}
