package program

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rota/rota/internal/yamldoc"
)

// blockScalarHint tells the user to write a block scalar, in which YAML gives quotes, "!" and "#" no meaning.
const blockScalarHint = `write ">-" after the key, and the value indented on the next line`

// An entry is the value of one key in the config file.
type entry struct {
	yaml.Node
	// tagged is true if the value starts with a "!" that is not one of YAML's standard tags, such as !!str.
	tagged bool
}

func (e entry) isEmpty() bool { return !e.tagged && e.ShortTag() == "!!null" }

var (
	// bareTag matches a "!" that has no tag name after it.
	bareTag = regexp.MustCompile(`!(\s|$)`)
	// pasteArtifact matches a Markdown fence, or a no-break space in or after a key.
	pasteArtifact = regexp.MustCompile("(?m)^```|^[\\w: -]*\u00a0")
)

// parseEntries returns the config file's values by key. The YAML parser silently drops a bare "!",
// which would invert a command such as "! test -e /file". To detect that, parseEntries parses the
// text a second time with each bare "!" replaced by a named tag, which the parser keeps.
func parseEntries(text string) (map[string]entry, error) {
	values, err := parseMapping(text)
	if err != nil {
		if at := pasteArtifact.FindStringIndex(text); at != nil {
			err = fmt.Errorf("line %d has a Markdown fence or a no-break space, probably copied from a web page; remove the fence, or type the space again", 1+strings.Count(text[:at[0]], "\n"))
		}
		return nil, err
	}
	marked, err := parseMapping(bareTag.ReplaceAllString(text, "!mark$1"))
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

// checkKeys requires a mapping in which no key appears twice, in any letter case.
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
	return fmt.Errorf(`%.200w; the file is YAML in UTF-8, with lines such as "log-format: json"; if a value has quotes, backslashes or ": " in it, %s`, err, blockScalarHint)
}
