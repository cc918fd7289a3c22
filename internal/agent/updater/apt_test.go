package updater_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

const running, newer protocol.Version = "6.8.0-90-generic", "6.8.0-101-generic"

var now = time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)

// ubuntu has a newer kernel installed, which GRUB starts next, and no sentinel yet.
func ubuntu() updater.Apt {
	return updater.Apt{
		Apt:      host.Apt{Automatic: true, Kernels: []protocol.Version{newer, running}, Loader: &host.BootLoader{Name: "GRUB", Next: newer}},
		Packaged: updater.Packaged{Running: protocol.Release{OS: "ubuntu", Version: running}, Sentinel: updater.Sentinel{Path: host.DefaultSentinel}},
	}
}

func report(apt updater.Apt, last protocol.Report, boot protocol.BootID) protocol.Report {
	summary := updater.Describe([]updater.Source{apt, apt.Sentinel}, last, boot, now)
	return protocol.Report{BootID: boot, Sources: summary.Sources, Need: summary.Need, Staged: summary.Staged, Fault: summary.Fault}
}

func TestWhatAptSaysOfAKernel(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(*updater.Apt)
		need    protocol.Need
		staged  protocol.Version
		problem string
	}{
		"a new kernel needs no sentinel": {change: func(*updater.Apt) {}, need: protocol.NeedUpdate, staged: newer},
		"a library has no target": {need: protocol.NeedSentinel, change: func(a *updater.Apt) {
			a.Kernels, a.Loader.Next, a.Sentinel.Exists = []protocol.Version{"6.8.0-9-generic", running}, running, true
		}},
		"a pinned boot loader has no target": {need: protocol.NeedSentinel, problem: "GRUB is set to start " + string(running),
			change: func(a *updater.Apt) { a.Loader.Next, a.Sentinel.Exists = running, true }},
		"a kernel that used up its attempts": {problem: "failed to boot",
			change: func(a *updater.Apt) { a.Loader.Next, a.Loader.Failed = running, []protocol.Version{newer} }},
		"an unknown boot loader, with the sentinel": {need: protocol.NeedUpdate, staged: newer,
			change: func(a *updater.Apt) { a.Loader, a.Sentinel.Exists = nil, true }},
		"an unknown boot loader, without it": {staged: newer, problem: "cannot read the boot loader", change: func(a *updater.Apt) { a.Loader = nil }},
		"an admin's own sentinel decides":    {staged: newer, change: func(a *updater.Apt) { a.Sentinel.Path = "/run/approved" }},
		"a request makes a staged kernel the target": {need: protocol.NeedUpdate, staged: newer,
			change: func(a *updater.Apt) { a.Sentinel.Path, a.RebootWanted = "", true }},
		"an older kernel is staged, and no need": {need: protocol.NeedSentinel, staged: "6.8.0-9-generic", problem: "is set to start 6.8.0-9-generic",
			change: func(a *updater.Apt) { a.Kernels, a.Loader.Next, a.Sentinel.Exists = nil, "6.8.0-9-generic", true }},
		"another flavour is not newer": {change: func(a *updater.Apt) {
			a.Kernels, a.Loader.Next = []protocol.Version{running, "6.8.0-1021-aws"}, running
		}},
		"nothing is judged in mid-install": {change: func(a *updater.Apt) { a.Locked, a.Loader.Next, a.Sentinel.Exists = true, running, true }},
	} {
		apt := ubuntu()
		test.change(&apt)
		got := report(apt, protocol.Report{}, "b1")
		problem := got.Sources[0].Problem
		if got.Need != test.need || got.Staged != test.staged || !strings.Contains(problem, test.problem) || (problem == "") != (test.problem == "") {
			t.Errorf("%s: need %q, staged %q, problem %q", name, got.Need, got.Staged, problem)
		}
	}
}

func TestOnlyAnUnusedBootCounterShowsThatAKernelWasNeverTried(t *testing.T) {
	counted := ubuntu()
	counted.Loader = &host.BootLoader{Name: "systemd-boot", Next: newer, Untried: []protocol.Version{newer}}
	before := report(counted, report(counted, protocol.Report{}, "b1"), "b1")
	if before.Need != protocol.NeedUpdate || before.Sources[0].Untried {
		t.Errorf("before the reboot: %+v", before)
	}

	// A default in an EFI variable has kept the host on its kernel. apt's timer may hold the lock just then.
	for _, counted.Locked = range []bool{false, true} {
		after := report(counted, report(counted, before, "b2"), "b2")
		if after.Need != "" || after.Staged != newer || !after.Sources[0].Untried {
			t.Errorf("after a boot that passed it over: %+v", after)
		}
	}

	// After grub-reboot and a panic, the default names the old kernel too.
	fellBack := ubuntu()
	fellBack.Loader.Next = running
	if after := report(fellBack, before, "b2"); after.Sources[0].Untried {
		t.Errorf("after a fallback: %+v", after)
	}
}

func TestAGoodCheckNeedsCurrentListsAndAnUpgrade(t *testing.T) {
	lastWeek := now.Add(-7 * 24 * time.Hour)
	for _, times := range [][3]time.Time{{lastWeek, now, lastWeek}, {now, lastWeek, lastWeek}, {now, {}, {}}, {now.Add(time.Hour), now.Add(time.Hour), now}} {
		apt := ubuntu()
		apt.Refreshed, apt.Upgraded = times[0], times[1]
		if got := report(apt, protocol.Report{}, "b1").Sources[0].Checked; !got.Equal(times[2]) {
			t.Errorf("refreshed at %s and upgraded at %s: checked at %s", times[0], times[1], got)
		}
	}
}

func TestAnUnreadableAptIsAFaultAndKeepsItsNeed(t *testing.T) {
	broken := updater.Apt{Packaged: updater.Packaged{Running: ubuntu().Running}, Fault: &protocol.Fault{Source: protocol.FaultApt, Message: "permission denied"}}
	if got := report(broken, report(ubuntu(), protocol.Report{}, "b1"), "b1"); got.Fault != broken.Fault || got.Staged != newer || got.Need != protocol.NeedUpdate {
		t.Errorf("got %+v", got)
	}
}

func TestALockThatIsHeldForHoursIsAFault(t *testing.T) {
	for held, want := range map[time.Duration]bool{time.Hour: false, 3 * time.Hour: true} {
		apt := ubuntu()
		apt.Locked, apt.LockedSince = true, now.Add(-held)
		if got := report(apt, protocol.Report{}, "b1"); (got.Fault != nil) != want || got.Installing() == nil {
			t.Errorf("after %s: %+v", held, got)
		}
	}
}

// apt checks once a day, and the check command every five minutes.
func TestSeveralSourcesCostNoMoreWritesThanOne(t *testing.T) {
	const days = 10
	apt := ubuntu()
	apt.Kernels, apt.Loader = nil, nil
	var last protocol.Report
	var writes int
	for elapsed := time.Duration(0); elapsed < days*24*time.Hour; elapsed += 5 * time.Minute {
		apt.Refreshed = now.Add((elapsed + 17*time.Hour).Truncate(24*time.Hour) - 17*time.Hour)
		apt.Upgraded = apt.Refreshed
		summary := updater.Describe([]updater.Source{apt, updater.Check{At: now.Add(elapsed)}}, last, "b1", now.Add(elapsed))
		if next := (protocol.Report{BootID: "b1", Sources: summary.Sources}); next.Encode() != last.Encode() {
			last, writes = next, writes+1
		}
	}
	if writes < days || writes > 2*days {
		t.Errorf("%d writes in %d days", writes, days)
	}
}
