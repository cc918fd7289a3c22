package standin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"
)

func newBootID() string { return uuid.NewString() }

func newMachineID() string { return strings.ReplaceAll(uuid.NewString(), "-", "") }

// installRoot creates the files that outlast a boot.
func (h *Host) installRoot() error {
	return errors.Join(
		os.MkdirAll(h.root.path("var"), 0o755),
		h.root.write("etc/machine-id", h.machineID+"\n", time.Now()),
		os.Symlink("../usr/lib/os-release", h.root.path("etc/os-release")),
		os.Symlink("../run", h.root.path("var/run")),
	)
}

// writeBootFiles writes the boot id last, so whoever sees it finds the rest in place.
func (h *Host) writeBootFiles() error {
	run := h.root.path("run")
	return errors.Join(
		os.RemoveAll(run),
		os.Mkdir(run, 0o755),
		h.root.write("usr/lib/os-release", cmp.Or(h.config.OSRelease, OSRelease(h.disk.running().Version)), time.Now()),
		h.root.write("proc/sys/kernel/random/boot_id", h.bootID+"\n", time.Now()),
	)
}

// WriteFile puts a file on the host, with its directories. It appears whole,
// and already has the time of modification that is given.
func (h *Host) WriteFile(hostPath, content string, modified time.Time) error {
	return h.root.write(hostPath, content, modified)
}

// RemoveFile removes a file from the host, if it is there.
func (h *Host) RemoveFile(hostPath string) error { return h.root.remove(hostPath) }

// fileRoot is a directory that stands for "/". No path or link leads a change out of it.
type fileRoot string

func (r fileRoot) path(hostPath string) string { return filepath.Join(string(r), hostPath) }

func (r fileRoot) change(hostPath string, work func(root *os.Root, name string) error) error {
	root, err := os.OpenRoot(string(r))
	if err != nil {
		return err
	}
	defer root.Close()
	return work(root, strings.TrimLeft(hostPath, "/"))
}

// write renames the file into place, so that no reader sees half of it.
func (r fileRoot) write(hostPath, content string, modified time.Time) error {
	return r.change(hostPath, func(root *os.Root, name string) error {
		draft := name + "." + rand.Text()
		if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := errors.Join(root.WriteFile(draft, []byte(content), 0o644), root.Chtimes(draft, modified, modified)); err != nil {
			return err
		}
		return root.Rename(draft, name)
	})
}

// touch keeps the content of a file that exists. Its mode is what update-engine's umask gives.
func (r fileRoot) touch(hostPath string) error {
	return r.change(hostPath, func(root *os.Root, name string) error {
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		now := time.Now()
		return errors.Join(root.Chtimes(name, now, now), file.Close())
	})
}

func (r fileRoot) remove(hostPath string) error {
	return r.change(hostPath, func(root *os.Root, name string) error {
		if err := root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}
