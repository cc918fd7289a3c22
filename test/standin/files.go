package standin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
)

func newBootID() string { return uuid.NewString() }

func newMachineID() string { return strings.ReplaceAll(uuid.NewString(), "-", "") }

// installRoot creates the files that outlast a boot.
func (h *Host) installRoot() error {
	return errors.Join(
		h.writeFile("etc/machine-id", h.machineID+"\n"),
		os.Symlink("../usr/lib/os-release", filepath.Join(h.Root(), "etc/os-release")),
		os.MkdirAll(filepath.Join(h.Root(), "var"), 0o755),
		os.Symlink("../run", filepath.Join(h.Root(), "var/run")),
	)
}

// OSRelease is the os-release file of a host that runs this version.
func OSRelease(version string) string {
	return fmt.Sprintf(`NAME="Flatcar Container Linux by Kinvolk"
ID=flatcar
ID_LIKE=coreos
VERSION=%[1]s
VERSION_ID=%[1]s
PRETTY_NAME="Flatcar Container Linux by Kinvolk %[1]s (Oklo)"
`, version)
}

// writeBootFiles writes the boot id last, so whoever sees it finds the rest in place.
func (h *Host) writeBootFiles() error {
	run := filepath.Join(h.Root(), "run")
	return errors.Join(
		os.RemoveAll(run),
		os.Mkdir(run, 0o755),
		h.writeFile("usr/lib/os-release", OSRelease(h.version)),
		h.writeFile("proc/sys/kernel/random/boot_id", h.bootID+"\n"),
	)
}

// writeFile renames the file into place, so that no reader sees half of it.
func (h *Host) writeFile(hostPath, content string) error {
	path := filepath.Join(h.Root(), hostPath)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", []byte(content), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
