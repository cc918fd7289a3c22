package cluster

import (
	"cmp"
	"slices"
)

// Key is an object's namespace, if it has one, and name.
type Key struct{ Namespace, Name string }

// Compare orders keys by namespace and then name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Object is anything that a Table can hold.
type Object interface{ Key() Key }

// Table holds objects by key, and in groups that are sorted by key, so that no
// decision depends on the order of a map.
type Table[T Object] struct {
	items     map[Key]T
	groupings []grouping[T]
}

type grouping[T Object] struct {
	groupOf func(T) string
	groups  map[string][]T
}

// ungrouped is the group of the objects that a grouping leaves out.
const ungrouped = "\x00"

// newTable returns an empty table with a grouping for each function.
func newTable[T Object](groupings ...func(T) string) *Table[T] {
	t := &Table[T]{items: map[Key]T{}}
	for _, groupOf := range groupings {
		t.groupings = append(t.groupings, grouping[T]{groupOf, map[string][]T{}})
	}
	return t
}

// Get returns the object with this key, or the zero T.
func (t *Table[T]) Get(key Key) T { return t.items[key] }

// Len is the number of objects.
func (t *Table[T]) Len() int { return len(t.items) }

// Put adds an object, in place of any with the same key.
func (t *Table[T]) Put(item T) {
	key := item.Key()
	t.Delete(key)
	t.items[key] = item
	for _, g := range t.groupings {
		if name := g.groupOf(item); name != ungrouped {
			g.groups[name] = slices.Insert(g.groups[name], position(g.groups[name], key), item)
		}
	}
}

// Delete removes the object with this key, if there is one.
func (t *Table[T]) Delete(key Key) {
	item, ok := t.items[key]
	if !ok {
		return
	}
	delete(t.items, key)
	for _, g := range t.groupings {
		name := g.groupOf(item)
		if name == ungrouped {
			continue
		}
		at := position(g.groups[name], key)
		if g.groups[name] = slices.Delete(g.groups[name], at, at+1); len(g.groups[name]) == 0 {
			delete(g.groups, name)
		}
	}
}

// Clear removes every object.
func (t *Table[T]) Clear() {
	clear(t.items)
	for _, g := range t.groupings {
		clear(g.groups)
	}
}

// group returns the objects of one group, sorted by key. The slice is valid only until the table
// next changes.
func (t *Table[T]) group(grouping int, name string) []T { return t.groupings[grouping].groups[name] }

func position[T Object](sorted []T, key Key) int {
	at, _ := slices.BinarySearchFunc(sorted, key, func(item T, key Key) int { return item.Key().Compare(key) })
	return at
}
