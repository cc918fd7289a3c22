// Package images writes the images that a real node needs beside Rota's, since no registry is in reach.
package images

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The names of the images.
const (
	App   = "localhost/app:e2e" // listens on port 8080
	pause = "localhost/pause:e2e"
)

// Write puts an archive of each image in dir. idler is the path of a static build of test/e2e/guest/idler.
func Write(idler, dir string) error {
	program, err := os.ReadFile(idler)
	if err != nil {
		return err
	}
	return errors.Join(write(dir, program, pause), write(dir, program, App, ":8080"))
}

func write(dir string, program []byte, ref string, args ...string) error {
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	if err := errors.Join(files.AddFS(fstest.MapFS{"idler": {Data: program, Mode: 0o755}}), files.Close()); err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: append([]string{"/idler"}, args...)},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer)); err != nil {
		return err
	}
	tag, err := name.NewTag(ref)
	if err != nil {
		return err
	}
	// The archive's name has no colon, so that a FAT disk can hold it.
	return tarball.WriteToFile(filepath.Join(dir, strings.ReplaceAll(filepath.Base(ref), ":", "-")+".tar"), tag, image)
}
