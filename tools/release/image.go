package main

import (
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

const imageFile = "rota-image.tar"

// epoch is used for every timestamp in the image, so that the image is reproducible.
var epoch = time.Unix(0, 0).UTC()

// tagOf returns the tag to give the image. It refuses a digest, which is not known until the image is built.
func tagOf(ref reference.Reference) (name.Tag, error) {
	if _, ok := ref.(reference.Digested); ok {
		return name.Tag{}, fmt.Errorf("IMAGE=%q has a digest, which is not known until the image is built: give a tag", ref)
	}
	tag, err := name.NewTag(ref.String())
	if err != nil {
		return name.Tag{}, fmt.Errorf("IMAGE=%q: %w", ref, err)
	}
	return tag, nil
}

// imageArchive returns the image as a tar file for `docker load` or `ctr images import`.
func (r release) imageArchive(tag name.Tag, programs build) ([]byte, error) {
	image, err := r.containerImage(programs)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	err = tarball.Write(tag, image, &archive)
	return archive.Bytes(), err
}

func (r release) containerImage(programs build) (v1.Image, error) {
	files, err := imageLayer(programs)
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
		Architecture: programs.arch,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532",
			Labels: map[string]string{
				"org.opencontainers.image.title":       "Rota",
				"org.opencontainers.image.description": "Gives Kubernetes nodes their OS reboots in turn",
				"org.opencontainers.image.source":      homepage,
				"org.opencontainers.image.licenses":    "Apache-2.0",
				"org.opencontainers.image.version":     r.version,
				"org.opencontainers.image.revision":    r.revision,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}}})
}

func imageLayer(programs build) ([]byte, error) {
	files := []file{
		{"etc/", executable, nil},
		{"etc/ssl/", executable, nil},
		{"etc/ssl/certs/", executable, nil},
		{"etc/ssl/certs/ca-certificates.crt", regular, rootCertificates()},
	}
	for _, program := range []string{coordinator, agent} {
		content, err := os.ReadFile(filepath.Join(programs.dir, program))
		if err != nil {
			return nil, fmt.Errorf("run make build first: %w", err)
		}
		files = append(files, file{program, executable, content})
	}
	var layer bytes.Buffer
	err := writeTar(&layer, files, epoch)
	return layer.Bytes(), err
}

// rootCertificates returns Mozilla's root certificates as PEM. go.mod pins their version.
func rootCertificates() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // skip partly trusted roots, because PEM cannot express their constraints
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
