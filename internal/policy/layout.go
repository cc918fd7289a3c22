package policy

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A layout maps the name of each key and section in a file to its line. It
// catches what viper passes over: unknown keys, and keys that are set twice.
type layout map[string]int

func locateKeys(root *yaml.Node) (layout, error) {
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`line %d: expected a key, a colon, a space and a value; for example "settleTime: 30s"`, root.Line)
	}
	lines := layout{}
	return lines, lines.addMapping("", root)
}

func (l layout) addMapping(prefix string, mapping *yaml.Node) error {
	for i := 0; i < len(mapping.Content); i += 2 {
		label, value := mapping.Content[i], mapping.Content[i+1]
		if err := l.add(prefix+resolve(label).Value, label.Line, resolve(value)); err != nil {
			return err
		}
	}
	return nil
}

func (l layout) add(name string, line int, value *yaml.Node) error {
	if k, known := keyNamed(name); known {
		switch {
		case isEmpty(value):
			return keyError(line, k, "has no value")
		case value.Kind != yaml.ScalarNode:
			return keyError(line, k, "takes a single value")
		}
		return l.claim(k.name, line)
	}

	child, isSection := firstKeyUnder(name)
	if !isSection {
		nearest := nearestKey(clip(name))
		return fmt.Errorf("line %d: unknown key %q; the nearest known key is %s, as in %q", line, clip(name), nearest.name, nearest.example())
	}
	section := child.name[:len(strings.ToLower(name))]
	if value.Kind != yaml.MappingNode && !isEmpty(value) {
		return fmt.Errorf("line %d: %s: takes keys of its own; for example %q", line, section, child.example())
	}
	if err := l.claim(section, line); err != nil {
		return err
	}
	return l.addMapping(section+".", value)
}

func (l layout) claim(name string, line int) error {
	if first, taken := l[name]; taken {
		return fmt.Errorf("line %d: %s: is already set on line %d; keep one of them", line, name, first)
	}
	l[name] = line
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
