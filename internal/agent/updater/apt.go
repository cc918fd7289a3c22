package updater

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

const (
	// lockRetry is between looks at dpkg's lock, whose end sends no signal.
	lockRetry = 2 * time.Second
	// maxInstallTime is far longer than any install that needs no person.
	maxInstallTime = 2 * time.Hour
)

// Apt is the package manager of Debian's family. It stages nothing but a kernel:
// other packages are in use once installed, and ask for a reboot by the sentinel.
type Apt struct {
	host.Apt
	Fault *protocol.Fault
	// Running is the OS, with its running kernel.
	Running  protocol.Release
	Sentinel Sentinel
	// RebootWanted means that a request or the check command asks for a reboot.
	RebootWanted bool
	// LockedSince is when the agent first saw dpkg's lock held, without a break since.
	LockedSince time.Time
}

// Name implements Source.
func (Apt) Name() protocol.SourceName { return "apt" }

// Describe implements Source.
func (p Apt) Describe(c Context) Answer {
	a := Answer{Checks: true, Fault: p.Fault}
	a.Log = "apt-get update; unattended-upgrade --dry-run -v"
	if !p.Automatic {
		a.Off = "apt does not run unattended-upgrades, as APT::Periodic::Unattended-Upgrade is unset or 0"
	}
	// A check is good if the lists were current, and the upgrade then ran.
	a.Checked = slices.MinFunc([]time.Time{p.Refreshed, p.Upgraded}, time.Time.Compare)

	if a.Installing = p.Locked; p.Locked {
		a.Wake = c.Now.Add(lockRetry)
		if !p.LockedSince.IsZero() && c.Now.Sub(p.LockedSince) > maxInstallTime {
			a.Fault = cmp.Or(a.Fault, &protocol.Fault{Source: protocol.FaultApt, Message: "dpkg's lock has been held for over two hours, " +
				"so an install has hung or waits at a prompt; find it with lslocks"})
		}
	}
	if p.Locked || p.Fault != nil { // a kernel is in /boot long before the boot loader has it
		last := c.ThisBoot
		a.Need, a.Staged, a.Target, a.Problem = last.Need, last.Staged, last.Target, last.Problem
		if a.Untried = p.bootLoaderSkippedTarget(c); a.Untried {
			a.Staged, a.Target = true, c.Last.Target
		}
		return a
	}
	p.describeKernel(&a, c)
	return a
}

func (p Apt) describeKernel(a *Answer, c Context) {
	newest := p.Running
	for _, kernel := range p.Kernels {
		if installed := p.Running.With(kernel); newest.Before(installed) {
			newest = installed
		}
	}
	next := newest
	if p.Loader != nil {
		next = p.Running.With(p.Loader.Next)
	}
	if next != p.Running { // an older kernel counts too, so that a block and allowDowngrade apply to it
		a.Staged, a.Target = true, next.Version
	}
	a.Untried = p.bootLoaderSkippedTarget(c) && a.Target == c.Last.Target

	// An admin who has moved the sentinel, or switched it off, decides when the host reboots.
	certain := p.Loader != nil && p.Sentinel.Path == host.DefaultSentinel && !a.Untried
	// Whatever else prompts a reboot, that reboot brings the new kernel, and must be judged by it.
	if a.Staged && !next.Before(p.Running) && (certain || p.Sentinel.Exists || p.RebootWanted) {
		a.Need = protocol.NeedUpdate
	}

	switch {
	case a.Untried:
		a.Problem = fmt.Sprintf("Kernel %s is installed, but %s did not try it at the last boot, so it is probably pinned to %s; see `bootctl list` on the host.",
			a.Target, p.Loader.Name, p.Running.Version)
	case p.Loader == nil && a.Staged && a.Need == "" && p.Sentinel.Path == host.DefaultSentinel:
		a.Problem = fmt.Sprintf("Kernel %s is installed but not running, and the agent cannot read the boot loader to tell whether that has tried it; "+
			"check its default on the host, then request a reboot.", a.Target)
	case !next.Before(newest):
	case newest != p.Running && slices.Contains(p.Loader.Failed, newest.Version):
		a.Problem = fmt.Sprintf("Kernel %s failed to boot, so %s starts %s instead; install that kernel again to retry it, or wait for a newer one.",
			newest.Version, p.Loader.Name, next.Version)
	default:
		a.Problem = fmt.Sprintf("Kernel %s is installed, but %s is set to start %s; unpin the boot loader, or finish the install with `dpkg --configure -a`.",
			newest.Version, p.Loader.Name, next.Version)
	}
}

// bootLoaderSkippedTarget reports whether the host has booted since the last report's target
// was staged, and the boot loader's own count shows no attempt at it. Nothing
// else is proof: a default that names the old kernel is also what a fallback leaves.
func (p Apt) bootLoaderSkippedTarget(c Context) bool {
	bootedSince := c.ThisBoot.Name == "" || c.ThisBoot.Untried
	return bootedSince && c.Last.Staged && p.Loader != nil && slices.Contains(p.Loader.Untried, c.Last.Target)
}
