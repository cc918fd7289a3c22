// Package chart_test renders deploy/helm with the real Helm, and no cluster.
package chart_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/tools"
)

const (
	root  = "../.."
	chart = root + "/deploy/helm"

	everyOption = `
monitoring: {podMonitor: {enabled: true}, rules: {enabled: true}, dashboard: {enabled: true}}
checkReplacements: {enabled: true}
surge: {enabled: true}
fleetlock: {enabled: true}
selinux: {enabled: true}
openshift: {enabled: true}
`
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	assert.NoError(t, err)
	return string(content)
}

// helm runs a Helm command with these values, isolated from the user's kubeconfig, plugins and settings.
func helm(t *testing.T, values string, args ...string) (string, error) {
	t.Helper()
	// Walk the chart, so that a change to it invalidates go test's cache, which does not see what Helm reads.
	assert.NoError(t, filepath.WalkDir(chart, func(_ string, _ fs.DirEntry, err error) error { return err }))
	path, err := tools.Find(t.Context(), tools.Helm)
	assert.NoError(t, err)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), path, append(args, "--values=-")...)
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + t.TempDir()}, strings.NewReader(values), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("helm %s: %w\n%s%s", args[0], err, out, &stderr)
	}
	return string(out), err
}

// template runs `helm template`, which validates and renders as an install does. The flags override its defaults.
func template(t *testing.T, dir, values string, flags ...string) (string, error) {
	t.Helper()
	return helm(t, values, append([]string{"template", "rota", dir, "--namespace=" + protocol.DefaultNamespace, "--kube-version=1.30.0"}, flags...)...)
}

func render(t *testing.T, values string, flags ...string) objects {
	t.Helper()
	out, err := template(t, chart, values, flags...)
	assert.NoError(t, err)
	return parse(t, out)
}

// objects are keyed as "Kind/name".
type objects map[string]unstructured.Unstructured

func parse(t *testing.T, stream string) objects {
	t.Helper()
	all := objects{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(stream)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return all
		}
		assert.NoError(t, err)
		key := object.GetKind() + "/" + object.GetName()
		if _, taken := all[key]; taken {
			t.Errorf("%s is there twice", key)
		}
		all[key] = object
	}
}

// get converts an object to T. It fails on a field that T lacks, which catches wrong indentation in a template.
func get[T any](t *testing.T, all objects, key string) (typed T) {
	t.Helper()
	object, found := all[key]
	if !found {
		t.Fatalf("there is no %s", key)
	}
	assert.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true))
	return typed
}
