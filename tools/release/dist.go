package main

import (
	"context"
	"os"

	"github.com/coreos/go-semver/semver"
	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"
)

// writeDist writes all the release files. It builds them all before it writes any, so that
// a failed build leaves the previous release intact.
func (r release) writeDist(ctx context.Context, image reference.Reference) error {
	tag, err := tagOf(image)
	if err != nil {
		return err
	}
	version, err := semanticVersion(r.version)
	if err != nil {
		return err
	}
	platforms, err := parsePlatforms(r.platforms)
	if err != nil {
		return err
	}
	rendered, err := manifests(image)
	if err != nil {
		return err
	}
	chart, err := r.chart(version, image)
	if err != nil {
		return err
	}
	files, err := r.compiledFiles(ctx, version, tag, platforms)
	if err != nil {
		return err
	}
	return r.replaceRelease(append(files, rendered, chart))
}

func (r release) compiledFiles(ctx context.Context, version semver.Version, tag name.Tag, platforms []platform) ([]file, error) {
	tempDir, err := os.MkdirTemp("", "rota-dist")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDir)

	var files []file
	var plugins []pluginArchive
	for i, p := range platforms {
		wanted := []string{plugin}
		if p.isLinux() {
			wanted = append(wanted, agent, coordinator)
		}
		programs, err := r.build(ctx, tempDir, p, wanted...)
		if err != nil {
			return nil, err
		}
		archive, err := r.pluginArchive(programs)
		if err != nil {
			return nil, err
		}
		files, plugins = append(files, archive.file), append(plugins, archive)
		if !p.isLinux() {
			continue
		}
		packages, err := r.packages(ctx, version, programs)
		if err != nil {
			return nil, err
		}
		image := file{name: imageFile, mode: regular}
		// Linux platforms sort first, so the first image keeps the name with no architecture in it.
		if i > 0 {
			image.name = "rota-image-" + p.arch + ".tar"
		}
		if image.content, err = r.imageArchive(tag, programs); err != nil {
			return nil, err
		}
		files = append(append(files, packages...), image)
	}
	krew, err := r.krewManifest(version, plugins)
	return append(files, krew), err
}
