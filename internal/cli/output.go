package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

// A format is a value of --output.
type format string

const (
	formatText format = ""
	formatWide format = "wide"
	formatJSON format = "json"
	formatYAML format = "yaml"
)

// formatFlag refuses a format that its command does not have.
type formatFlag struct {
	chosen *format
	known  []string
}

func addFormatFlag(cmd *cobra.Command, chosen *format, known ...format) {
	flag := formatFlag{chosen: chosen}
	for _, name := range known {
		flag.known = append(flag.known, string(name))
	}
	cmd.Flags().VarP(flag, "output", "o", "The output format: one of "+strings.Join(flag.known, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(flag.known, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (f formatFlag) String() string { return string(*f.chosen) }
func (formatFlag) Type() string     { return "format" }

func (f formatFlag) Set(typed string) error {
	name := strings.ToLower(typed)
	if name != "" && !slices.Contains(f.known, name) {
		return fmt.Errorf("use one of %s", strings.Join(f.known, ", "))
	}
	*f.chosen = format(name)
	return nil
}

func (f format) forPrograms() bool { return f == formatJSON || f == formatYAML }

// encode writes JSON, or else YAML with the same keys in the same order.
func (f format) encode(w io.Writer, document any) error {
	if f == formatJSON {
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
	unstyle(&tree)
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return encoder.Encode(&tree)
}

// unstyle drops JSON's braces, and those of its quotes that YAML can do without.
func unstyle(node *yaml.Node) {
	node.Style = 0
	if node.Tag == "!!str" {
		_ = node.Encode(node.Value) // which also quotes what older parsers take for a boolean
	}
	for _, child := range node.Content {
		unstyle(child)
	}
}

// scrub makes plain every exported string in a document, so that a field added
// later is covered too. JSON alone leaves DEL and the C1 controls unescaped.
func scrub[Document any](document *Document) { scrubValue(reflect.ValueOf(document)) }

func scrubValue(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(plain(value.String()))
	case reflect.Pointer:
		scrubValue(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			scrubValue(value.Index(i))
		}
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				scrubValue(inner)
			}
		}
	default:
	}
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// firstFew names up to limit things, and counts the rest.
func firstFew(names []string, limit int) string {
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}
