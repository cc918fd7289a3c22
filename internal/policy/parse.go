package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

// maxSize is in bytes. A policy that sets everything, with comments, is a few KiB.
const maxSize = 256 << 10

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
	root, err := onlyDocument(bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" ")))
	if err != nil {
		return Policy{}, err
	}
	if root == nil {
		return Default(), nil
	}
	// Aliases are expanded only after this, once each is known to be one value.
	lines, err := locateKeys(root)
	if err != nil {
		return Policy{}, err
	}

	var settings map[string]any
	if err := root.Decode(&settings); err != nil {
		return Policy{}, syntaxError(err)
	}
	values := viper.New()
	if err := values.MergeConfigMap(settings); err != nil {
		return Policy{}, err
	}
	policy := Default()
	for _, k := range keys {
		line, present := lines[k.name]
		if !present {
			continue
		}
		text := strings.TrimSpace(values.GetString(k.name))
		if err := k.set(&policy, text); err != nil {
			return Policy{}, keyError(line, k, fmt.Sprintf("%q %v", clip(text), err))
		}
	}
	return policy, nil
}

// onlyDocument returns nil if there is none. Empty documents, as templates
// leave around a "---", do not count.
func onlyDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err)
		case isEmpty(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf(`line %d: a second YAML document starts here; remove the "---" and keep one set of keys`, document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

func syntaxError(err error) error {
	return fmt.Errorf(`%s; the policy is YAML in UTF-8, indented with spaces, with lines such as "settleTime: 30s"`, plain(strings.TrimPrefix(err.Error(), "yaml: ")))
}

// plain makes one short line of a library's error, which can quote the file.
func plain(fault string) string {
	quoted := fmt.Sprintf("%.200q", strings.Join(strings.Fields(fault), " "))
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

func keyError(line int, k key, fault string) error {
	return fmt.Errorf("line %d: %s: %s; for example %q", line, k.name, fault, k.example())
}

// clip bounds the text that an error repeats from the file.
func clip(text string) string {
	if short := fmt.Sprintf("%.60s", text); short != text {
		return short + "..."
	}
	return text
}
