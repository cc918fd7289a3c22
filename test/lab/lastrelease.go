package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rota/rota/test/tools"
)

// lastRelease is the commit whose programs must go on working beside the present ones.
const lastRelease = "fa2c9ca649cbbd61edf4d90013081c0491f3694a"

// BuildLastRelease builds a program of the last release from the checkout's git history, and returns its path.
// The program is kept in the tools' cache, so it is built only once.
func (c Checkout) BuildLastRelease(ctx context.Context, program Program) (string, error) {
	cache, err := tools.CacheDir()
	if err != nil {
		return "", fmt.Errorf("no place to keep the last release: %w; set %s to a directory", err, tools.CacheVariable)
	}
	dir := filepath.Join(cache, "rota-"+lastRelease)
	path := filepath.Join(dir, string(program))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(dir, "source-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)

	archive, built := filepath.Join(source, "source.tar"), filepath.Join(source, "built")
	if out, err := exec.CommandContext(ctx, "git", "-C", string(c), "archive", "--output", archive, lastRelease).CombinedOutput(); err != nil {
		return "", fmt.Errorf("the last release is built from commit %s, which git cannot read; use a git clone, and in a shallow one run `git fetch --unshallow`: %w\n%s", lastRelease, err, out)
	}
	for _, args := range [][]string{
		{"tar", "-xf", archive},
		{"go", "build", "-trimpath", "-buildvcs=false", "-o", built, "./cmd/" + string(program)},
	} {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir, cmd.Env = source, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build %s of the last release: %s: %w\n%s", program, args[0], err, out)
		}
	}
	// The rename keeps a test that runs beside this one from finding half a program.
	return path, os.Rename(built, path)
}
