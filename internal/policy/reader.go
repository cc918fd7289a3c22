package policy

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/yamldoc"
)

// A reader sets the keys of a YAML mapping on its target. It takes each value
// as it was typed, since YAML's own typing would make 8 of 010.
type reader[S any] struct {
	keys   table[S]
	target *S
	// lines has the line of each key and section read so far.
	lines map[string]int
}

func newReader[S any](keys table[S], target *S) reader[S] {
	return reader[S]{keys: keys, target: target, lines: map[string]int{}}
}

func (r reader[S]) readMapping(prefix string, mapping *yaml.Node) error {
	for i := 0; i < len(mapping.Content); i += 2 {
		label, value := mapping.Content[i], mapping.Content[i+1]
		if err := r.read(prefix+strings.TrimSpace(yamldoc.Resolve(label).Value), label.Line, yamldoc.Resolve(value)); err != nil {
			return err
		}
	}
	return nil
}

func (r reader[S]) read(name string, line int, value *yaml.Node) error {
	if k, known := r.keys.named(name); known {
		if err := r.claim(k.name, line); err != nil {
			return err
		}
		err := k.read(r.target, value)
		if bad, ok := errors.AsType[valueError](err); ok {
			return r.refuse(k.name, max(line, bad.line), bad.fault)
		}
		return err
	}

	child, isSection := r.keys.firstUnder(name)
	if !isSection {
		// What follows the colon is a value, which may be a secret.
		if before, _, found := strings.Cut(name, ":"); found {
			return fmt.Errorf("line %d: %q needs a space after its colon, as in %q", line, clip(before), r.keys.nearest(clip(before)).example())
		}
		nearest := r.keys.nearest(clip(name))
		return fmt.Errorf("line %d: unknown key %q; the nearest known key is %s, as in %q", line, clip(name), nearest.name, nearest.example())
	}
	section := child.name[:len(strings.ToLower(name))]
	if value.Kind != yaml.MappingNode && !yamldoc.IsNull(value) {
		return fmt.Errorf("line %d: %s: takes keys of its own; for example %q", line, section, child.example())
	}
	if err := r.claim(section, line); err != nil {
		return err
	}
	return r.readMapping(section+".", value)
}

func (r reader[S]) claim(name string, line int) error {
	if first, taken := r.lines[name]; taken {
		return fmt.Errorf("line %d: %s: is already set on line %d; keep one of them", line, name, first)
	}
	r.lines[name] = line
	return nil
}

func (r reader[S]) refuse(name string, line int, fault string) error {
	k, _ := r.keys.named(name)
	return fmt.Errorf("line %d: %s: %s; for example %q", line, name, fault, k.example())
}
