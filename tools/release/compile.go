package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// The programs, by their directories in cmd/.
const (
	agent       = "node-agent"
	coordinator = "coordinator"
	plugin      = "kubectl-rota"
)

// A build is a directory of programs for one platform.
type build struct {
	platform
	dir string
}

// A compiler fills a build with programs that report version.
type compiler func(ctx context.Context, into build, version string, programs []string) error

func (r release) build(ctx context.Context, scratch string, p platform, programs ...string) (build, error) {
	fmt.Fprintln(r.progress, "Compiling for", p)
	b := build{p, filepath.Join(scratch, p.os+"-"+p.arch)}
	if err := os.Mkdir(b.dir, 0o755); err != nil {
		return b, err
	}
	return b, r.compile(ctx, b, r.version, programs)
}

func goBuild(ctx context.Context, into build, version string, programs []string) error {
	args := []string{"build", "-ldflags=-s -w -X " + module + "/internal/program.version=" + version, "-o", into.dir}
	for _, program := range programs {
		args = append(args, "./cmd/"+program)
	}
	return runGo(ctx, []string{"GOOS=" + into.os, "GOARCH=" + into.arch}, args...)
}

// runGo overrides the builder's own settings, which would change the bytes.
func runGo(ctx context.Context, env []string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false"), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
