// Package yamldoc parses a YAML file that must hold at most one document. The policy and the
// agent's config file both use it. It is a package of its own so that the agent need not link
// the policy package, with its time zone database.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// A SyntaxError means that the text is not YAML. The caller should add what its file is meant to look like.
type SyntaxError struct{ Err error }

func (e SyntaxError) Error() string { return e.Err.Error() }

func (e SyntaxError) Unwrap() error { return e.Err }

// Parse returns the root node of the only document, or nil if there is none. A second document is
// an error, because its keys would otherwise be ignored silently. Empty documents do not count,
// because templates often leave one before or after a "---".
func Parse(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, SyntaxError{err}
		case IsNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf(`line %d: a second YAML document starts here; remove the "---" and keep one set of keys`, document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// IsNull reports whether the node is null, which includes a key with no value and an empty document.
func IsNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// Resolve returns the node that an alias points to, or the node itself if it is not an alias.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
