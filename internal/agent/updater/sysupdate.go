package updater

import (
	"fmt"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// SysupdateName names systemd-sysupdate in a report.
const SysupdateName protocol.SourceName = "systemd-sysupdate"

// Sysupdate is the source for a host whose image systemd-sysupdate installs.
type Sysupdate struct {
	// State is nil while it cannot be read.
	State *host.Sysupdate
	Units Units
}

// Name implements Source.
func (Sysupdate) Name() protocol.SourceName { return SysupdateName }

// Describe implements Source.
func (s Sysupdate) Describe(c Context) Answer {
	a := Answer{Checks: true}
	a.Can, a.Hold = []protocol.Ability{protocol.CanHold}, []protocol.Unit{host.SysupdateReboot.Timer()}
	if !s.Units.describeJobs(&a, c.Last, host.SysupdateJob, host.SysupdateRenamed) {
		a.Off = string(host.SysupdateJob.Timer()) + " is not active"
	}
	switch {
	case s.State == nil || a.Installing: // an update has several parts, which are installed one by one
		a.repeat(c.ThisBoot)
	case s.State.Failed:
		a.Problem = fmt.Sprintf("Version %s failed to boot, so systemd-boot skips it; wait for a newer one, or see `bootctl list` on the host.", s.State.Pending)
	case s.State.Pending != "":
		a.Need, a.Staged, a.Target = protocol.NeedUpdate, true, s.State.Pending
	}
	return a
}
