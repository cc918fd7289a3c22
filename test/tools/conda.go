package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

func condaClient() (path string, ok bool) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}

func (e entry) condaPrefix() string {
	return filepath.Join(e.cache, "conda", e.condaPackage+"-"+e.version)
}

func (e entry) condaProgram() string {
	return filepath.Join(e.condaPrefix(), "bin", string(e.tool))
}

// condaMarker is written last. An environment has its own path compiled in, so
// it cannot be built aside and renamed into place.
func (e entry) condaMarker() string {
	return filepath.Join(e.condaPrefix(), ".complete")
}

func (e entry) installWithConda(ctx context.Context, conda string, lock *os.File) error {
	if err := os.RemoveAll(e.condaPrefix()); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(e.cache, e.condaPackage+".log"))
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.CommandContext(ctx, conda, "create", "--yes", "--quiet", "--prefix", e.condaPrefix(),
		"--override-channels", "--channel", "conda-forge", e.condaPackage+"=="+e.version)
	cmd.Stdout, cmd.Stderr = log, log
	// An installer that outlives us must keep the next one out.
	cmd.ExtraFiles = []*os.File{lock}
	// An interrupt lets it tidy its own package cache.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w (see %s)", filepath.Base(conda), err, log.Name())
	}
	if !exists(e.condaProgram()) {
		return fmt.Errorf("the package %s has no such program", e.condaPackage)
	}
	return os.WriteFile(e.condaMarker(), nil, 0o644)
}
