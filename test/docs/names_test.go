package docs_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/kio"
)

// matching finds the pattern's first group in a page's code.
func matching(pattern *regexp.Regexp) func(page) []string {
	return func(p page) (found []string) {
		for _, code := range p.code() {
			for _, match := range pattern.FindAllStringSubmatch(code, -1) {
				found = append(found, match[1])
			}
		}
		return found
	}
}

// The runbook's reason codes are checked in internal/rollout.
func TestEachNameIsOnItsPage(t *testing.T) {
	for _, home := range []struct{ promise, path string }{
		{"key", "docs/reference.md"},
		{"route GET", "docs/reference.md"},
		{"protocol.Mode", "docs/host-modes.md"},
		{"rollout.EventReason", "docs/monitoring.md"},
		{"notify.Kind", "docs/monitoring.md"},
		{"protocol.Outcome", "docs/monitoring.md"},
		{"policy", "docs/policy.md"},
	} {
		for _, name := range promised(t, home.promise) {
			if !slices.Contains(pageAt(home.path).spans, strings.NewReplacer("groups.", "groups[].", "objects.", "objects[].").Replace(name)) {
				t.Errorf("%s lacks `%s`", home.path, name)
			}
		}
	}
}

func TestEachMetricHasARowWithItsLabels(t *testing.T) {
	for _, metric := range promised(t, "metric") {
		if !pageAt("docs/monitoring.md").hasRow(strings.Split(metric, " label ")...) {
			t.Errorf("docs/monitoring.md lacks %s", metric)
		}
	}
}

func TestEachFieldThatThePluginPrintsIsExplained(t *testing.T) {
	explained := matching(regexp.MustCompile(`(\w+)`))(pageAt("docs/cli.md"))
	printed := regexp.MustCompile(`^(?:cli\.\w+|rollout\.Planned\w+|protocol\.(?:\w*Status|Progress|Obstacle|Checkpoint)) (\w+)$`)
	fields := slices.DeleteFunc(promised(t, "json"), func(field string) bool { return !printed.MatchString(field) })
	for _, field := range some(t, "fields", fields) {
		if !slices.Contains(explained, printed.FindStringSubmatch(field)[1]) {
			t.Errorf("docs/cli.md lacks %s", field)
		}
	}
}

func TestEachAlertIsInTheRunbook(t *testing.T) {
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read("deploy/monitoring/rules.yaml"), -1)
	for _, alert := range some(t, "alerts", alerts) {
		if !pageAt("docs/runbook.md").hasRow(alert[1]) {
			t.Errorf("docs/runbook.md lacks %s", alert[1])
		}
	}
}

func TestEachShippedObjectIsInTheReference(t *testing.T) {
	files := glob("deploy/namespace/*.yaml", "deploy/daemonset/*.yaml", "deploy/coordinator/*.yaml", "deploy/check-replacements/*.yaml", "deploy/surge/*.yaml")
	for _, file := range some(t, "manifests", files) {
		for _, object := range must(kio.FromBytes([]byte(read(file)))) {
			if name := object.GetName(); name != "" && !pageAt("docs/reference.md").hasRow(name, object.GetKind()) {
				t.Errorf("docs/reference.md lacks %s %s", object.GetKind(), name)
			}
		}
	}
}

func TestNoPageNamesWhatRotaLacks(t *testing.T) {
	for _, kind := range []struct{ promise, pattern string }{
		{"key", `(?:^|[\s"'{,!=])(rota/[a-z-]*[a-z])(?:$|[^\w/.])`},
		{"metric", `\b(rota_[a-z_]+?)(?:_bucket|_sum|_count)?\b`},
		{"policy", `^((?:updates|drain|recovery|gates|hooks)\.[\w.]+)$`},
	} {
		names := append(promised(t, kind.promise), "rota/deploy", "rota/tools") // paths that look like keys
		for _, m := range mentions(t, kind.promise+" names", matching(regexp.MustCompile(kind.pattern))) {
			isSection := func(name string) bool { return strings.HasPrefix(name, m.text+".") }
			if !slices.Contains(names, m.text) && !slices.ContainsFunc(names, isSection) {
				t.Errorf("%s names %s, which is no %s of Rota's", m.path, m.text, kind.promise)
			}
		}
	}
}

// The other pages name other programs' flags too.
func TestLoneFlagsExist(t *testing.T) {
	flags := promised(t, "flag")
	for _, path := range []string{"docs/cli.md", "docs/updates.md", "docs/monitoring.md", "docs/reference.md", "docs/runbook.md"} {
		lone := matching(regexp.MustCompile(`^(--[\w-]+)`))(pageAt(path))
		for _, flag := range some(t, "flags in "+path, lone) {
			if !slices.ContainsFunc(flags, func(line string) bool { return strings.HasSuffix(line, " "+flag) }) {
				t.Errorf("%s names %s, which no program has", path, flag)
			}
		}
	}
}
