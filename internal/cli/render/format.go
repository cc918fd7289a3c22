package render

import (
	"encoding/json"
	"io"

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

// Encode writes a document as JSON, or else as YAML with the same keys in the same order.
func Encode[D Document](w io.Writer, f Format, document D) error {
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
	var tree yaml.Node
	if err := yaml.Unmarshal(data, &tree); err != nil {
		return err
	}
	useBlockStyle(&tree)
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return encoder.Encode(&tree)
}

// useBlockStyle drops JSON's braces, and the quotes that YAML does not need.
func useBlockStyle(node *yaml.Node) {
	node.Style = 0
	if node.Tag == "!!str" {
		_ = node.Encode(node.Value) // This also quotes words such as "no", which older parsers read as booleans.
	}
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}
