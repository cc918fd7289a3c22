package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/rota/rota/test/assert"
)

const root = "../.."

func staleFiles(t *testing.T, checkout fs.FS) (paths []string) {
	t.Helper()
	files, err := generate(checkout)
	assert.NoError(t, err)
	for _, f := range files {
		if !f.isCurrentIn(checkout) {
			paths = append(paths, f.path)
		}
	}
	return paths
}

// editedCheckout copies the generator's inputs and outputs, and replaces some text in one of them.
func editedCheckout(t *testing.T, path, from, to string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for _, part := range []string{"deploy", "docs"} {
		assert.NoError(t, os.CopyFS(filepath.Join(dir, part), os.DirFS(filepath.Join(root, part))))
	}
	content, err := os.ReadFile(filepath.Join(dir, path))
	assert.NoError(t, err)
	if !strings.Contains(string(content), from) {
		t.Fatalf("%s does not contain %q", path, from)
	}
	assert.NoError(t, os.WriteFile(filepath.Join(dir, path), []byte(strings.Replace(string(content), from, to, 1)), 0o600))
	return dir
}

func TestGeneratedFilesAreUpToDate(t *testing.T) {
	for _, path := range staleFiles(t, os.DirFS(root)) {
		t.Errorf("%s is out of date or was edited by hand; make the change in its source, and run `make generate`", path)
	}
}

func TestAnEditIsNoticedAndRegenerated(t *testing.T) {
	for _, test := range []struct{ path, from, to, wantStale string }{
		{policyDocs, "How long a drain may take", "The time limit", "deploy/policy.schema.json deploy/helm/values.schema.json"},
		{"deploy/daemonset/rbac.yaml", "[get, ", "[get, list, ", "deploy/helm/templates/daemonset/rbac.yaml"},
		{"deploy/helm/templates/daemonset/admission.yaml", "[Deny]", "[Warn]", "deploy/helm/templates/daemonset/admission.yaml"},
		{"deploy/monitoring/dashboard.json", `"State"`, `"Phase"`, "deploy/helm/dashboard.json"},
	} {
		dir := editedCheckout(t, test.path, test.from, test.to)
		if got := strings.Join(staleFiles(t, os.DirFS(dir)), " "); got != test.wantStale {
			t.Errorf("after an edit of %s, the stale files are %q, want %q", test.path, got, test.wantStale)
		}
		assert.NoError(t, run(dir))
		if got := staleFiles(t, os.DirFS(dir)); len(got) > 0 {
			t.Errorf("%s are still stale after a run", got)
		}
	}
}

func TestAnInputThatCannotBeConvertedIsAnError(t *testing.T) {
	for _, test := range []struct{ path, from, to, want string }{
		{policyDocs, "| `drain.timeout` |", "| `drain.limit` |", "does not describe the key drain.timeout"},
		{"deploy/policy.schema.json", `"definitions": `, `"$defs": `, `must have "definitions" as its last key`},
		{"deploy/daemonset/admission.yaml", "[^:]+", "rota-system", "remove its other uses"},
		{"deploy/monitoring/rules.yaml", "part-of: rota\n", "part-of: rota\n    team: a\n", "metadata.labels must hold only"},
	} {
		_, err := generate(os.DirFS(editedCheckout(t, test.path, test.from, test.to)))
		if err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), test.path) {
			t.Errorf("got %v, want an error with %q that names %s", err, test.want, test.path)
		}
	}
}

func TestBracesInAManifestSurviveRendering(t *testing.T) {
	const manifest = "summary: '{{ $labels.node }} is down'\n"
	text, err := sharedManifest{path: "alert.yaml"}.toTemplate(manifest)
	assert.NoError(t, err)
	parsed, err := template.New("").Parse(text)
	assert.NoError(t, err)
	var rendered strings.Builder
	assert.NoError(t, parsed.Execute(&rendered, nil))
	if rendered.String() != manifest {
		t.Errorf("got %q, want %q", &rendered, manifest)
	}
}
