package chart_test

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/test/assert"
)

func canonicalPolicy(t *testing.T, file string) string {
	t.Helper()
	parsed, err := policy.Parse([]byte(file))
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, file)
	}
	canonical, err := json.MarshalIndent(parsed, "", " ")
	assert.NoError(t, err)
	return string(canonical)
}

func renderedPolicy(t *testing.T, values string, flags ...string) string {
	t.Helper()
	return get[corev1.ConfigMap](t, render(t, values, flags...), "ConfigMap/rota-config").Data["config.yaml"]
}

func TestAMisspeltWindowKeyFailsTheInstall(t *testing.T) {
	t.Parallel()
	assertRefused(t, chart, "config: {widnows: [Sat 22:00-02:00]}", "widnows")
	assertRefused(t, chart, "config: {groups: [{name: a, selector: a, window: Sat 22:00-02:00}]}", "window")
	assertRefused(t, chart, "config: {windows: [{days: Sat, start: 22:00, end: 02:00}]}", "windows")
	assertRefused(t, chart, "windows: [Sat 22:00-02:00]", "windows")
}

func TestAPolicyMeansTheSameThroughHelm(t *testing.T) {
	for name, file := range map[string]string{
		"every key":     read(t, root+"/internal/policy/testdata/full.yaml"),
		"every default": read(t, root+"/internal/policy/testdata/defaults.yaml"),
		"what YAML retypes": `
paused: on
allowDowngrade: n
maxUnavailable: 10000000
tolerateUnavailable: 10%
settleTime: 0
windows: [22:00-02:00, 0100-0500]
blackouts: [2027-12-24, 20271231, 2028-01-02T00:00:00Z, 24.12.2028]
drain: {checkReplacements: 1, skipSelector: ~}
groups:
  - {name: 123456789012, selector: "on", maxUnavailable: 2.0}
  - {name: "1.10", selector: "!gpu"}
  - {name: "no", selector: y=n}
`,
		"other spellings": `
TimeZone: europe/berlin
drain.timeout: 2 days
DRAIN: {onTimeout: Back out}
gates: {prometheus.url: "http://p:9090"}
groups: {Name: a, Selector: b}
windows: |
  Sat 22:00–02:00
  Mon 1-5am
`,
		"a long query": `gates.prometheus: {url: "http://p", queries: ['` + strings.Repeat(`up{a="{{ b }}: #c"}  < 1 or `, 20) + `up']}`,
		"a spaced not": `drain.skipSelector: "app, ! gpu"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			values := "config:\n  " + strings.ReplaceAll(file, "\n", "\n  ")
			assert.Equal(t, "policy", canonicalPolicy(t, renderedPolicy(t, values)), canonicalPolicy(t, file))
		})
	}
}

func TestAPolicyCanBeSetByFlags(t *testing.T) {
	t.Parallel()
	got := renderedPolicy(t, "", "--set=config.paused=true,config.maxUnavailable=2,config.drain.postDelay=0,config.windows={Sat 22:00-02:00}")
	assert.Equal(t, "policy", canonicalPolicy(t, got), canonicalPolicy(t, "{paused: true, maxUnavailable: 2, drain.postDelay: 0, windows: Sat 22:00-02:00}"))
}

func TestAValueThatHelmHasChangedIsRefused(t *testing.T) {
	t.Parallel()
	assertRefused(t, chart, "config: {groups: [{name: a, selector: on}]}", "selector")
	assertRefused(t, chart, "config: {groups: [{name: 1.10, selector: a}]}", "name")
	assertRefused(t, chart, "config: {groups: [{name: 9007199254740993, selector: a}]}", "name")
	assertRefused(t, chart, "config:\n  gates:\n    blockingPods:\n      - !gpu\n", "blockingPods")
}
