package main

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/test/assert"
)

func TestMain(m *testing.M) {
	if err := os.Chdir("../.."); err != nil { // where make runs it
		panic(err)
	}
	m.Run()
}

// newRelease returns a release with a fake compiler and no Linux platform, which would need nfpm.
// test/distcheck covers the real compiler and Linux.
func newRelease(t *testing.T) release {
	return release{
		image: "registry.example.com:5000/team/rota:1.10", version: "v1.2.3", platforms: "darwin/arm64 windows/amd64",
		dir: filepath.Join(t.TempDir(), "dist"), committed: time.Unix(1_800_000_000, 0).UTC(),
		compile: describePrograms, progress: io.Discard,
	}
}

// describePrograms is a compiler whose programs say what they were built for.
func describePrograms(_ context.Context, into build, version string, programs []string) error {
	var errs []error
	for _, program := range programs {
		path := filepath.Join(into.dir, program)
		if into.os == "windows" {
			path += ".exe"
		}
		errs = append(errs, os.WriteFile(path, fmt.Appendf(nil, "%s %s %s", program, version, into.platform), 0o700))
	}
	return errors.Join(errs...)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	assert.NoError(t, err)
	return string(content)
}

// readTar gives each regular file's content, by its mode and name.
func readTar(t *testing.T, from io.Reader, modified time.Time) map[string]string {
	t.Helper()
	files := map[string]string{}
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		assert.NoError(t, err)
		assert.Equal(t, "time of "+header.Name, header.ModTime, modified)
		if mode := header.FileInfo().Mode(); mode.IsRegular() {
			content, err := io.ReadAll(archive)
			assert.NoError(t, err)
			files[mode.String()+" "+header.Name] = string(content)
		}
	}
}

var pinned = "registry.example.com/rota@sha256:" + strings.Repeat("a", 64)

func TestManifestsKeepTheReferenceAsTyped(t *testing.T) {
	for ref, want := range map[string]string{"rota": "rota", "localhost:5000/rota:1.10": "localhost:5000/rota:1.10", pinned: pinned, "123": `"123"`} {
		r := newRelease(t)
		r.image = ref
		assert.NoError(t, r.run(t.Context(), "manifests"))
		assert.Equal(t, "containers that run "+ref, strings.Count(read(t, r.dir, "rota.yaml"), " image: "+want+"\n"), 2)
	}
}

func TestBadInputIsNamedBeforeAnyWork(t *testing.T) {
	for _, c := range []struct {
		variable        string
		targets, values []string
	}{
		{"IMAGE", []string{"image", "dist", "push"}, []string{"", "Rota:dev", "rota:", "rota:a b", "https://example.com/rota", "rota:v1+build", "rota\nkind: Secret", "127.0.0.1:1/rota@sha256:" + strings.Repeat("a", 64)}},
		{"VERSION", []string{"dist", "push"}, []string{"", "unknown", "1.2", "v01.2.3", "vv1.2.3", "1.2.3-rc_1", "1.2.3-rc.01", "1.2.3-", "1.2.3+", "1.2.3-a..b", "1.2.3+a-b", "1.2.3 -X a=b", "../1.2.3", "1.2.3\n", "-dirty"}},
		{"PLATFORMS", []string{"dist", "push"}, []string{"", " , ", "linux", "amd64", "linux/x86_64", "linux/amd64 plan9/386"}},
		{"PLATFORMS", []string{"push"}, []string{"darwin/arm64"}},
		{"DIST", []string{"manifests", "dist"}, []string{""}},
	} {
		for _, target := range c.targets {
			for _, value := range c.values {
				r := newRelease(t)
				r.image, r.platforms = "127.0.0.1:1/rota:v1", "linux/amd64"
				r.compile = func(context.Context, build, string, []string) error { return errors.New("it compiles") }
				*map[string]*string{"IMAGE": &r.image, "VERSION": &r.version, "PLATFORMS": &r.platforms, "DIST": &r.dir}[c.variable] = value
				if err := r.run(t.Context(), target); err == nil || !strings.HasPrefix(err.Error(), c.variable) {
					t.Errorf("%s %s=%q: got %v, want an error that names the variable", target, c.variable, value, err)
				}
				if _, err := os.Stat(r.dir); err == nil {
					t.Errorf("%s %s=%q: wrote to dist", target, c.variable, value)
				}
			}
		}
	}
}

func TestSemanticVersion(t *testing.T) {
	for version, want := range map[string]string{
		"v1.2.3":                       "1.2.3",
		"1.2.3":                        "1.2.3",
		"v1.2.3-rc.1":                  "1.2.3-rc.1",
		"v1.2.3+corp.1":                "1.2.3+corp.1",
		"v1.2.3+corp.01-dirty":         "1.2.3+corp.01.dirty",
		"v1.2.3-dirty":                 "1.2.3+dirty",
		"v1.2.3-14-g0abc123":           "1.2.3+14.g0abc123",
		"v1.2.3-rc.1-2-g0abc123-dirty": "1.2.3-rc.1+2.g0abc123.dirty",
		"0123456":                      "0.0.0+g0123456",
		"abc1234-dirty":                "0.0.0+gabc1234.dirty",
	} {
		got, err := semanticVersion(version)
		assert.NoError(t, err)
		assert.Equal(t, version, got.String(), want)
	}
}
