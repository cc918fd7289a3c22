package render

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/policy"
)

// A Format is a value of --output.
type Format string

// The formats. Text is the default.
const (
	Text Format = ""
	Wide Format = "wide"
	Name Format = "name"
	JSON Format = "json"
	YAML Format = "yaml"
	CSV  Format = "csv"
)

// MachineReadable reports whether the output is for a program, so that nothing else may be printed with it.
func (f Format) MachineReadable() bool { return f == JSON || f == YAML }

// A Document is something that the plugin prints as JSON or YAML. Its fields are promised to scripts.
type Document interface {
	StatusDocument | PlanDocument | HistoryDocument | Result | configDocument | versionsDocument | policy.Policy
}

// Encode writes a document, or one text of it, as JSON, or else as YAML with the same keys in the same order.
func Encode[D Document | string](w io.Writer, f Format, document D) error {
	if f == JSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(document)
	}
	data, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return writeYAML(w, data)
}

// writeYAML rewrites JSON as YAML.
func writeYAML(w io.Writer, data []byte) error {
	var tree yaml.Node
	if err := yaml.Unmarshal(data, &tree); err != nil {
		return err
	}
	useBlockStyle(&tree)
	buffered := bufio.NewWriter(w) // The encoder writes 128 bytes at a time.
	encoder := yaml.NewEncoder(buffered)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(&tree), buffered.Flush())
}

// misread matches the words and times, such as no and 22:00, that older parsers take for booleans and numbers.
var misread = regexp.MustCompile(`^((?i:y|yes|n|no|on|off)|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)$`)

// useBlockStyle drops JSON's braces, and the quotes that YAML does not need.
func useBlockStyle(node *yaml.Node) {
	if node.Style = 0; node.Tag == "!!str" && misread.MatchString(node.Value) {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}
