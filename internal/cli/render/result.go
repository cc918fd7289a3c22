package render

import (
	"io"
)

// A Result is what a command that changes the cluster has done.
type Result struct {
	DryRun  bool         `json:"dryRun"`
	Changed bool         `json:"changed"`
	Nodes   []NodeResult `json:"nodes,omitempty"`
	Notes   []string     `json:"notes,omitempty"`
}

// A NodeResult is what such a command has done to one node.
type NodeResult struct {
	Name    string `json:"name"`
	Changed bool   `json:"changed"`
	Message string `json:"message"`
}

// EncodeResult writes a result as JSON or YAML, with control characters removed.
func EncodeResult(w io.Writer, f Format, result Result) error {
	scrub(&result)
	return Encode(w, f, result)
}
