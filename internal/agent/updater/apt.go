package updater

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// AptRebooter is unattended-upgrades, when it is set to reboot the host.
var AptRebooter = Rebooter{"unattended-upgrades", `set Unattended-Upgrade::Automatic-Reboot "false"; in /etc/apt/apt.conf.d`}

// Apt is the source for Debian and its derivatives. Packages other than the kernel ask for a reboot through the sentinel file.
type Apt struct {
	host.Apt
	Packaged
	Fault *protocol.Fault
}

// Name implements Source.
func (Apt) Name() protocol.SourceName { return "apt" }

// Describe implements Source.
func (p Apt) Describe(c Context) Answer {
	a := Answer{Checks: true, Fault: p.Fault}
	a.Log = "apt-get update; unattended-upgrade --dry-run -v"
	timer := host.AptUpgrade.Timer()
	switch {
	case !p.Automatic:
		a.Off = "apt does not run unattended-upgrades, as APT::Periodic::Unattended-Upgrade is unset or 0"
	case p.Units.Masked.Has(timer):
		a.Off, a.Fetchers = string(timer)+" is masked", []protocol.Unit{timer}
	case p.Units.Running(timer):
		a.Fetchers = []protocol.Unit{timer}
	}
	// A successful check needs both fresh package lists and an upgrade run, so the older of the two
	// times counts.
	a.Checked = slices.MinFunc([]time.Time{p.Refreshed, p.Upgraded}, time.Time.Compare)
	packages{
		Packaged: p.Packaged, Kernels: p.Kernels, Loader: p.Loader, readable: p.Fault == nil, locked: p.Locked,
		source: protocol.FaultApt, lockHolder: "dpkg", repair: "finish the install with `dpkg --configure -a`",
	}.describe(&a, c)
	return a
}
