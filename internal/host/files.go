// Package host is the agent's view of its machine: a few files, the boot clock,
// and systemd and logind over D-Bus.
package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/subosito/gotenv"
	"golang.org/x/sys/unix"

	"github.com/rota/rota/internal/protocol"
)

// Root is the directory at which the host's files can be seen.
type Root string

const bootIDPath = "/proc/sys/kernel/random/boot_id"

// BootID reads the kernel's id of this boot.
func (r Root) BootID() (protocol.BootID, error) {
	content, err := r.read(bootIDPath)
	if err != nil {
		return "", err
	}
	id := strings.TrimSpace(content)
	if id == "" {
		return "", fmt.Errorf("%s is empty", bootIDPath)
	}
	return protocol.BootID(id), nil
}

// Release names the running OS. Either field may be empty.
type Release struct {
	ID      string
	Version protocol.Version
}

// Release reads os-release from the first of its two places that exists.
func (r Root) Release() (Release, error) {
	content, err := r.read("/etc/os-release")
	if errors.Is(err, fs.ErrNotExist) {
		content, err = r.read("/usr/lib/os-release")
	}
	if err != nil {
		return Release{}, err
	}
	fields, err := gotenv.Unmarshal(content)
	if err != nil {
		return Release{}, fmt.Errorf("parsing os-release: %w", err)
	}
	return Release{ID: fields["ID"], Version: protocol.ParseVersion(fields["VERSION_ID"])}, nil
}

// read follows links as the host would: an absolute one must not lead into the agent's container.
func (r Root) read(hostPath string) (string, error) {
	path, err := securejoin.SecureJoin(string(r), hostPath)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	return string(content), err
}

// Uptime is the time since boot, which a step of the wall clock does not change.
func Uptime() (time.Duration, error) {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		return 0, fmt.Errorf("reading the boot clock: %w", err)
	}
	return time.Duration(now.Nano()), nil
}
