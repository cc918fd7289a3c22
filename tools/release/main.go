// Command release writes the image and the manifests. The Makefile runs it from
// the root of the checkout.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/distribution/reference"
)

func main() {
	ref := flag.String("image", "", "the image's `reference`")
	version := flag.String("version", "", "the version, for the image's labels")
	revision := flag.String("revision", "", "the commit, for the image's labels")
	dist := flag.String("dist", "dist", "the `directory` to write to")
	flag.Parse()
	programs := build{dir: "bin", architecture: runtime.GOARCH, version: *version, revision: *revision}
	if err := run(flag.Arg(0), *ref, *dist, programs); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(target, ref, dist string, programs build) error {
	image, err := parseImage(ref)
	if err != nil {
		return err
	}
	// In memory first, so that a failure leaves the last good file in place.
	var content bytes.Buffer
	var path string
	switch target {
	case "image":
		path, err = filepath.Join(dist, "rota-image.tar"), writeImage(&content, image, programs)
	case "manifests":
		path, err = filepath.Join(dist, "rota.yaml"), writeManifests(&content, image, "deploy")
	default:
		err = errors.New("usage: release -image REF image|manifests")
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dist, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, content.Bytes(), 0o644); err != nil {
		return err
	}
	fmt.Printf("Wrote %s for %s\n", path, image)
	return nil
}

// parseImage accepts what kubelet does, and keeps the spelling.
func parseImage(ref string) (reference.Reference, error) {
	if _, err := reference.ParseNormalizedNamed(ref); err != nil {
		return nil, fmt.Errorf("IMAGE=%q is not an image reference such as rota:dev or registry.example.com/rota:v1: %w", ref, err)
	}
	return reference.Parse(ref)
}
