package updater

import (
	"slices"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// Ostree is the source for a host that boots with ostree. zincati, bootc and rpm-ostree all stage their updates through it.
type Ostree struct {
	// State is nil while ostree cannot be read.
	State   *host.Ostree
	Units   Units
	Zincati ZincatiChecks
	// Unstaged is the version that the record says Rota has unstaged in this boot.
	Unstaged protocol.Version
}

// Name implements Source.
func (Ostree) Name() protocol.SourceName { return "ostree" }

// Describe implements Source.
func (o Ostree) Describe(c Context) Answer {
	a := Answer{Checks: true}
	a.Can = []protocol.Ability{protocol.CanHold, protocol.CanUnstage}
	o.describeNextBoot(&a, c)
	o.describeUpdaters(&a, c)
	if !a.Staged && o.Unstaged != "" {
		a.Unstaged, a.Checks = o.Unstaged, false
	}
	if o.Units.Units[host.OstreeBootComplete].Failed {
		a.Fault = &protocol.Fault{Source: protocol.FaultOstree, Message: "the staged deployment could not be finalized at the last shutdown, so another reboot would not apply it either; " +
			"see journalctl -u ostree-boot-complete, fix the cause, and run systemctl reset-failed ostree-boot-complete"}
	}
	return a
}

func (o Ostree) describeNextBoot(a *Answer, c Context) {
	wasStaged := c.ThisBoot.Untried || c.ThisBoot.Name == "" && c.Last.Staged
	if o.State == nil {
		// The earlier boot's target is carried on until it can be looked for. The coordinator waits for that, since the report has no version yet.
		if a.repeat(c.ThisBoot); wasStaged {
			a.Untried, a.Target = true, c.Last.Target
		}
		a.Locked = c.ThisBoot.Locked
		return
	}
	if next := o.State.Next(); next.ID != "" {
		a.Need, a.Staged, a.Target, a.Locked = protocol.NeedUpdate, true, next.Version, next.Locked
	}
	// A power cut discards a staged deployment, and so does any reboot while it is locked. The boot
	// loader has then never heard of that version, whereas one that failed to boot is still among its entries.
	finalized := slices.ContainsFunc(o.State.Deployments, func(d host.Deployment) bool { return !d.Staged && d.Version == c.Last.Target })
	if wasStaged && !finalized && (!a.Staged || a.Target == c.Last.Target) {
		a.Untried, a.Target = true, c.Last.Target
	}
}

// describeUpdaters sets which programs stage updates, and which of them would also reboot the host.
func (o Ostree) describeUpdaters(a *Answer, c Context) {
	jobs := []host.Job{host.Bootc}
	if o.State == nil || o.State.RpmOstreeStages {
		jobs = append(jobs, host.RpmOstree)
	}
	on := o.Units.describeJobs(a, c.Last, jobs...)
	if o.Units.inUse(host.ZincatiService) {
		a.Fetchers = append(a.Fetchers, host.ZincatiService)
	}
	if o.Units.Running(host.ZincatiService) && (o.State == nil || o.State.Zincati == nil || o.State.Zincati.Enabled) {
		on = true
		o.describeZincati(a)
	}
	if !on {
		a.Off = "zincati is off, and neither " + string(host.Bootc.Timer()) + " nor a " + string(host.RpmOstree.Timer()) + " that stages updates is active"
	}
	if o.State == nil {
		return
	}
	if o.State.RpmOstreeReboots && o.Units.Running(host.RpmOstree.Timer()) {
		a.Rebooters = append(a.Rebooters, Rebooter{"rpm-ostree", "set `AutomaticUpdatePolicy=stage` in /etc/rpm-ostreed.conf, and run `rpm-ostree reload`"})
	}
	switch command := o.State.Bootc; {
	case command == host.BootcStages || !o.Units.inUse(host.Bootc.Timer()):
	case command == host.BootcShipped:
		a.HoldBootc = true
	default:
		a.Rebooters = append(a.Rebooters, Rebooter{"bootc", "remove `--apply` from the ExecStart of " + string(host.Bootc.Service()) + ", and do not mask it"})
	}
}
