package policy

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/yamldoc"
)

// maxListEntries limits a list whose entries are mappings.
const maxListEntries = 100

// entries describes a list whose entries are mappings, such as groups.
type entries[S any] struct {
	// name is the list's key. The names of its entries' keys start with it.
	name     string
	keys     table[S]
	required []string
	// noun is what errors call one entry, and shape completes "each ... must be a mapping with".
	noun, shape string
	// shorthand means that an entry may also be a bare string.
	shorthand bool
	// check, unless it is nil, finds the faults that no single key has. earlier holds the readers of the entries before it.
	check func(r reader[S], earlier []reader[S]) error
}

func (e entries[S]) format() format[[]S] {
	return format[[]S]{read: e.read, write: func(values []S) any {
		written := make([]map[string]any, len(values))
		for i := range values {
			written[i] = e.keys.canonical(&values[i], e.name+".")
		}
		return written
	}}
}

func (e entries[S]) read(node *yaml.Node) (values []S, _ error) {
	if isBlank(node) {
		return nil, nil
	}
	var faults FileErrors
	var earlier []reader[S]
	for i, item := range itemsOf(node) {
		if i == maxListEntries {
			return nil, valueError{item.Line, fmt.Sprintf("has over %d entries, which is the limit", maxListEntries)}
		}
		if yamldoc.Resolve(item).Kind != yaml.MappingNode {
			return nil, valueError{item.Line, fmt.Sprintf("each %s must be a mapping with %s", e.noun, e.shape)}
		}
		r := newReader(e.keys, new(S))
		r.known = fmt.Sprintf("a %s has only the keys %s", e.noun, strings.Join(e.keys.namesUnder(e.name+"."), ", "))
		if err := r.readMapping(e.name+".", yamldoc.Resolve(item)); err != nil {
			faults.add(err)
			continue
		}
		for _, required := range e.required {
			if _, set := r.lines[required]; !set {
				faults.add(r.keyError(required, item.Line, "is missing from this "+e.noun))
			}
		}
		if e.check != nil {
			faults.add(e.check(r, earlier))
		}
		values, earlier = append(values, *r.target), append(earlier, r)
	}
	return values, faults.orNil()
}

func (e entries[S]) describe() ListInfo {
	list := ListInfo{Name: e.name, Entry: e.noun, Shorthand: e.shorthand}
	for i, info := range e.keys.describe() {
		if info.Required = slices.Contains(e.required, info.Name); e.keys[i].isInherited != nil {
			list.Shared = append(list.Shared, strings.TrimPrefix(info.Name, e.name+"."))
		} else {
			list.Keys = append(list.Keys, info)
		}
	}
	return list
}
