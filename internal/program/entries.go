package program

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/yamldoc"
)

// keepAsWritten is the one way to write a value that YAML leaves alone, whatever it holds.
const keepAsWritten = `write ">-" after the key, and the value indented on the next line`

// An entry is the value of one key in the file.
type entry struct {
	yaml.Node
	// tagged means that it starts with "!", and that this is not one of YAML's own tags.
	tagged bool
}

func (e entry) isEmpty() bool { return !e.tagged && e.ShortTag() == "!!null" }

var (
	loneMark = regexp.MustCompile(`!(\s|$)`)
	pasted   = regexp.MustCompile("(?m)^```|^[\\w: -]*\u00a0")
)

// parseEntries reads the text twice. The parser drops a lone "!" without a trace,
// so the second reading gives each a name, which makes it show as a tag.
func parseEntries(text string) (map[string]entry, error) {
	values, err := parseMapping(text)
	if err != nil {
		if at := pasted.FindStringIndex(text); at != nil {
			err = fmt.Errorf("line %d has a Markdown fence or a no-break space, as from a web page; remove the fence, or type the space again", 1+strings.Count(text[:at[0]], "\n"))
		}
		return nil, err
	}
	marked, err := parseMapping(loneMark.ReplaceAllString(text, "!mark$1"))
	if err != nil {
		return nil, err
	}
	entries := map[string]entry{}
	for key, value := range values {
		tag := yamldoc.Resolve(new(marked[key])).Tag
		entries[key] = entry{*yamldoc.Resolve(&value), !strings.HasPrefix(tag, "!!") || tag == "!!mark"}
	}
	return entries, nil
}

// parseMapping returns the value of each top-level key.
func parseMapping(text string) (map[string]yaml.Node, error) {
	root, err := yamldoc.Parse([]byte(text))
	if syntax, ok := errors.AsType[yamldoc.SyntaxError](err); ok {
		return nil, syntaxError(syntax)
	}
	if err != nil || root == nil {
		return nil, err
	}
	if err := checkKeys(root); err != nil {
		return nil, err
	}
	var values map[string]yaml.Node
	if err := root.Decode(&values); err != nil {
		return nil, syntaxError(err)
	}
	return values, nil
}

func checkKeys(root *yaml.Node) error {
	if root.Kind != yaml.MappingNode {
		return fmt.Errorf(`line %d: expected a key, a colon, a space and a value, such as "log-format: json"`, root.Line)
	}
	lines := map[string]int{}
	for i := 0; i < len(root.Content); i += 2 {
		key := root.Content[i]
		if first, taken := lines[strings.ToLower(key.Value)]; taken {
			return fmt.Errorf("line %d: this key is already set on line %d; keep one of them", key.Line, first)
		}
		lines[strings.ToLower(key.Value)] = key.Line
	}
	return nil
}

func syntaxError(err error) error {
	return fmt.Errorf(`%.200w; the file is YAML in UTF-8, with lines such as "log-format: json"; if a value has quotes, backslashes or ": " in it, %s`, err, keepAsWritten)
}
