package policy

import (
	"errors"
	"fmt"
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
		// In "url:https://..." YAML takes the value for part of the key. It may be a secret, so do not quote it.
		if before, _, found := strings.Cut(name, ":"); found {
			nearest, _ := r.keys.nearest(truncate(before))
			return fmt.Errorf("line %d: %q needs a space after its colon, as in %q", line, truncate(before), nearest.example())
		}
		nearest, isClose := r.keys.nearest(truncate(name))
		if !isClose {
			return fmt.Errorf("line %d: unknown key %q; docs/policy.md lists the keys", line, truncate(name))
		}
		return fmt.Errorf("line %d: unknown key %q; the nearest known key is %s, as in %q", line, truncate(name), nearest.name, nearest.example())
	}
	section := child.name[:len(strings.ToLower(name))]
	if value.Kind != yaml.MappingNode && !yamldoc.IsNull(value) {
		return fmt.Errorf("line %d: %s: must be a mapping of keys to values; for example %q", line, section, child.example())
	}
	if err := r.markSet(section, line); err != nil {
		return err
	}
	return r.readMapping(section+".", value)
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
