package host

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rota/rota/internal/protocol"
)

const rpmDatabase = "/var/lib/rpm"

// Dnf is the state of updates on Fedora, RHEL or a derivative.
type Dnf struct {
	// Needed is the answer of needs-restarting. NoPlugin means that dnf lacks that command.
	Needed, NoPlugin bool
	// Kernels are the releases of the installed kernels.
	Kernels []protocol.Version
	// Loader is nil if grubby does not name the default kernel.
	Loader *BootLoader
	// Applies and Reboots say what dnf-automatic is set to do.
	Applies, Reboots bool
}

// dnfScript switches the repositories off, because dnf 5 would otherwise download their metadata.
// dnf 5 reads its three files in this order, and dnf 4 has only the last.
const dnfScript = `part dnf command -v dnf
[ "$1" = false ] || part needs-restarting dnf --disablerepo='*' needs-restarting -r
part kernel grubby --default-kernel
part automatic grep -hs '' /usr/share/dnf5/dnf5-plugins/automatic.conf /etc/dnf/dnf5-plugins/automatic.conf /etc/dnf/automatic.conf
`

// readDnf returns nil if the host has no dnf.
func readDnf(ctx context.Context, root Root, bus Bus, needsRestarting bool) (*Dnf, error) {
	found, err := runScript(ctx, root, bus, "asks dnf", dnfScript, strconv.FormatBool(needsRestarting))
	if err != nil || found["dnf"].status != 0 {
		return nil, err
	}
	dnf, err := parseDnf(found)
	if err == nil {
		dnf.Kernels, err = root.kernels()
	}
	return dnf, err
}

func parseDnf(found parts) (*Dnf, error) {
	automatic := parseAssignments(strings.ToLower(found["automatic"].text))
	dnf := &Dnf{
		Applies: slices.Contains([]string{"1", "yes", "true", "on"}, automatic["apply_updates"]),
		Reboots: strings.HasPrefix(automatic["reboot"], "when-"),
	}
	if kernel := found["kernel"]; kernel.status == 0 {
		for _, release := range releasesAfter("vmlinuz-", []string{path.Base(strings.TrimSpace(kernel.text))}) {
			dnf.Loader = &BootLoader{Name: "the boot loader", Next: release}
		}
	}
	// needs-restarting exits with 1 both for "needed" and for its own errors, so its words must say so too.
	switch answer := found["needs-restarting"]; {
	case answer.status == 0:
	case answer.status == 1 && strings.Contains(answer.text, "Reboot is required"):
		dnf.Needed = true
	case strings.Contains(answer.text, "No such command") || strings.Contains(answer.text, `Unknown argument "needs-restarting"`):
		dnf.NoPlugin = true
	default:
		return nil, answer.err("`dnf needs-restarting -r`")
	}
	return dnf, nil
}

// RpmLocked reports whether some program is installing packages. It only tests rpm's lock, so it can never make an install fail.
func (r Root) RpmLocked() (bool, error) {
	locked, err := r.locked(rpmDatabase + "/.rpm.lock")
	return locked, ignoreNotExist(err)
}
