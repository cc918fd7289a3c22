package main

import (
	"archive/zip"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rota/rota/test/assert"
)

// makeDist returns the content of each file in dist.
func makeDist(t *testing.T, r release) map[string]string {
	t.Helper()
	assert.NoError(t, r.run(t.Context(), "dist"))
	return readDir(t, r.dir)
}

func readDir(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	assert.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		files[entry.Name()] = read(t, dir, entry.Name())
	}
	return files
}

func readTarGz(t *testing.T, r release, packed string) map[string]string {
	t.Helper()
	archive, err := gzip.NewReader(strings.NewReader(packed))
	assert.NoError(t, err)
	return readTar(t, archive, r.committed)
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func TestChartDiffersFromItsSourceOnlyInVersionAndImage(t *testing.T) {
	type chart struct {
		Version, AppVersion any // not string, so that the test notices if YAML reads one as a number
		Image               struct{ Repository, Tag any }
	}
	for _, c := range []struct{ version, image, wantVersion, wantRepository, wantTag string }{
		{"v1.2.3", "registry.example.com:5000/team/rota:1.10", "1.2.3", "registry.example.com:5000/team/rota", "1.10"},
		{"1234567", "localhost:5000/rota", "0.0.0+g1234567", "localhost:5000/rota", "latest"},
	} {
		r := newRelease(t)
		r.version, r.image = c.version, c.image
		files := readTarGz(t, r, makeDist(t, r)["rota-"+c.version+".tgz"])

		var got, want chart
		assert.NoError(t, yaml.Unmarshal([]byte(files["-rw-r--r-- rota/Chart.yaml"]), &got))
		assert.NoError(t, yaml.Unmarshal([]byte(files["-rw-r--r-- rota/values.yaml"]), &got))
		want.Version, want.AppVersion, want.Image.Repository, want.Image.Tag = c.wantVersion, c.version, c.wantRepository, c.wantTag
		assert.Equal(t, "overrides", got, want)

		changed := 0
		for name, content := range files {
			source := strings.Split(read(t, chartDir, strings.TrimPrefix(name, "-rw-r--r-- rota/")), "\n")
			for i, line := range strings.Split(content, "\n") {
				if i >= len(source) || line != source[i] {
					changed++
				}
			}
		}
		assert.Equal(t, "changed lines", changed, 4)
	}
}

func TestKrewManifestLeadsToEachPlatformsPlugin(t *testing.T) {
	r := newRelease(t)
	r.version = "1.2.3"
	files := makeDist(t, r)
	const mac, windows = "kubectl-rota_1.2.3_darwin_arm64.tar.gz", "kubectl-rota_1.2.3_windows_amd64.zip"

	assert.Equal(t, mac, readTarGz(t, r, files[mac]), map[string]string{
		"-rwxr-xr-x kubectl-rota": "kubectl-rota 1.2.3 darwin/arm64", "-rw-r--r-- LICENSE": read(t, "LICENSE"),
	})
	archive, err := zip.NewReader(strings.NewReader(files[windows]), int64(len(files[windows])))
	assert.NoError(t, err)
	program, err := fs.ReadFile(archive, "kubectl-rota.exe")
	assert.NoError(t, err)
	assert.Equal(t, windows, string(program), "kubectl-rota 1.2.3 windows/amd64")

	type selector struct{ MatchLabels map[string]string }
	type download struct {
		Selector         selector
		URI, Sha256, Bin string
	}
	var manifest struct {
		Spec struct {
			Version   string
			Platforms []download
		}
	}
	assert.NoError(t, yaml.Unmarshal([]byte(files["krew-rota.yaml"]), &manifest))
	assert.Equal(t, "version", manifest.Spec.Version, "v1.2.3")
	const assets = homepage + "/releases/download/1.2.3/"
	assert.Equal(t, "platforms", manifest.Spec.Platforms, []download{
		{selector{map[string]string{"os": "darwin", "arch": "arm64"}}, assets + mac, sum(files[mac]), "kubectl-rota"},
		{selector{map[string]string{"os": "windows", "arch": "amd64"}}, assets + windows, sum(files[windows]), "kubectl-rota.exe"},
	})
}

func TestSpellingOfPlatformsChangesNoFile(t *testing.T) {
	other := newRelease(t)
	other.platforms = "windows/amd64,darwin/arm64, windows/amd64"
	assert.Equal(t, "checksums", makeDist(t, other)[checksumsFile], makeDist(t, newRelease(t))[checksumsFile])
}

func TestReleaseReplacesTheLastOneOnlyOnSuccess(t *testing.T) {
	r := newRelease(t)
	last := makeDist(t, r)

	r.version = "v2.0.0"
	broken, failure := r, errors.New("syntax error")
	broken.compile = func(context.Context, build, string, []string) error { return failure }
	if err := broken.run(t.Context(), "dist"); !errors.Is(err, failure) {
		t.Errorf("got %v, want the compiler's error", err)
	}
	assert.Equal(t, "files after a failure", readDir(t, r.dir), last)

	assert.NoError(t, os.WriteFile(filepath.Join(r.dir, "rota-notes.txt"), nil, 0o644))
	r.platforms = "darwin/amd64"
	files := makeDist(t, r)
	released := []string{"krew-rota.yaml", "kubectl-rota_v2.0.0_darwin_amd64.tar.gz", "rota-v2.0.0.tgz", "rota.yaml"}
	assert.Equal(t, "files", slices.Sorted(maps.Keys(files)), slices.Sorted(slices.Values(append(released, checksumsFile, "rota-notes.txt"))))
	var checksums []byte
	for _, name := range released {
		checksums = fmt.Appendf(checksums, "%s  %s\n", sum(files[name]), name)
	}
	assert.Equal(t, "checksums", files[checksumsFile], string(checksums))
}
