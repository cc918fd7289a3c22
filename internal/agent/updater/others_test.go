package updater_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func describe(source updater.Source, last protocol.Report, boot protocol.BootID) protocol.Report {
	summary := updater.Describe([]updater.Source{source}, last, boot, now)
	return protocol.Report{BootID: boot, Sources: summary.Sources, Need: summary.Need, Staged: summary.Staged, Fault: summary.Fault}
}

func deployed(deployments ...host.Deployment) updater.Ostree {
	return updater.Ostree{State: &host.Ostree{Deployments: deployments}}
}

var active = host.UnitStatus{State: protocol.UnitRunning}

func TestADiscardedDeploymentIsNoRollback(t *testing.T) {
	booted, staged := host.Deployment{ID: "a", Version: "1", Booted: true}, host.Deployment{ID: "b", Version: "2", Staged: true, Locked: true}
	before := describe(deployed(staged, booted), protocol.Report{}, "b1")
	for name, test := range map[string]struct {
		after   updater.Ostree
		untried bool
		staged  protocol.Version
	}{
		"discarded":                   {deployed(booted), true, ""},
		"discarded, and staged again": {deployed(staged, booted), true, "2"},
		"the boot loader fell back":   {deployed(host.Deployment{ID: "b", Version: "2"}, booted), false, "2"},
		"rolled back":                 {deployed(booted, host.Deployment{ID: "b", Version: "2"}), false, ""},
	} {
		// The first read of the new boot fails.
		got := describe(test.after, describe(test.after, describe(updater.Ostree{}, before, "b2"), "b2"), "b2")
		assert.Equal(t, name+": untried", got.Sources[0].Untried, test.untried)
		assert.Equal(t, name+": staged", got.Staged, test.staged)
	}

	failed := deployed(booted)
	failed.Units.Units = host.Units{host.OstreeBootComplete: {State: protocol.UnitStopped, Failed: true}}
	if got := describe(failed, before, "b2"); got.Fault == nil || !strings.Contains(got.Fault.Message, "could not be finalized") {
		t.Errorf("a failed finalization gives the fault %v", got.Fault)
	}
}

func TestOnlyAZincatiCheckThatSucceedsIsEvidence(t *testing.T) {
	started := now.Add(-30 * 24 * time.Hour)
	source := deployed(host.Deployment{Booted: true})
	source.Units.Units = host.Units{host.ZincatiService: active}
	var report protocol.Report
	observe := func(day int, counts host.Zincati) protocol.Source {
		counts.Enabled, source.State.Zincati = true, &counts
		source.Zincati = source.Zincati.Observe(counts, started, started.AddDate(0, 0, day))
		report = describe(source, report, "b1")
		return report.Sources[0]
	}
	assert.Equal(t, "before its first check", observe(1, host.Zincati{}).Checked, time.Time{})
	good := observe(2, host.Zincati{GoodChecks: 1}).Checked
	assert.Equal(t, "after a good check", good, started.AddDate(0, 0, 1))
	assert.Equal(t, "that check has failed after all", observe(3, host.Zincati{FailedChecks: 1}).CheckFailed, true)
	assert.Equal(t, "the next one hangs too", observe(4, host.Zincati{GoodChecks: 1, FailedChecks: 1}).Checked, good)
	got := observe(5, host.Zincati{GoodChecks: 9, FailedChecks: 1, FailedDeploys: 12})
	assert.Equal(t, "its downloads fail", got.Checked, good)
	assert.Equal(t, "failed downloads", got.FailedDownloads, protocol.MaxFailedDownloads)
}

func TestAJobsLastRunIsItsCheck(t *testing.T) {
	ended := now.Add(-time.Hour)
	with := func(service host.UnitStatus) updater.Sysupdate {
		return updater.Sysupdate{State: &host.Sysupdate{Pending: "2"}, Units: updater.Units{Units: host.Units{host.SysupdateJob.Timer(): active, host.SysupdateJob.Service(): service}}}
	}
	assert.Equal(t, "a good run", describe(with(host.UnitStatus{Ended: ended}), protocol.Report{}, "b1").Sources[0].Checked, ended)
	failed := describe(with(host.UnitStatus{Ended: ended, Failed: true}), protocol.Report{}, "b1")
	again := describe(with(host.UnitStatus{State: protocol.UnitRunning, Ended: ended}), failed, "b1")
	for _, got := range []protocol.Source{failed.Sources[0], again.Sources[0]} {
		if !got.CheckFailed || !got.Checked.IsZero() {
			t.Errorf("a failed run gives %+v", got)
		}
	}
	if got := describe(with(active), protocol.Report{}, "b1"); got.Installing() == nil || got.Need != "" {
		t.Errorf("in mid-install, the report is %+v", got)
	}
}

func TestWhatDnfNeeds(t *testing.T) {
	const old, next protocol.Version = "5.14.0-427.el9.x86_64", "5.14.0-503.el9.x86_64"
	for name, test := range map[string]struct {
		state  host.Dnf
		locked bool
		need   protocol.Need
		staged protocol.Version
	}{
		"a library":                 {state: host.Dnf{Needed: true, Loader: &host.BootLoader{Next: old}}, need: protocol.NeedCheck},
		"the default kernel":        {state: host.Dnf{Loader: &host.BootLoader{Next: next}}, need: protocol.NeedUpdate, staged: next},
		"a kernel, with no grubby":  {state: host.Dnf{Needed: true, Kernels: []protocol.Version{old, next}}, need: protocol.NeedUpdate, staged: next},
		"a rescue kernel is no new": {state: host.Dnf{Kernels: []protocol.Version{old, "0-rescue-9f3c"}}},
		"in mid-install":            {state: host.Dnf{Needed: true, Loader: &host.BootLoader{Next: next}}, locked: true},
	} {
		got := describe(updater.Dnf{State: &test.state, Locked: test.locked, Packaged: updater.Packaged{
			Running: protocol.Release{OS: "rocky", Version: old}, Sentinel: updater.Sentinel{Path: host.DefaultSentinel},
		}}, protocol.Report{}, "b1")
		assert.Equal(t, name+": need", got.Need, test.need)
		assert.Equal(t, name+": staged", got.Staged, test.staged)
	}
}

func TestSusesNeedOutlastsARunThatRemovesItsFile(t *testing.T) {
	needed := describe(updater.Suse{File: updater.Sentinel{Exists: true}}, protocol.Report{}, "b1")
	running := describe(updater.Suse{Units: updater.Units{Units: host.Units{host.TransactionalUpdate.Service(): active}}}, needed, "b1")
	if running.Need != protocol.NeedSentinel || running.Installing() == nil {
		t.Errorf("got %+v", running)
	}
	if byHand := describe(updater.Suse{File: updater.Sentinel{Exists: true}, LockedSince: now}, protocol.Report{}, "b1"); byHand.Need != "" || byHand.Installing() == nil {
		t.Errorf("a run by hand gives %+v", byHand)
	}
}
