package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/coreos/go-semver/semver"
)

// packages runs nfpm to build a deb and an rpm from packaging/nfpm.yaml.
func (r release) packages(ctx context.Context, version semver.Version, programs build) ([]file, error) {
	env := []string{
		"PACKAGE_VERSION=" + version.String(),
		"PACKAGE_ARCH=" + programs.arch,
		"PACKAGE_AGENT=" + filepath.Join(programs.dir, agent),
		fmt.Sprint("SOURCE_DATE_EPOCH=", r.committed.Unix()),
	}
	var files []file
	for _, format := range []string{"deb", "rpm"} {
		name := fmt.Sprintf("rota-node-agent_%s_%s.%s", r.version, programs.arch, format)
		target := filepath.Join(programs.dir, name)
		if err := runGo(ctx, env, "tool", "-modfile=packaging/nfpm.mod", "nfpm", "package",
			"--config=packaging/nfpm.yaml", "--packager="+format, "--target="+target); err != nil {
			return nil, err
		}
		content, err := os.ReadFile(target)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, regular, content})
	}
	return files, nil
}
