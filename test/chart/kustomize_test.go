package chart_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/rota/rota/test/assert"
)

// kustomizing lets one build run at a time, because kustomize fills a global schema on first use, with no lock.
var kustomizing sync.Mutex

// assertSameAsOverlay compares the chart's objects with what kustomize builds from the overlay.
// It leaves out the Namespace, which must exist before Helm installs and so is not in the chart.
func assertSameAsOverlay(t *testing.T, got objects, overlay, namespace string) {
	t.Helper()
	dir := t.TempDir()
	assert.NoError(t, os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS(root+"/deploy")))
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("{"+overlay+"}"), 0o600))
	kustomizing.Lock()
	defer kustomizing.Unlock()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	assert.NoError(t, err)
	stream, err := built.AsYaml()
	assert.NoError(t, err)
	want := parse(t, strings.ReplaceAll(string(stream), ": rota-system\n", ": "+strconv.Quote(namespace)+"\n"))
	delete(want, "Namespace/"+namespace)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("kustomize (-) and the chart (+) differ; run `make generate`, or make the same change in a template that is not generated:\n%s", diff)
	}
}

const everyPart = "resources: [deploy, deploy/monitoring], components: [deploy/check-replacements, deploy/surge, deploy/fleetlock, deploy/selinux, deploy/openshift]"

// The templates of the Deployment, the DaemonSet and the ConfigMaps are written by hand, so they
// can drift from kustomize. This test also notices a manifest that tools/generate does not list.
func TestTheChartRendersWhatKustomizeDoes(t *testing.T) {
	for name, test := range map[string]struct{ values, overlay, namespace string }{
		"by default":           {"", "resources: [deploy]", "rota-system"},
		"with SELinux":         {"selinux: {enabled: true}", "resources: [deploy], components: [deploy/selinux]", "rota-system"},
		"with surge":           {"surge: {enabled: true}", "resources: [deploy], components: [deploy/surge]", "rota-system"},
		"with older values":    {"{selinux: null, fleetlock: null, surge: null}", "resources: [deploy]", "rota-system"},
		"with every option":    {everyOption, everyPart, "rota-system"},
		"in another namespace": {everyOption, everyPart, "2027"}, // YAML reads this as a number unless it is quoted
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertSameAsOverlay(t, render(t, test.values, "--namespace="+test.namespace), test.overlay, test.namespace)
		})
	}
}

func TestTheChartWorksAsASubchart(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	assert.NoError(t, os.CopyFS(filepath.Join(parent, "charts", "rota"), os.DirFS(chart)))
	assert.NoError(t, os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(`{apiVersion: v2, name: platform, version: 1.0.0,
  dependencies: [{name: rota, version: 0.0.0, condition: rota.enabled}]}`), 0o600))
	out, err := template(t, parent, "{global: {cluster: a}, other: {b: c}, rota: {enabled: true}}")
	assert.NoError(t, err)
	assertSameAsOverlay(t, parse(t, out), "resources: [deploy]", "rota-system")
	assertRefused(t, parent, "rota: {config: {window: Sat 22:00-02:00}}", "window")
}
