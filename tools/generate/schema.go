package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rota/rota/internal/policy"
)

const (
	// policyDocs is the page whose tables give each key its description.
	policyDocs = "docs/policy.md"

	// maxExactInteger is the largest integer that a float64 tells apart from its
	// neighbours. Helm holds the numbers of a values file as float64.
	maxExactInteger = 1<<53 - 1
)

// schemaFiles returns the policy's schema and the chart's. Each keeps its hand-written start,
// and ends with the generated definitions. Both need a copy, because Helm does not follow a
// reference to another file of a chart.
func schemaFiles(checkout fs.FS) ([]file, error) {
	docs, err := fs.ReadFile(checkout, policyDocs)
	if err != nil {
		return nil, err
	}
	defs, err := policyDefinitions(parseDescriptions(string(docs)))
	if err != nil {
		return nil, err
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("  ", "  ")
	if err := encoder.Encode(defs); err != nil {
		return nil, err
	}
	const marker = "\n  \"definitions\": "
	var files []file
	for _, path := range []string{"deploy/policy.schema.json", "deploy/helm/values.schema.json"} {
		committed, err := fs.ReadFile(checkout, path)
		if err != nil {
			return nil, err
		}
		handWritten, _, found := strings.Cut(string(committed), marker)
		if !found {
			return nil, fmt.Errorf(`%s must have "definitions" as its last key, indented by two spaces`, path)
		}
		files = append(files, file{path, handWritten + marker + encoded.String() + "}\n"})
	}
	return files, nil
}

// A schema holds the keywords of JSON Schema draft 7 that Rota uses. Helm 3 supports no later draft.
type schema struct {
	Ref                  string             `json:"$ref,omitempty"`
	Description          string             `json:"description,omitempty"`
	Default              json.RawMessage    `json:"default,omitempty"`
	Type                 []string           `json:"type,omitempty"`
	Enum                 []string           `json:"enum,omitempty"`
	Pattern              string             `json:"pattern,omitempty"`
	MinLength            int                `json:"minLength,omitempty"`
	Minimum              *int64             `json:"minimum,omitempty"`
	Maximum              *int64             `json:"maximum,omitempty"`
	Items                *schema            `json:"items,omitempty"`
	Required             []string           `json:"required,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	PatternProperties    map[string]*schema `json:"patternProperties,omitempty"`
	PropertyNames        *schema            `json:"propertyNames,omitempty"`
	AdditionalProperties *bool              `json:"additionalProperties,omitempty"`
	AllOf                []*schema          `json:"allOf,omitempty"`
	AnyOf                []*schema          `json:"anyOf,omitempty"`
	Not                  *schema            `json:"not,omitempty"`
	If                   *schema            `json:"if,omitempty"`
	Then                 *schema            `json:"then,omitempty"`
}

func reference(name string) *schema { return &schema{Ref: "#/definitions/" + name} }

// definitions holds the schema of each key and section, by a name such as "policy.drain.timeout".
type definitions map[string]*schema

func policyDefinitions(descriptions map[string]string) (definitions, error) {
	keys, err := policy.Keys()
	if err != nil {
		return nil, err
	}
	defs := definitions{"policy": section()}
	values := map[string]*schema{}
	var errs []error
	add := func(root, name string, key policy.KeyInfo) {
		description, documented := descriptions[key.Name]
		if !documented {
			errs = append(errs, fmt.Errorf("%s does not describe the key %s; add it to a table that has the columns Key and Meaning", policyDocs, key.Name))
		}
		value := cmp.Or(values[key.Name], valueSchema(key))
		value.Description, value.Default = description, key.Default
		defs.define(root, name, value)
	}
	for _, list := range policy.Lists() {
		entry := section()
		entry.Type, defs[list.Entry] = []string{"object"}, entry
		values[list.Name] = &schema{
			Type: []string{"array", "object", "string", "null"}, Pattern: `^\W*$`,
			Items: reference(list.Entry), If: &schema{Type: []string{"object"}}, Then: reference(list.Entry),
		}
		if list.Shorthand {
			entry.Type, values[list.Name].Pattern = []string{"object", "string", "integer"}, ""
		}
		for _, key := range list.Keys {
			name := strings.TrimPrefix(key.Name, list.Name+".")
			if add(list.Entry, name, key); key.Required {
				entry.AllOf = append(entry.AllOf, requiredInAnyCase(name))
			}
		}
		for _, name := range list.Shared {
			defs.define(list.Entry, name, reference("policy."+name))
		}
	}
	for _, key := range keys {
		add("policy", key.Name, key)
	}
	return defs, errors.Join(errs...)
}

// requiredInAnyCase requires a property, in any letter case. Draft 7 can only say "some name
// matches" as "not all names fail to match".
func requiredInAnyCase(name string) *schema {
	someNameMatches := &schema{Not: &schema{PropertyNames: &schema{Not: &schema{Pattern: keyPattern(name)}}}}
	return &schema{AnyOf: []*schema{{Required: []string{name}}, someNameMatches}}
}

func section() *schema {
	return &schema{
		Type: []string{"object", "null"}, AdditionalProperties: new(false),
		Properties: map[string]*schema{}, PatternProperties: map[string]*schema{},
	}
}

// define adds a key, and the sections that contain it. Each of those sections accepts the key by its
// dotted path and in any letter case, as the parser does. Only the nested, canonical spelling goes in
// "properties", so that editors suggest no other.
func (defs definitions) define(root, name string, value *schema) {
	path := strings.Split(root+"."+name, ".")
	for end := 2; end <= len(path); end++ {
		whole := strings.Join(path[:end], ".")
		if end == len(path) {
			defs[whole] = value
		} else if defs[whole] == nil {
			defs[whole] = section()
		}
		for start := 1; start < end; start++ {
			above := defs[strings.Join(path[:start], ".")]
			above.PatternProperties[keyPattern(strings.Join(path[start:end], "."))] = reference(whole)
			if start == end-1 {
				above.Properties[path[start]] = reference(whole)
			}
		}
	}
}

// valueSchema finds out which types a key accepts by passing sample values to its parser.
func valueSchema(key policy.KeyInfo) *schema {
	value := scalarSchema(key.Accepts, key.Choices)
	if key.Accepts("[]") {
		value.Type = slices.Insert(value.Type, 0, "array")
		value.Items = scalarSchema(func(text string) bool { return key.Accepts("[" + text + "]") }, key.Choices)
	}
	return value
}

// scalarSchema returns the schema of a single value. It refuses booleans and fractions where the key
// expects text, because Helm has by then changed them: the selector on arrives as true, and the name 1.10 as 1.1.
func scalarSchema(accepts func(string) bool, choices []string) *schema {
	value := &schema{Type: []string{"string"}}
	if slices.Contains(choices, "true") {
		value.Type = slices.Insert(value.Type, 0, "boolean")
	}
	if len(choices) > 0 {
		value.AnyOf = []*schema{{Enum: choices}, {Pattern: choicePattern(choices)}}
	}
	switch {
	case accepts("20271224"):
		value.Maximum = new(int64(maxExactInteger))
	case accepts("1"):
		value.Maximum = new(int64(1))
	case accepts("0"):
		value.Maximum = new(int64(0))
	}
	if value.Maximum != nil {
		value.Type, value.Minimum = append(value.Type, "integer"), new(int64(1))
		if accepts("0") {
			value.Minimum = new(int64(0))
		}
	}
	if accepts("null") {
		value.Type = append(value.Type, "null")
	} else {
		value.MinLength = 1
	}
	return value
}

// anyCase returns a pattern that matches text in any letter case. It avoids (?i), which editors do not support.
func anyCase(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) {
			pattern.WriteString("[" + string(unicode.ToUpper(r)) + string(unicode.ToLower(r)) + "]")
		} else {
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return pattern.String()
}

func keyPattern(name string) string { return "^" + anyCase(name) + "$" }

// choicePattern matches any of the choices. Like the parser, it allows stray quotes and any separator between words.
func choicePattern(choices []string) string {
	each := make([]string, len(choices))
	for i, choice := range choices {
		each[i] = strings.ReplaceAll(anyCase(choice), "-", `[\W_]*`)
	}
	return `^\W*(` + strings.Join(each, "|") + `)\W*$`
}

// parseDescriptions returns the column Meaning of a Markdown page's tables, by the column Key.
func parseDescriptions(page string) map[string]string {
	descriptions, column := map[string]string{}, -1
	for line := range strings.Lines(page) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case !strings.HasPrefix(line, "|"):
			column = -1
		case cells[0] == "Key":
			column = slices.Index(cells, "Meaning")
		case column > 0 && column < len(cells):
			for name := range strings.SplitSeq(strings.NewReplacer("`", "", "[]", "").Replace(cells[0]), ", ") {
				descriptions[name] = cells[column]
			}
		}
	}
	return descriptions
}
