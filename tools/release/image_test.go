package main

import (
	"bytes"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/rota/rota/test/assert"
)

// buildImage packs two programs whose content is their name, and returns the archive's path.
func buildImage(t *testing.T, ref string, mode os.FileMode, modified time.Time) string {
	dir := t.TempDir()
	for _, program := range []string{"coordinator", "node-agent"} {
		path := filepath.Join(dir, program)
		assert.NoError(t, errors.Join(os.WriteFile(path, []byte(program), mode), os.Chtimes(path, modified, modified)))
	}
	image, err := parseImage(ref)
	assert.NoError(t, err)
	r := release{dir: dir, version: "v1.2.3", revision: "abc", progress: io.Discard}
	assert.NoError(t, r.writeImage(image, build{platform{"linux", "arm64"}, dir}))
	return filepath.Join(dir, "rota-image.tar")
}

func TestImageDependsOnlyOnTheProgramsContent(t *testing.T) {
	first, err := os.ReadFile(buildImage(t, "rota:dev", 0o700, time.Now()))
	assert.NoError(t, err)
	second, err := os.ReadFile(buildImage(t, "rota:dev", 0o644, time.Now().AddDate(-1, 0, 0)))
	assert.NoError(t, err)
	if !bytes.Equal(first, second) {
		t.Error("two builds differ")
	}
}

func TestImageContent(t *testing.T) {
	for _, ref := range []string{"rota", "rota:dev", "localhost:5000/team/rota:v1.2.3"} {
		tag, err := name.NewTag(ref)
		assert.NoError(t, err)
		image, err := tarball.ImageFromPath(buildImage(t, ref, 0o700, time.Now()), &tag)
		assert.NoError(t, err)
		assert.NoError(t, validate.Image(image))

		file, err := image.ConfigFile()
		assert.NoError(t, err)
		config := file.Config
		if config.User != "65532" || config.Entrypoint != nil || file.Platform().String() != "linux/arm64" || file.Created.Unix() != 0 ||
			config.Labels["org.opencontainers.image.version"] != "v1.2.3" || config.Labels["org.opencontainers.image.revision"] != "abc" {
			t.Errorf("%s has the configuration %+v", ref, file)
		}

		files := readTar(t, mutate.Extract(image), epoch)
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
