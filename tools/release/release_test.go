package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// buildImage packs two programs whose content is their name, and returns the archive's path.
func buildImage(t *testing.T, ref string, mode os.FileMode, modified time.Time) string {
	dir := t.TempDir()
	for _, program := range []string{"coordinator", "node-agent"} {
		path := filepath.Join(dir, program)
		must(t, errors.Join(os.WriteFile(path, []byte(program), mode), os.Chtimes(path, modified, modified)))
	}
	must(t, run("image", ref, dir, build{dir: dir, architecture: "arm64", version: "v1.2.3", revision: "abc"}))
	return filepath.Join(dir, "rota-image.tar")
}

func TestImageDependsOnlyOnTheProgramsContent(t *testing.T) {
	first, err := os.ReadFile(buildImage(t, "rota:dev", 0o700, time.Now()))
	must(t, err)
	second, err := os.ReadFile(buildImage(t, "rota:dev", 0o644, time.Now().AddDate(-1, 0, 0)))
	must(t, err)
	if !bytes.Equal(first, second) {
		t.Error("two builds differ")
	}
}

func TestImageContent(t *testing.T) {
	for _, ref := range []string{"rota", "rota:dev", "localhost:5000/team/rota:v1.2.3"} {
		tag, err := name.NewTag(ref)
		must(t, err)
		image, err := tarball.ImageFromPath(buildImage(t, ref, 0o700, time.Now()), &tag)
		must(t, err)
		must(t, validate.Image(image))

		file, err := image.ConfigFile()
		must(t, err)
		config := file.Config
		if config.User != "65532" || config.Entrypoint != nil || file.Platform().String() != "linux/arm64" || file.Created.Unix() != 0 ||
			config.Labels["org.opencontainers.image.version"] != "v1.2.3" || config.Labels["org.opencontainers.image.revision"] != "abc" {
			t.Errorf("%s has the configuration %+v", ref, file)
		}

		files := readFiles(t, image)
		const roots = "-rw-r--r-- etc/ssl/certs/ca-certificates.crt"
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(files[roots])) {
			t.Error("no CA certificates")
		}
		delete(files, roots)
		if diff := cmp.Diff(map[string]string{"-rwxr-xr-x coordinator": "coordinator", "-rwxr-xr-x node-agent": "node-agent"}, files); diff != "" {
			t.Error(diff)
		}
	}
}

// readFiles gives each regular file's content, by its mode and name.
func readFiles(t *testing.T, image v1.Image) map[string]string {
	flat := mutate.Extract(image)
	defer flat.Close()
	files := map[string]string{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		if header.ModTime.Unix() != 0 {
			t.Errorf("%s has the time %s", header.Name, header.ModTime)
		}
		if mode := header.FileInfo().Mode(); mode.IsRegular() {
			content, err := io.ReadAll(archive)
			must(t, err)
			files[mode.String()+" "+header.Name] = string(content)
		}
	}
}

var pinned = "registry.example.com/rota@sha256:" + strings.Repeat("a", 64)

func TestManifestsKeepTheReferenceAsTyped(t *testing.T) {
	t.Chdir("../..")
	for ref, want := range map[string]string{"rota": "rota", "localhost:5000/rota:1.10": "localhost:5000/rota:1.10", pinned: pinned, "123": `"123"`} {
		dist := t.TempDir()
		must(t, run("manifests", ref, dist, build{}))
		manifests, err := os.ReadFile(filepath.Join(dist, "rota.yaml"))
		must(t, err)
		if got := strings.Count(string(manifests), " image: "+want+"\n"); got != 2 {
			t.Errorf("%d containers run %s, want 2", got, ref)
		}
	}
}

func TestBadReferenceIsNamedAndWritesNothing(t *testing.T) {
	for _, ref := range []string{"", "Rota:dev", "rota:", "rota:a b", "https://example.com/rota", "rota:v1+build", "rota\nkind: Secret", pinned} {
		dist := filepath.Join(t.TempDir(), "dist")
		if err := run("image", ref, dist, build{}); err == nil || !strings.HasPrefix(err.Error(), "IMAGE=") {
			t.Errorf("%q: got %v, want an error that names IMAGE", ref, err)
		}
		if _, err := os.Stat(dist); err == nil {
			t.Errorf("%q: wrote to dist", ref)
		}
	}
}
