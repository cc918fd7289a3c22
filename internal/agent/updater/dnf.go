package updater

import (
	"cmp"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// Dnf is the source for Fedora, RHEL and their derivatives.
type Dnf struct {
	// State is nil while dnf cannot be read.
	State *host.Dnf
	Packaged
	// Locked means that some program holds rpm's lock.
	Locked bool
}

// Name implements Source.
func (Dnf) Name() protocol.SourceName { return "dnf" }

// Describe implements Source.
func (d Dnf) Describe(c Context) Answer {
	a := Answer{Checks: true}
	state := *cmp.Or(d.State, &host.Dnf{Applies: c.Last.Off == ""})
	jobs := []host.Job{host.DnfAutomaticInstall} // this one installs whatever its settings say
	if state.Applies {
		jobs = append(jobs, host.DnfAutomatic, host.Dnf5Automatic)
	}
	if !d.Units.describeJobs(&a, c.Last, jobs...) {
		a.Off = "no timer of dnf-automatic is active that installs updates; see apply_updates in /etc/dnf/automatic.conf"
	} else if state.Reboots {
		a.Rebooters = []Rebooter{{"dnf-automatic", "set `reboot = never` in /etc/dnf/automatic.conf"}}
	}

	d.RebootWanted = d.RebootWanted || state.Needed
	packages{
		Packaged: d.Packaged, Kernels: state.Kernels, Loader: state.Loader, readable: d.State != nil, locked: d.Locked,
		source: protocol.FaultDnf, lockHolder: "rpm", repair: "set the default with `grubby --set-default`",
	}.describe(&a, c)
	if state.Needed && !d.Locked {
		a.Need = cmp.Or(a.Need, protocol.NeedCheck)
	}
	if state.NoPlugin {
		a.Problem = cmp.Or(a.Problem, "dnf has no needs-restarting command, so only a new kernel gets this host a reboot; install dnf-plugins-core, or dnf5-plugins for dnf 5.")
	}
	return a
}
