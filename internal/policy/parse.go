package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/yamldoc"
)

// maxSize limits a policy file, in bytes. A policy that sets everything, with comments, is a few KiB.
const maxSize = 256 << 10

// bareTag matches an unquoted value such as "! gpu". YAML silently drops the "!", which
// would turn the selector into its opposite.
var bareTag = regexp.MustCompile(`(?m)^[^#"'\n]*[-:,\[] *! `)

// bareJSONPath matches a gate's state that has no quotes, inside a mapping in braces. YAML takes the path's braces for its own.
var bareJSONPath = regexp.MustCompile(`(?im)^[^#\n]*[{,] *for: +jsonpath='?\{`)

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

// Parse reads a policy file. A file that is empty, or has only comments, gives
// Default. An error is one line that says where the problem is, what it is, and how to fix it.
// It is of type FileErrors if the file is YAML, and keys or values are wrong.
func Parse(data []byte) (Policy, error) {
	if len(data) > maxSize {
		return Policy{}, fmt.Errorf("the policy is %d bytes, over the limit of %d; check that it is the right file", len(data), maxSize)
	}
	// A policy copied from a web page often has a Markdown fence or no-break spaces in it.
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")) {
		return Policy{}, errors.New("the policy starts with a Markdown fence; remove the lines of ```")
	}
	data = bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" "))
	if at := bareTag.FindIndex(data); at != nil {
		return Policy{}, fmt.Errorf(`line %d: a value with "!" needs quotes; for example "selector: '!gpu'"`, lineAt(data, at[0]))
	}
	if at := bareRange.FindIndex(data); at != nil {
		return Policy{}, fmt.Errorf(`line %d: a value that starts with ">" needs quotes; for example "blockedVersions: ['>=4600']"`, lineAt(data, at[0]))
	}
	root, err := yamldoc.Parse(data)
	if syntax, ok := errors.AsType[yamldoc.SyntaxError](err); ok {
		if at := bareJSONPath.FindIndex(data); at != nil {
			return Policy{}, fmt.Errorf(`line %d: a jsonpath inside { } needs quotes; for example "for: 'jsonpath={.status.phase}=Ready'"`, lineAt(data, at[0]))
		}
		return Policy{}, syntaxError(syntax)
	}
	if err != nil {
		return Policy{}, err
	}
	if root == nil {
		return Default(), nil
	}
	if root.Kind != yaml.MappingNode {
		return Policy{}, fmt.Errorf(`line %d: expected a key, a colon, a space and a value; for example "settleTime: 30s"`, root.Line)
	}
	if expandedSize(root, map[*yaml.Node]int{}) > maxSize {
		return Policy{}, fmt.Errorf("with its aliases written out, the policy is over the limit of %d bytes; use fewer of them", maxSize)
	}
	policy := Default()
	r := newReader(policyKeys, &policy)
	var faults FileErrors
	faults.add(r.readMapping("", root))
	faults.add(checkCanaryGroup(r))
	faults.add(inheritSettings(r))
	if faults.add(checkPrometheus(r)); len(faults) > 0 {
		return Policy{}, faults
	}
	return policy, nil
}

// MarshalJSON writes every key in canonical form. Parse reads it back.
func (p Policy) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	// Leave the ">" of a query unescaped here, so that the caller's encoder decides whether to escape it.
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(policyKeys.canonical(&p, ""))
	return out.Bytes(), err
}

// expandedSize returns the size of a node with its aliases expanded, up to maxSize+1. Aliases let a small
// file hold many long lists of long values, so the limits on each value and list do not bound the work.
func expandedSize(node *yaml.Node, sizes map[*yaml.Node]int) int {
	node = yamldoc.Resolve(node)
	if size, seen := sizes[node]; seen {
		return size
	}
	sizes[node] = 0 // ends the recursion at an alias inside its own anchor, which the reader refuses later
	size := max(1, len(node.Value))
	for _, child := range node.Content {
		size = min(size+expandedSize(child, sizes), maxSize+1)
	}
	sizes[node] = size
	return size
}

func syntaxError(err error) error {
	return fmt.Errorf(`%s; the policy is YAML in UTF-8, indented with spaces, with lines such as "settleTime: 30s"`, oneLine(strings.TrimPrefix(err.Error(), "yaml: ")))
}

// oneLine turns a library's error into one short, printable line, because the error can quote the file.
func oneLine(problem string) string {
	quoted := fmt.Sprintf("%.200q", strings.Join(strings.Fields(problem), " "))
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// truncate shortens text from the file, for quoting in an error.
func truncate(text string) string {
	if short := fmt.Sprintf("%.60s", text); short != text {
		return short + "..."
	}
	return text
}
