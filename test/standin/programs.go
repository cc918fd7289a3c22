package standin

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed programs
var imitations embed.FS

// partitionTools read and write real disks, so a transient unit only ever gets imitations of them.
var partitionTools = []string{"cgpt", "rootdev", "flatcar-setgoodroot"}

// toolPath is below the directory that holds the imitations, and the table that they read.
func (h *Host) toolPath(below ...string) string {
	return filepath.Join(h.config.Dir, "tools", filepath.Join(below...))
}

func (h *Host) installPartitionTools() error {
	if h.config.NoPartitionTools || h.config.OSRelease != "" {
		return os.MkdirAll(h.toolPath("bin"), 0o755)
	}
	return installImitations(h.toolPath())
}

// installImitations puts the tools in bin below a directory. They read their table from the directory itself.
func installImitations(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "bin"), 0o755); err != nil {
		return err
	}
	for _, name := range partitionTools {
		script, err := imitations.ReadFile("programs/" + name)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, "bin", name), script, 0o755)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writePartitionTable writes the table that the imitation tools read. The caller must hold h.mu.
func (h *Host) writePartitionTable() error { return h.disk.writeTable(h.toolPath()) }

// writeTable gives each partition a line, the running one first.
func (d *disk) writeTable(dir string) error {
	var table strings.Builder
	for _, p := range []*Partition{d.running(), d.other()} {
		successful := 0
		if p.Successful {
			successful = 1
		}
		fmt.Fprintln(&table, p.Device, p.Priority, p.Tries, successful)
	}
	return fileRoot(dir).write("partitions", table.String(), time.Now())
}

// applyPartitionChanges carries out what the imitations were asked to change. They only note it, so a change shows once its unit has ended.
func (h *Host) applyPartitionChanges() error {
	path := h.toolPath("changes")
	changes, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	err = errors.Join(err, os.Remove(path))
	for change := range strings.Lines(string(changes)) {
		switch _, other := h.Partitions(); strings.TrimSpace(change) {
		case "setgoodroot":
			err = errors.Join(err, h.SetGoodRoot())
		case "disable " + other.Device:
			err = errors.Join(err, h.DisableOtherPartition())
		default:
			err = errors.Join(err, fmt.Errorf("the stand-in does not make the change %q", change))
		}
	}
	return err
}

// imitatePartitionTools makes a command find the host's partition tools, or
// none, and never those of the machine that runs the test. A script that names
// one by a path fails to start, since no PATH could redirect it.
func (h *Host) imitatePartitionTools(cmd *exec.Cmd) {
	path, err := h.unitSearchPath()
	cmd.Env = append(cmd.Environ(), "PATH="+path)
	if name := filepath.Base(cmd.Path); slices.Contains(partitionTools, name) {
		cmd.Path, cmd.Err = h.toolPath("bin", name), nil
	}
	for _, name := range partitionTools {
		if strings.Contains(strings.Join(cmd.Args[1:], " "), "/"+name) {
			err = fmt.Errorf("the stand-in runs %s only from the PATH", name)
		}
	}
	cmd.Err = errors.Join(cmd.Err, err)
}

// unitSearchPath is the imitations, and then the test's own PATH without the real tools.
func (h *Host) unitSearchPath() (string, error) {
	dirs := []string{h.toolPath("bin")}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		dir, err := h.withoutPartitionTools(dir)
		if err != nil {
			return "", err
		}
		dirs = append(dirs, dir)
	}
	return strings.Join(dirs, string(filepath.ListSeparator)), nil
}

// withoutPartitionTools returns dir if it has none of the tools, and otherwise a directory of links to all else in it.
func (h *Host) withoutPartitionTools(dir string) (string, error) {
	if !slices.ContainsFunc(partitionTools, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}) {
		return dir, nil
	}
	links := h.toolPath("links", dir)
	entries, err := os.ReadDir(dir)
	if err := errors.Join(err, os.MkdirAll(links, 0o755)); err != nil {
		return "", err
	}
	for _, entry := range entries {
		if entry.IsDir() || slices.Contains(partitionTools, entry.Name()) {
			continue
		}
		if err := os.Symlink(filepath.Join(dir, entry.Name()), filepath.Join(links, entry.Name())); err != nil && !errors.Is(err, os.ErrExist) {
			return "", err
		}
	}
	return links, nil
}
