package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func (r release) push(ctx context.Context, image reference.Reference) error {
	tag, err := pushTag(image)
	if err != nil {
		return err
	}
	if _, err := semanticVersion(r.version); err != nil {
		return err
	}
	platforms, err := parsePlatforms(r.platforms)
	if err != nil {
		return err
	}
	if platforms = slices.DeleteFunc(platforms, func(p platform) bool { return !p.isLinux() }); len(platforms) == 0 {
		return fmt.Errorf("PLATFORMS=%q has nothing to push: add linux/amd64 or linux/arm64", r.platforms)
	}
	// Check the permission first, because compiling takes minutes.
	if err := remote.CheckPushPermission(tag, authn.DefaultKeychain, remote.DefaultTransport); err != nil {
		return fmt.Errorf("cannot push to IMAGE=%q; check the name, and log in with docker, podman or crane: %w", image, err)
	}
	index, err := r.imageIndex(ctx, platforms)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", image, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Fprintf(r.progress, "Pushed %s@%s\n", image, digest)
	return nil
}

// pushTag returns the tag to push to. It refuses a name with no registry, such as
// the default rota:dev, so that nothing is pushed to Docker Hub by accident.
func pushTag(image reference.Reference) (name.Tag, error) {
	tag, err := tagOf(image)
	if err != nil {
		return tag, err
	}
	host, _, _ := strings.Cut(image.String(), "/")
	if host != tag.RegistryStr() && !strings.HasPrefix(image.String(), "docker.io/") {
		return tag, fmt.Errorf("IMAGE=%q names no registry: give one, as in IMAGE=registry.example.com/rota:v1", image)
	}
	return tag, nil
}

func (r release) imageIndex(ctx context.Context, platforms []platform) (v1.ImageIndex, error) {
	tempDir, err := os.MkdirTemp("", "rota-push")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDir)

	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList) // matches the images, which are in Docker's format
	for _, p := range platforms {
		programs, err := r.build(ctx, tempDir, p, agent, coordinator)
		if err != nil {
			return nil, err
		}
		image, err := r.containerImage(programs)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: p.os, Architecture: p.arch}},
		})
	}
	return index, nil
}
