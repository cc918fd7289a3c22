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
	// lockRetry is how often the package manager's lock is polled while it is held. Its release sends no signal.
	lockRetry = 2 * time.Second
	// maxInstallTime is how long that lock may be held before that is a fault. It is far longer
	// than any unattended install takes.
	maxInstallTime = 2 * time.Hour
)

// Packaged is what apt and dnf are both told about their host.
type Packaged struct {
	// Running is the OS, with its running kernel.
	Running  protocol.Release
	Sentinel Sentinel
	Units    Units
	// RebootWanted means that a request or the check command asks for a reboot.
	RebootWanted bool
	// LockedSince is when the agent first saw the package manager's lock held, without a break since.
	LockedSince time.Time
}

// packages has the rules that apt and dnf share. Only a new kernel counts as a staged update,
// since other packages take effect when they are installed.
type packages struct {
	Packaged
	Kernels []protocol.Version
	Loader  *host.BootLoader
	// readable is false if Kernels and Loader could not be read.
	readable, locked bool

	// source and lockHolder name the package manager in a fault. repair is a clause that says how to finish a kernel's install.
	source             protocol.FaultSource
	lockHolder, repair string
}

// awaitLock sets that an install is under way, for as long as a program's lock is held.
func (a *Answer) awaitLock(now, since time.Time, source protocol.FaultSource, holder string) {
	a.Installing, a.Wake = true, now.Add(lockRetry)
	if !since.IsZero() && now.Sub(since) > maxInstallTime {
		a.Fault = cmp.Or(a.Fault, &protocol.Fault{Source: source, Message: holder + "'s lock has been held for over two hours, " +
			"so an install has hung or waits at a prompt; find it with lslocks"})
	}
}

// describe sets what is staged, and whether an install is under way.
func (p packages) describe(a *Answer, c Context) {
	if p.locked {
		a.awaitLock(c.Now, p.LockedSince, p.source, p.lockHolder)
	}
	if p.readable && !p.locked {
		p.describeKernel(a, c)
		return
	}
	// During an install, a kernel is in /boot long before the boot loader knows it.
	a.repeat(c.ThisBoot)
	if a.Untried = p.bootLoaderSkippedTarget(c); a.Untried {
		a.Staged, a.Target = true, c.Last.Target
	}
}

// describeKernel compares the running kernel, the newest installed one and the one that boots next.
// From those it sets what is staged, whether that needs a reboot, and any problem with the boot
// loader.
func (p packages) describeKernel(a *Answer, c Context) {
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
	// An older kernel counts as staged too, so that blocked versions and allowDowngrade apply to
	// it.
	if next != p.Running {
		a.Staged, a.Target = true, next.Version
	}
	a.Untried = p.bootLoaderSkippedTarget(c) && a.Target == c.Last.Target

	// A new kernel alone asks for a reboot only if the boot loader is known to start it, and the
	// sentinel is the default one. An admin who has moved the sentinel or switched it off decides
	// when the host reboots.
	certain := p.Loader != nil && p.Sentinel.Path == host.DefaultSentinel && !a.Untried
	// A reboot for any other cause also starts the new kernel, so it is reported as an update, and
	// is verified as one.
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
		a.Problem = fmt.Sprintf("Kernel %s is installed, but %s is set to start %s; unpin the boot loader, or %s.",
			newest.Version, p.Loader.Name, next.Version, p.repair)
	}
}

// bootLoaderSkippedTarget reports whether the host has rebooted since the last report's kernel was
// staged, without the boot loader trying that kernel. Only the boot loader's count of attempts can
// prove this. A default that names the old kernel cannot, because a fallback after a failed boot
// leaves the same.
func (p packages) bootLoaderSkippedTarget(c Context) bool {
	bootedSince := c.ThisBoot.Name == "" || c.ThisBoot.Untried
	return bootedSince && c.Last.Staged && p.Loader != nil && slices.Contains(p.Loader.Untried, c.Last.Target)
}
