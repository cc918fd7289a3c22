// Package host is the agent's view of its machine: a few files, the boot clock,
// and systemd and logind over D-Bus.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/mattn/go-shellwords"
	"golang.org/x/sys/unix"

	"github.com/rota/rota/internal/protocol"
)

// Root is the directory at which the host's files can be seen.
type Root string

const bootIDPath = "/proc/sys/kernel/random/boot_id"

// maxFileBytes limits what is read from a file, so that an unexpectedly large one cannot exhaust
// the agent's memory. The expected files are a few KiB.
const maxFileBytes = 1 << 20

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

// Release gives the OS and its version. A rolling release has no version.
func (r Root) Release() (protocol.Release, error) {
	fields, err := r.osRelease()
	if err != nil {
		return protocol.Release{}, err
	}
	return protocol.Release{OS: cmp.Or(protocol.Clean(fields["ID"]), "linux"), Version: protocol.ParseVersion(fields["VERSION_ID"])}, nil
}

// osRelease reads os-release from the first of its two places that exists.
func (r Root) osRelease() (map[string]string, error) {
	content, err := r.read("/etc/os-release")
	if errors.Is(err, fs.ErrNotExist) {
		content, err = r.read("/usr/lib/os-release")
	}
	return parseAssignments(content), err
}

// parseAssignments reads os-release's lines, which are quoted as for a shell but
// never expanded. As in systemd, a bad line does not spoil the others.
func parseAssignments(content string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		value, _, _ = strings.Cut(value, " #")
		if words, err := (&shellwords.Parser{}).Parse(value); err == nil {
			value = strings.Join(words, " ")
		}
		fields[strings.TrimSpace(name)] = value
	}
	return fields
}

// resolve turns a path on the host into one below the root. It follows symlinks as the host would,
// so that an absolute link does not lead into the agent's container.
func (r Root) resolve(hostPath string) (string, error) {
	return securejoin.SecureJoin(string(r), hostPath)
}

func (r Root) read(hostPath string) (string, error) {
	path, err := r.resolve(hostPath)
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return "", fmt.Errorf("%s is over the limit of %d bytes", hostPath, maxFileBytes)
	}
	return string(content), err
}

// list gives the names in a directory, in order. A directory that is missing has none.
func (r Root) list(hostPath string) (names []string, err error) {
	path, err := r.resolve(hostPath)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, ignoreNotExist(err)
}

// Modified is when a file last changed, or zero if it is missing.
func (r Root) Modified(hostPath string) (time.Time, error) {
	path, err := r.resolve(hostPath)
	if err != nil {
		return time.Time{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}, ignoreNotExist(err)
	}
	return info.ModTime(), nil
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Kernel is the release of the running kernel, as uname -r prints it.
func Kernel() (protocol.Version, error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return "", fmt.Errorf("reading the kernel's release: %w", err)
	}
	return protocol.ParseVersion(unix.ByteSliceToString(name.Release[:])), nil
}

// Uptime is the time since boot, which a step of the wall clock does not change.
func Uptime() (time.Duration, error) {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		return 0, fmt.Errorf("reading the boot clock: %w", err)
	}
	return time.Duration(now.Nano()), nil
}
