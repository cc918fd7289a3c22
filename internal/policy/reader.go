package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/yamldoc"
)

// A reader sets the keys of a YAML mapping on its target. It parses each value from the
// text as written, because YAML's own conversion would read 010 as the octal number 8.
type reader[S any] struct {
	keys   table[S]
	target *S
	// lines holds the line number of each key and section read so far.
	lines map[string]int
	// failed holds the keys whose values could not be read.
	failed map[string]bool
	// known is a clause that lists the keys of a list's entry. It is empty for the policy itself.
	known string
}

func newReader[S any](keys table[S], target *S) reader[S] {
	return reader[S]{keys: keys, target: target, lines: map[string]int{}, failed: map[string]bool{}}
}

func (r reader[S]) readMapping(prefix string, mapping *yaml.Node) error {
	var faults FileErrors
	for i := 0; i < len(mapping.Content); i += 2 {
		label, value := mapping.Content[i], mapping.Content[i+1]
		faults.add(r.read(prefix+strings.TrimSpace(yamldoc.Resolve(label).Value), label.Line, yamldoc.Resolve(value)))
	}
	return faults.orNil()
}

func (r reader[S]) read(name string, line int, value *yaml.Node) error {
	if k, known := r.keys.named(name); known {
		if err := r.markSet(k.name, line); err != nil {
			return err
		}
		err := k.read(r.target, value)
		var found, faults FileErrors
		found.add(err)
		r.failed[k.name] = err != nil
		for _, fault := range found {
			if bad, ok := errors.AsType[valueError](fault); ok {
				fault = r.keyError(k.name, max(line, bad.line), bad.problem)
			}
			faults.add(fault)
		}
		return faults.orNil()
	}

	child, isSection := r.keys.firstUnder(name)
	if !isSection {
		return fmt.Errorf("line %d: %s", line, r.explainUnknown(name))
	}
	section := child.name[:len(strings.ToLower(name))]
	if value.Kind != yaml.MappingNode && !yamldoc.IsNull(value) {
		return fmt.Errorf("line %d: %s: must be a mapping of keys to values; for example %q", line, section, child.example())
	}
	if value.Kind == yaml.MappingNode && len(value.Content) == 0 && canBeSwitchedOff.MatchString(section) {
		return fmt.Errorf("line %d: %s: is empty, which switches nothing off; leave it out, or give an empty value to each key that this group does without", line, section)
	}
	if err := r.markSet(section, line); err != nil {
		return err
	}
	return r.readMapping(section+".", value)
}

// canBeSwitchedOff matches the sections of a group for which "{}" could mean either none or the policy's.
var canBeSwitchedOff = regexp.MustCompile(`^groups\.(?:gates|hooks)`)

// explainUnknown says what is wrong with a name that is neither a key nor a section.
func (r reader[S]) explainUnknown(name string) string {
	if strings.HasSuffix(name, "<<") {
		return `the merge key "<<" is not supported; an alias may stand for a whole value, as in "drain: *slow"`
	}
	// In "url:https://..." YAML takes the value for part of the key. It may be a secret, so do not quote it.
	name, _, hasColon := strings.Cut(name, ":")
	name = truncate(name)
	nearest, isClose := r.keys.nearest(name)
	switch {
	case hasColon:
		return fmt.Sprintf("%q needs a space after its colon, as in %q", name, nearest.example())
	case !isClose:
		return fmt.Sprintf("unknown key %q; %s", name, cmp.Or(r.known, "docs/policy.md lists the keys"))
	}
	return strings.TrimSuffix(fmt.Sprintf("unknown key %q; the nearest known key is %s, as in %q; %s", name, nearest.name, nearest.example(), r.known), "; ")
}

// markSet records the line that sets a key or section, and returns an error if it was already set.
func (r reader[S]) markSet(name string, line int) error {
	if first, taken := r.lines[name]; taken {
		return fmt.Errorf("line %d: %s: is already set on line %d; keep one of them", line, name, first)
	}
	r.lines[name] = line
	return nil
}

// keyError returns an error with the line, the key, the problem and a valid example.
func (r reader[S]) keyError(name string, line int, problem string) error {
	k, _ := r.keys.named(name)
	return fmt.Errorf("line %d: %s: %s; for example %q", line, name, problem, k.example())
}
