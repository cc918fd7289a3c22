package policy

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/yamldoc"
)

const (
	maxValueSize = 8 << 10
	maxEntries   = 500
)

// A format reads one kind of value as people type it, and writes it in canonical form.
type format[T any] struct {
	read  func(*yaml.Node) (T, error)
	write func(T) any
	// choices lists the words that an enum accepts. It is empty for other formats.
	choices []string
}

// A valueError says what is wrong with a value. The reader adds the key's name and an example.
type valueError struct {
	line    int
	problem string
}

func (e valueError) Error() string { return e.problem }

// scalarText returns the trimmed text of a scalar node, or "" for null. Any other node is an error.
func scalarText(node *yaml.Node) (string, error) {
	var problem string
	text := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, node.Value)
	switch {
	case node.Kind != yaml.ScalarNode:
		problem = `takes a single value here, not a list or "key: value"`
	case yamldoc.IsNull(node):
		return "", nil
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		problem = `starts with "!", which YAML reads as a tag unless the value is in quotes`
	case len(text) > maxValueSize:
		problem = fmt.Sprintf("is %d bytes, over the limit of %d", len(text), maxValueSize)
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && !strings.ContainsRune("\t\r\n", r) }):
		problem = "holds an invisible character; delete the value and type it again"
	default:
		return strings.TrimSpace(text), nil
	}
	return "", valueError{node.Line, problem}
}

func dropQuotes(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r == '`' || unicode.Is(unicode.Quotation_Mark, r) {
			return -1
		}
		return r
	}, text))
}

// scalar returns the format of a single value in which quotes have no meaning, so any are dropped.
// An error from parse is printed after the value, so it must read like "is negative".
func scalar[T, Written any](parse func(string) (T, error), write func(T) Written) format[T] {
	return verbatim(func(text string) (T, error) {
		value, err := parse(dropQuotes(text))
		if err != nil {
			err = fmt.Errorf("%q %w", truncate(text), err)
		}
		return value, err
	}, write)
}

// verbatim is like scalar, but passes quotes on to parse and does not put the value in errors.
// It is for values in which quotes matter, or which may contain a secret.
func verbatim[T, Written any](parse func(string) (T, error), write func(T) Written) format[T] {
	return format[T]{
		read: func(node *yaml.Node) (value T, err error) {
			text, err := scalarText(node)
			if err != nil {
				return value, err
			}
			if dropQuotes(text) == "" {
				return value, valueError{node.Line, "has no value"}
			}
			if value, err = parse(text); err != nil {
				return value, valueError{node.Line, err.Error()}
			}
			return value, nil
		},
		write: func(value T) any { return write(value) },
	}
}

func identity[T any](value T) T { return value }

func isBlank(node *yaml.Node) bool {
	text, err := scalarText(node)
	return err == nil && dropQuotes(text) == ""
}

// optional wraps a format so that a blank value reads as the zero value, which is written as "".
func optional[T comparable](f format[T]) format[T] {
	var unset T
	return format[T]{
		read: func(node *yaml.Node) (T, error) {
			if isBlank(node) {
				return unset, nil
			}
			return f.read(node)
		},
		write: func(value T) any {
			if value == unset {
				return ""
			}
			return f.write(value)
		},
	}
}

// list returns the format of a list of entries. It also accepts a single entry that is not in a list.
// If separator is not nil, each string is also split into entries at it. Only the separator's first
// capture group is dropped, so the rest of its pattern can match the text around it. A match
// in which that group takes no part splits nothing.
func list[T any](entry format[T], separator *regexp.Regexp) format[[]T] {
	return format[[]T]{
		read: func(node *yaml.Node) ([]T, error) {
			if isBlank(node) {
				return nil, nil
			}
			var values []T
			var faults FileErrors
			for _, item := range itemsOf(node) {
				for _, part := range split(yamldoc.Resolve(item), separator) {
					if len(values) == maxEntries {
						return nil, valueError{item.Line, fmt.Sprintf("has over %d entries, which is the limit", maxEntries)}
					}
					value, err := entry.read(part)
					faults.add(err)
					values = append(values, value)
				}
			}
			return values, faults.orNil()
		},
		write: func(values []T) any {
			written := make([]any, len(values))
			for i, value := range values {
				written[i] = entry.write(value)
			}
			return written
		},
	}
}

func itemsOf(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func split(node *yaml.Node, separator *regexp.Regexp) []*yaml.Node {
	text, err := scalarText(node)
	if err != nil || separator == nil {
		return []*yaml.Node{node}
	}
	text = strings.TrimRight(dropQuotes(text), ",;")
	var parts []*yaml.Node
	start := 0
	// A last, empty match at the end of the text yields the final entry.
	for _, at := range append(separator.FindAllStringSubmatchIndex(text, -1), []int{2: len(text), 3: len(text)}) {
		if at[2] < 0 {
			continue
		}
		parts = append(parts, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: node.Line, Value: text[start:at[2]]})
		start = at[3]
	}
	return parts
}
