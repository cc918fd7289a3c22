package docs_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rota/rota/internal/policy"
)

// A YAML block that is no policy starts with a comment that names its file.
var otherFile = regexp.MustCompile(`^# \S+\.yaml\b`)

func TestYAMLExamplesParse(t *testing.T) {
	for _, m := range mentions(t, "YAML blocks", func(p page) []string { return p.blocks["yaml"] }) {
		var top map[string]json.RawMessage
		err := yaml.UnmarshalStrict([]byte(m.text), &top)
		switch {
		case err != nil:
		case top["config"] != nil: // the chart's values
			_, err = policy.Parse(top["config"])
		case top["apiVersion"] == nil && !otherFile.MatchString(m.text):
			_, err = policy.Parse([]byte(m.text))
		}
		if err != nil {
			t.Errorf("%s: %v, in:\n%s", m.path, err, m.text)
		}
	}
}

// These are such as `drain.barePods: evict`.
func TestInlineSettingsParse(t *testing.T) {
	var sections []string
	for _, key := range promised(t, "policy") {
		section, _, _ := strings.Cut(key, ".")
		sections = append(sections, section)
	}
	setting := regexp.MustCompile(`^((?:` + strings.Join(sections, "|") + `)[\w.]*: .+)$`)
	for _, m := range mentions(t, "settings", matching(setting)) {
		if _, err := policy.Parse([]byte(m.text)); err != nil {
			t.Errorf("%s: `%s`: %v", m.path, m.text, err)
		}
	}
}

func TestStatedDefaultsAreTheDefaults(t *testing.T) {
	var settings []string
	for _, r := range pageAt("docs/policy.md").rows {
		if at := slices.Index(r.header, "Default"); at > 0 && len(r.cells[at]) > 0 {
			settings = append(settings, r.cells[0][0]+": "+r.cells[at][0])
		}
	}
	for _, setting := range some(t, "defaults", settings) {
		stated, err := policy.Parse([]byte(setting))
		if err != nil || !slices.Equal(must(json.Marshal(stated)), must(json.Marshal(policy.Default()))) {
			t.Errorf("docs/policy.md gives `%s`, which is not the default (%v)", setting, err)
		}
	}
}
