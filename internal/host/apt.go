package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rota/rota/internal/protocol"
)

// Apt is the state of updates on Debian or a derivative, as read from the host's files.
type Apt struct {
	// Automatic means that apt's timer runs unattended-upgrades.
	Automatic bool
	// Locked means that some program is installing packages, or is about to.
	Locked bool
	// Refreshed is when the package lists were last known to be current, and
	// Upgraded is when unattended-upgrades last ran with success. Each may be zero.
	Refreshed, Upgraded time.Time
	// Kernels are the releases of the installed kernels.
	Kernels []protocol.Version
	// Loader is nil if no boot loader that the agent can read knows the running kernel.
	Loader *BootLoader
}

// Apt reads the state of apt, the installed kernels and the boot loader. A missing file is not an
// error, but an unreadable one is.
func (r Root) Apt(running protocol.Version) (apt Apt, err error) {
	var errs [6]error
	var config aptConfig
	config, errs[0] = r.aptConfig()
	apt.Automatic = config[aptUpgradeInterval] != "" && !config.upgradesOff()
	apt.Refreshed, errs[1] = r.aptRefreshed()
	apt.Upgraded, errs[2] = r.Modified("/var/lib/apt/periodic/upgrade-stamp")
	apt.Kernels, errs[3] = r.kernels()
	apt.Loader, errs[4] = r.bootLoader(running)
	apt.Locked, errs[5] = r.dpkgLocked() // last, so that it covers an install that began during the other reads
	return apt, errors.Join(errs[:]...)
}

// aptRefreshed returns when the package lists were last known to be current. That is the latest of
// Ubuntu's update-success-stamp and the Release files, which carry the time at which their mirror
// published them. update-stamp is not used, because apt touches it even when no mirror answers.
func (r Root) aptRefreshed() (latest time.Time, err error) {
	const lists = "/var/lib/apt/lists"
	names, err := r.list(lists)
	paths := []string{"/var/lib/apt/periodic/update-success-stamp"}
	for _, name := range names {
		if strings.HasSuffix(name, "Release") {
			paths = append(paths, filepath.Join(lists, name))
		}
	}
	for _, path := range paths {
		modified, statErr := r.Modified(path)
		if err = errors.Join(err, statErr); modified.After(latest) {
			latest = modified
		}
	}
	return latest, err
}

// kernels lists the kernels in /boot. If there are none, it falls back to the kernel packages that
// have asked for a reboot. That list is less reliable, because it still names a package that has
// been removed.
func (r Root) kernels() ([]protocol.Version, error) {
	names, err := r.list("/boot")
	if kernels := releasesAfter("vmlinuz-", names); err != nil || len(kernels) > 0 {
		return kernels, err
	}
	packages, err := r.read(DefaultSentinel + ".pkgs")
	return releasesAfter("linux-image-", strings.Fields(strings.ReplaceAll(packages, "-unsigned", ""))), ignoreNotExist(err)
}

// releasesAfter gives the kernel releases that follow a prefix in some names.
func releasesAfter(prefix string, names []string) (releases []protocol.Version) {
	for _, name := range names {
		rest, found := strings.CutPrefix(name, prefix)
		release := protocol.Release{Version: protocol.ParseVersion(strings.TrimSuffix(rest, ".efi.signed"))}
		if found && release.Ordered() && !strings.Contains(rest, ".dpkg-") { // dpkg's temporary name while it unpacks
			releases = append(releases, release.Version)
		}
	}
	return releases
}

// dpkgLocked reports whether any process holds one of dpkg's locks. It only tests them, so it can
// never make an install fail.
func (r Root) dpkgLocked() (bool, error) {
	for _, hostPath := range []string{"/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock"} {
		if locked, err := r.locked(hostPath); locked || ignoreNotExist(err) != nil {
			return locked, err
		}
	}
	return false, nil
}

func (r Root) locked(hostPath string) (bool, error) {
	path, err := r.resolve(hostPath)
	if err != nil {
		return false, err
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return false, fmt.Errorf("testing the lock on %s: %w", hostPath, err)
	}
	return lock.Type != unix.F_UNLCK, nil
}
