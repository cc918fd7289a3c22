package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/rota/rota/test/assert"
)

// privateRegistry starts a registry that admits one user, and logs the test in with a password, as docker login would.
func privateRegistry(t *testing.T, password string) (host string) {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host = server.Listener.Addr().String()

	config := t.TempDir()
	t.Setenv("DOCKER_CONFIG", config)
	login := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ann:"+password)))
	assert.NoError(t, os.WriteFile(filepath.Join(config, "config.json"), login, 0o600))
	return host
}

func TestPushGivesEachArchitectureItsOwnPrograms(t *testing.T) {
	var progress strings.Builder
	r := newRelease(t)
	r.image, r.platforms, r.progress = privateRegistry(t, "right")+"/team/rota:v1", "linux/amd64 linux/arm64 darwin/arm64", &progress
	assert.NoError(t, r.run(t.Context(), "push"))

	tag, err := name.NewTag(r.image)
	assert.NoError(t, err)
	index, err := remote.Index(tag, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	assert.NoError(t, err)
	assert.NoError(t, validate.Index(index))
	digest, err := index.Digest()
	assert.NoError(t, err)
	if want := fmt.Sprintf("Pushed %s@%s\n", r.image, digest); !strings.HasSuffix(progress.String(), want) {
		t.Errorf("printed %q, want it to end in %q", &progress, want)
	}

	list, err := index.IndexManifest()
	assert.NoError(t, err)
	programs := map[string][]string{}
	for _, entry := range list.Manifests {
		image, err := index.Image(entry.Digest)
		assert.NoError(t, err)
		files := readTar(t, mutate.Extract(image), epoch)
		programs[entry.Platform.String()] = []string{files["-rwxr-xr-x node-agent"], files["-rwxr-xr-x coordinator"]}
	}
	assert.Equal(t, "programs", programs, map[string][]string{
		"linux/amd64": {"node-agent v1.2.3 linux/amd64", "coordinator v1.2.3 linux/amd64"},
		"linux/arm64": {"node-agent v1.2.3 linux/arm64", "coordinator v1.2.3 linux/arm64"},
	})
}

func TestPushWithAWrongPasswordFailsBeforeCompiling(t *testing.T) {
	r := newRelease(t)
	r.image, r.platforms = privateRegistry(t, "wrong")+"/rota:v1", "linux/amd64"
	r.compile = func(context.Context, build, string, []string) error { return errors.New("it compiles") }
	if err := r.run(t.Context(), "push"); err == nil || !strings.Contains(err.Error(), "log in") {
		t.Errorf("got %v, want advice to log in", err)
	}
}

// This test calls only pushTag and never push, so that a bug in the check cannot send an image anywhere.
func TestPushNeedsARegistryByName(t *testing.T) {
	for ref, want := range map[string]bool{
		"rota:dev": false, "team/rota:v1": false, "localhost:5000": false,
		"localhost/rota": true, "localhost:5000/rota": true, "registry.example.com/team/rota:v1": true,
	} {
		image, err := parseImage(ref)
		assert.NoError(t, err)
		_, err = pushTag(image)
		assert.Equal(t, ref+" is taken", err == nil, want)
	}
}
