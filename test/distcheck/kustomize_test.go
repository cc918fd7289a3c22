//go:build distcheck

package distcheck_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/tools"
)

func TestKubectlAppliesFromAGitURL(t *testing.T) {
	o := newOrigin(t)
	plane, err := lab.StartControlPlane(t.Context()) // a shared control plane may already have Rota installed
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, plane.Close()) })
	admin, kubectl := o.in(t.TempDir()).with("KUBECONFIG="+plane.Kubeconfig, "HOME="+t.TempDir()), find(t, tools.Kubectl)
	sorted := func(text string) []string { return slices.Sorted(slices.Values(strings.Fields(text))) }
	images := func() string {
		return admin.run(kubectl, "get", "--namespace="+protocol.DefaultNamespace, "daemonsets,deployments", "--output=jsonpath={.items[*].spec..image}")
	}

	applied := admin.run(kubectl, "apply", "-k", "https://"+module+"//deploy?ref=main", "--output=name")
	assert.Equal(t, "objects", sorted(applied), sorted(admin.run(kubectl, "get", "-k", filepath.Join(o.checkout, "deploy"), "--output=name")))
	assert.Equal(t, "images", images(), "rota:dev rota:dev")

	t.Log("the overlay of docs/install.md")
	overlay := regexp.MustCompile("(?s)# kustomization.yaml\n.*?\n```").FindString(read(t, o.checkout, "docs/install.md"))
	// Use a file URL, because kustomize would try to download an https URL itself before it runs git.
	overlay = strings.ReplaceAll(strings.TrimSuffix(overlay, "```"), "https://"+module, "file://"+o.dir)
	if !strings.Contains(overlay, "file://") || strings.Contains(overlay, "http") {
		t.Fatalf("want an overlay whose only URL is Rota's repository, got:\n%s", overlay)
	}
	assert.NoError(t, os.WriteFile(filepath.Join(admin.dir, "kustomization.yaml"), []byte(overlay), 0o600))
	assert.NoError(t, os.WriteFile(filepath.Join(admin.dir, "config.yaml"), []byte("paused: true"), 0o600))
	admin.run(kubectl, "apply", "-k", ".")
	assert.Equal(t, "images", images(), "registry.example.com/rota:v1.0.0 registry.example.com/rota:v1.0.0")
	assert.Equal(t, "policy", admin.run(kubectl, "get", "--namespace="+protocol.DefaultNamespace, "configmap", protocol.ConfigMapName,
		`--output=jsonpath={.data.config\.yaml}`), "paused: true")
}
