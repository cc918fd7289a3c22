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

// maxSize is in bytes. A policy that sets everything, with comments, is a few KiB.
const maxSize = 256 << 10

// bareTag finds an unquoted "! gpu". YAML drops the "!" without a trace, which
// would turn the selector into its opposite.
var bareTag = regexp.MustCompile(`(?m)^[^#"'\n]*[-:,\[] *! `)

// Parse reads a policy file. One that is empty, or only comments, gives
// Default. An error is one line that names the place, the fault and a fix.
func Parse(data []byte) (Policy, error) {
	if len(data) > maxSize {
		return Policy{}, fmt.Errorf("the policy is %d bytes, over the limit of %d; check that it is the right file", len(data), maxSize)
	}
	// Two things come along when a policy is copied from a web page.
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")) {
		return Policy{}, errors.New("the policy starts with a Markdown fence; remove the lines of ```")
	}
	data = bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" "))
	if at := bareTag.FindIndex(data); at != nil {
		return Policy{}, fmt.Errorf(`line %d: a value with "!" needs quotes; for example "selector: '!gpu'"`, 1+bytes.Count(data[:at[0]], []byte("\n")))
	}
	root, err := yamldoc.Parse(data)
	if syntax, ok := errors.AsType[yamldoc.SyntaxError](err); ok {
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
	if err := r.readMapping("", root); err != nil {
		return Policy{}, err
	}
	if err := checkPrometheus(r); err != nil {
		return Policy{}, err
	}
	return policy, nil
}

// MarshalJSON writes every key in canonical form. Parse reads it back.
func (p Policy) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	// Whether the ">" of a query is escaped is for the caller's encoder to say.
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(policyKeys.canonical(&p, ""))
	return out.Bytes(), err
}

// expandedSize counts an alias as what it stands for, and stops just past
// maxSize. The limits on values and lists multiply, so they do not bound the work.
func expandedSize(node *yaml.Node, sizes map[*yaml.Node]int) int {
	node = yamldoc.Resolve(node)
	if size, seen := sizes[node]; seen {
		return size
	}
	sizes[node] = 0 // for an alias inside its own anchor, which the reader refuses
	size := max(1, len(node.Value))
	for _, child := range node.Content {
		size = min(size+expandedSize(child, sizes), maxSize+1)
	}
	sizes[node] = size
	return size
}

func syntaxError(err error) error {
	return fmt.Errorf(`%s; the policy is YAML in UTF-8, indented with spaces, with lines such as "settleTime: 30s"`, plain(strings.TrimPrefix(err.Error(), "yaml: ")))
}

// plain makes one short line of a library's error, which can quote the file.
func plain(fault string) string {
	quoted := fmt.Sprintf("%.200q", strings.Join(strings.Fields(fault), " "))
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// clip bounds the text that an error repeats from the file.
func clip(text string) string {
	if short := fmt.Sprintf("%.60s", text); short != text {
		return short + "..."
	}
	return text
}
