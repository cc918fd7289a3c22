package policy_test

import (
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var compiledSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	return jsonschema.NewCompiler().Compile("../../deploy/policy.schema.json")
})

// checkSchema reads and validates a file with the libraries that Helm uses.
// mustParse calls it, so the schema is tested against every example that the parser accepts.
func checkSchema(t *testing.T, file string) error {
	t.Helper()
	schema, err := compiledSchema()
	if err != nil {
		t.Fatal(err)
	}
	// Replace no-break spaces as Parse does, because a file that is indented with them is not YAML.
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.ReplaceAll(file, "\u00a0", " "))); ; {
		var document any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			t.Fatalf("%q: %v", file, err)
		}
		if err := schema.Validate(document); err != nil {
			return err
		}
	}
}

func TestTheSchemaRefusesWrongKeysTypesAndChoices(t *testing.T) {
	for _, name := range []string{
		"misspelled", "bad section", "not indented", "over-indented", "window's key", "group's key", "no name", "no selector",
		"section as value", "group as text", "selector as map", "no value", "blank entry", "empty selector",
		"no unit", "zero for reboot", "zero slots", "fraction", "below none", "maybe", "another's choice",
	} {
		if checkSchema(t, refusals[name].file) == nil {
			t.Errorf("%s: the schema accepts %q", name, refusals[name].file)
		}
	}
}

func TestTheSchemaTakesNumbersWhereTheParserDoes(t *testing.T) {
	mustParse(t, "{paused: 1, allowDowngrade: 0, tolerateUnavailable: 0, blackouts: [20271224], groups: {name: 7, selector: 7}}")
}
