package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// epoch is every time in the image, so that the same programs give the same bytes.
var epoch = time.Unix(0, 0).UTC()

// A build is a directory of programs, and what they were built from and for.
type build struct {
	dir, architecture, version, revision string
}

// writeImage writes an archive that `docker load` and `ctr images import` take.
func writeImage(out io.Writer, ref reference.Reference, programs build) error {
	if _, ok := ref.(reference.Digested); ok {
		return fmt.Errorf("IMAGE=%q has a digest, which only the finished image can have: give a tag", ref)
	}
	tag, err := name.NewTag(ref.String())
	if err != nil {
		return fmt.Errorf("IMAGE=%q: %w", ref, err)
	}
	image, err := programs.image()
	if err != nil {
		return err
	}
	return tarball.Write(tag, image, out)
}

func (b build) image() (v1.Image, error) {
	files, err := b.files()
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files)), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: b.architecture,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532",
			Labels: map[string]string{
				"org.opencontainers.image.title":       "Rota",
				"org.opencontainers.image.description": "Gives Kubernetes nodes their OS reboots in turn",
				"org.opencontainers.image.source":      "https://github.com/rota/rota",
				"org.opencontainers.image.licenses":    "Apache-2.0",
				"org.opencontainers.image.version":     b.version,
				"org.opencontainers.image.revision":    b.revision,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}}})
}

// files is the image's one layer. It takes no owner, mode or time from the disk.
func (b build) files() ([]byte, error) {
	type entry struct {
		name    string // tar takes a trailing slash for a directory
		mode    int64
		content []byte
	}
	entries := []entry{
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, rootCertificates()},
	}
	for _, program := range []string{"coordinator", "node-agent"} {
		content, err := os.ReadFile(filepath.Join(b.dir, program))
		if err != nil {
			return nil, fmt.Errorf("run make build first: %w", err)
		}
		entries = append(entries, entry{program, 0o755, content})
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, e := range entries {
		if err := archive.WriteHeader(&tar.Header{Name: e.name, Mode: e.mode, Size: int64(len(e.content)), ModTime: epoch}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return layer.Bytes(), err
}

// rootCertificates are Mozilla's, at the version in go.mod.
func rootCertificates() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // PEM cannot say that a root is only partly trusted
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
