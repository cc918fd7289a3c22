// Package tools finds the outside programs that the tests, the demo and the
// linter need, and installs those that are missing. It needs no root.
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// CacheVariable names the environment variable that moves the cache from
// rota/tools in the user's cache directory.
const CacheVariable = "ROTA_TOOLS_CACHE"

// Find returns the path of a tool. It looks on PATH and in the cache. Failing
// that, it installs a pinned version in the cache, and says so on standard
// error: from conda-forge if micromamba, mamba or conda exists, and otherwise
// from the tool's makers. Several processes may call it at once.
func Find(ctx context.Context, tool Tool) (string, error) {
	src, known := catalog[tool]
	if !known {
		return "", fmt.Errorf("unknown tool %q", tool)
	}
	return find(ctx, tool, src)
}

func find(ctx context.Context, tool Tool, src source) (string, error) {
	if path, err := exec.LookPath(string(tool)); err == nil && !src.ignorePath {
		return path, nil
	}
	cache, err := CacheDir()
	if err != nil {
		return "", fmt.Errorf("no place to keep %s: %w; set %s to a directory", tool, err, CacheVariable)
	}
	slot := entry{tool: tool, source: src, cache: cache}
	if path, ok := slot.installed(); ok {
		return path, nil
	}

	lock, err := lockCache(ctx, cache)
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", tool, err)
	}
	defer lock.Close()
	// Whoever held the lock may have been installing the same thing.
	if path, ok := slot.installed(); ok {
		return path, nil
	}
	return slot.install(ctx, lock)
}

// An entry is one tool's place in the cache.
type entry struct {
	source
	tool  Tool
	cache string
}

func (e entry) installed() (path string, ok bool) {
	if exists(e.condaMarker()) && exists(e.condaProgram()) {
		return e.condaProgram(), true
	}
	return e.releaseProgram(), exists(e.releaseProgram())
}

func (e entry) install(ctx context.Context, lock *os.File) (string, error) {
	advice := fmt.Sprintf("put %s %s on PATH", e.tool, e.version)
	if e.ignorePath {
		advice = fmt.Sprintf("put %s %s at %s", e.tool, e.version, e.releaseProgram())
	}
	if conda, ok := condaClient(); ok {
		fmt.Fprintf(os.Stderr, "installing %s %s from conda-forge in %s\n", e.condaPackage, e.version, e.cache)
		if err := e.installWithConda(ctx, conda, lock); err != nil {
			return "", fmt.Errorf("cannot install %s: %w; %s", e.tool, err, advice)
		}
		return e.condaProgram(), nil
	}
	if e.release == (release{}) {
		return "", fmt.Errorf("%s is missing: install your system's %s package, or micromamba", e.tool, e.condaPackage)
	}
	fmt.Fprintf(os.Stderr, "downloading %s to %s\n", e.expand(e.release.url), e.cache)
	if err := e.download(ctx); err != nil {
		return "", fmt.Errorf("cannot download %s: %w; install micromamba, or %s", e.tool, err, advice)
	}
	return e.releaseProgram(), nil
}

// CacheDir is where installed tools are kept.
func CacheDir() (string, error) {
	if dir := os.Getenv(CacheVariable); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "rota", "tools"), err
}

// lockCache waits for the right to change the cache. Closing the file gives it
// up, and so does dying, so an interrupted install leaves no stale lock.
func lockCache(ctx context.Context, cache string) (*os.File, error) {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return nil, fmt.Errorf("%w; set %s to a directory that you can write", err, CacheVariable)
	}
	lock, err := os.OpenFile(filepath.Join(cache, "lock"), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, fmt.Errorf("%w; set %s to a directory that you can write", err, CacheVariable)
	}
	for {
		// A blocking flock could not be cancelled.
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return lock, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		lock.Close()
		return nil, fmt.Errorf("waiting for %s: %w", lock.Name(), err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
