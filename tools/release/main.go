// Command release writes the release files and pushes the image. The Makefile
// runs it from the root of the checkout.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/distribution/reference"
)

const (
	module   = "github.com/rota/rota"
	homepage = "https://" + module
)

// A release holds the settings from the Makefile, not yet validated. Each target validates those that it uses.
type release struct {
	image, version, platforms string
	dir                       string
	revision                  string
	committed                 time.Time
	compile                   compiler
	progress                  io.Writer
}

func main() {
	r := release{compile: goBuild, progress: os.Stdout}
	flag.StringVar(&r.image, "image", "", "the image's `reference`")
	flag.StringVar(&r.version, "version", "", "the `version` to stamp in")
	flag.StringVar(&r.platforms, "platforms", "", "a `list` of os/arch")
	flag.StringVar(&r.dir, "dist", "dist", "the `directory` to write to")
	flag.StringVar(&r.revision, "revision", "", "the `commit`, for the image's labels")
	committed := flag.Int64("committed", 0, "the commit's time in Unix `seconds`, for the files in archives")
	flag.Parse()
	r.committed = time.Unix(max(*committed, earliestInZip), 0).UTC()

	// Catch signals, so that an interrupted run still removes its temporary directory.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // restores the default handling, so that a second signal kills the process
	err := r.run(ctx, flag.Arg(0))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func (r release) run(ctx context.Context, target string) error {
	image, err := parseImage(r.image)
	if err != nil {
		return err
	}
	if r.dir == "" {
		return errors.New("DIST is empty: name a directory, such as dist")
	}
	switch target {
	case "image":
		return r.writeImage(image, build{platform{"linux", runtime.GOARCH}, "bin"})
	case "manifests":
		rendered, err := manifests(image)
		if err != nil {
			return err
		}
		return r.write(rendered)
	case "dist":
		return r.writeDist(ctx, image)
	case "push":
		return r.push(ctx, image)
	}
	return errors.New("usage: release -image REF image|manifests|dist|push")
}

func (r release) writeImage(image reference.Reference, programs build) error {
	tag, err := tagOf(image)
	if err != nil {
		return err
	}
	archive, err := r.imageArchive(tag, programs)
	if err != nil {
		return err
	}
	return r.write(file{imageFile, regular, archive})
}

// parseImage accepts the image references that kubelet accepts. It does not normalize
// them, so that rota:dev does not become docker.io/library/rota:dev in the manifests.
func parseImage(ref string) (reference.Reference, error) {
	if _, err := reference.ParseNormalizedNamed(ref); err != nil {
		return nil, fmt.Errorf("IMAGE=%q is not an image reference such as rota:dev or registry.example.com/rota:v1: %w", ref, err)
	}
	return reference.Parse(ref)
}
