package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// These are the programs, named as their directories in cmd/ are.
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

// A compiler builds the programs into a build's directory, with the version linked in. Tests use a fake one.
type compiler func(ctx context.Context, into build, version string, programs []string) error

func (r release) build(ctx context.Context, tempDir string, p platform, programs ...string) (build, error) {
	fmt.Fprintln(r.progress, "Compiling for", p)
	b := build{p, filepath.Join(tempDir, p.os+"-"+p.arch)}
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

// runGo runs the go command. It overrides the user's Go settings, so that the output is reproducible.
func runGo(ctx context.Context, env []string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false"), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
