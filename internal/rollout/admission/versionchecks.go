package admission

// The checks in this file are about the version that a reboot would bring.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

const (
	// needReturnsWithin is how soon after a boot a need must appear to count as one that the reboot did not cure.
	needReturnsWithin = 30 * time.Minute
	// maxNoOpReboots is two, because the first such reboot may have been followed by a real second update.
	maxNoOpReboots = 2
)

// minVersionIsNotStaged keeps a request with rota/min-version from causing a reboot that brings nothing.
func (c *Checker) minVersionIsNotStaged(s Subject) *protocol.Condition {
	wanted, set := s.MinVersion()
	if !set || s.Report == nil || !s.Requested() {
		return nil
	}
	if _, ok := s.Report.Running().Compare(wanted); !ok {
		return invalidAnnotation(s.Node, protocol.KeyMinVersion,
			fmt.Sprintf("says %q, which cannot be compared with the running %q", s.UserAnnotation(protocol.KeyMinVersion).Text, s.Report.Running()))
	}
	switch mode, _ := s.Mode(); {
	case s.Need() != "":
		return nil
	case mode == protocol.ModeFrozen && s.Report.Can(protocol.CanFreeze):
		return fails(protocol.Frozen, "The request is for %s, but a frozen node fetches no update; run `kubectl rota opt-in %s`.", wanted.Version, s.Name)
	case s.Report.Can(protocol.CanCheck):
		return fails(protocol.AwaitingUpdate, "The request is for %s or later, and nothing is staged yet; if that lasts, check that the host is offered it.", wanted.Version)
	}
	return fails(protocol.AwaitingUpdate, "The request is for %s or later, and nothing is staged yet; install it on the host, or wait for the host's own updates.", wanted.Version)
}

// versionIsRefused holds even against a request, because any reboot applies what is staged.
func (c *Checker) versionIsRefused(s Subject) *protocol.Condition {
	report := s.Report
	if report == nil {
		return nil
	}
	if refused := cmp.Or(c.BlockedVersion(report), c.versionIsNotAllowed(report)); refused != nil {
		return refused
	}
	if report.Need == "" && report.Staged == "" && !report.TargetUnknown() {
		return nil
	}
	if !c.Policy.AllowDowngrade && c.isDowngrade(report) {
		return fails(protocol.Downgrade, "The staged version %s is older than the running %s; set allowDowngrade: true if that is meant.", report.Staged, report.Version)
	}
	return c.versionIsTooNew(s)
}

func (c *Checker) isDowngrade(report *protocol.Report) bool {
	step := [2]protocol.Release{report.Running(), report.Target()}
	downgrade, known := c.downgrades[step]
	if !known {
		downgrade = report.Target().Before(report.Running())
		c.downgrades[step] = downgrade
	}
	return downgrade
}

// BlockedVersion gives the blocked version that a host has staged, is installing or may have staged, or nil.
func (c *Checker) BlockedVersion(report *protocol.Report) *protocol.Condition {
	if source := report.Installing(); source != nil {
		if block := c.ledger.BlockOf(report.Running().With(source.Incoming)); block != nil {
			return fails(protocol.VersionBlocked, "On the host, %s is installing version %s, which is blocked because %s; unstage it once it is staged, or %s.",
				source.Name, source.Incoming, block.Cause, block.Remedy())
		}
	}
	if block := c.ledger.BlockOf(report.Target()); block != nil {
		harm := "It is staged, so an unplanned reboot would still apply it"
		if report.Source(func(s protocol.Source) bool { return s.Locked }) != nil {
			harm = "It is staged and locked, so no reboot applies it, but the host may fetch nothing newer meanwhile"
		}
		return fails(protocol.VersionBlocked, "Version %s is blocked, because %s. %s; %s, or %s.", report.Staged, block.Cause, harm, c.howToUnstage(report), block.Remedy())
	}
	if !report.TargetUnknown() {
		return nil
	}
	mayBeStaged := func(entry protocol.Release) bool {
		operator, bound := entry.Bound()
		order, ok := bound.Compare(report.Running())
		return (entry.OS == "" || entry.IsAbout(report.Running())) && (!ok || order > 0 || strings.HasPrefix(operator, ">"))
	}
	if block := c.ledger.FindBlock(mayBeStaged); block != nil {
		return fails(protocol.VersionBlocked, "The host cannot name the version that it has staged, and it may be %s, which is blocked; "+
			"unstage it on the host as the runbook says, or %s.", block.Entry.Version, block.Remedy())
	}
	return nil
}

// versionIsNotAllowed applies allowedVersions to a host whose OS has an entry there.
func (c *Checker) versionIsNotAllowed(report *protocol.Report) *protocol.Condition {
	allowed := c.Policy.AllowedVersions
	switch {
	case report.Staged == "" && !report.TargetUnknown() || allowed.Has(report.Target()):
		return nil
	case !slices.ContainsFunc(allowed, func(entry protocol.Release) bool { return entry.IsAbout(report.Running()) }):
		return nil
	case report.Staged == "":
		return fails(protocol.VersionNotAllowed, "The host cannot name the version that it has staged, so that may not be in allowedVersions; unstage it as the runbook says, and the host fetches it again.")
	}
	return fails(protocol.VersionNotAllowed, "Version %s is staged, but is not in the policy's allowedVersions; add %s there when this cluster may take it.", report.Staged, report.Target())
}

// versionIsTooNew applies minVersionAge. That counts from when the cluster first saw
// the version or, if the host names none, from when the host first had its need.
func (c *Checker) versionIsTooNew(s Subject) *protocol.Condition {
	if c.Policy.MinVersionAge == 0 || s.Urgent() {
		return nil
	}
	what, since := "The update", s.Report.NeedSince
	if s.Report.Staged != "" {
		what, since = "Version "+string(s.Report.Staged), c.Now()
		if record := c.ledger.Roll().Version(s.Target()); record != nil {
			since = record.FirstSeen
		}
	}
	oldEnough := since.Add(c.Policy.MinVersionAge)
	if c.Reached(oldEnough) {
		return nil
	}
	return new(protocol.NewCondition(protocol.VersionTooNew, "%s is too new until %s (minVersionAge); to go sooner, annotate the node %s=true.",
		what, c.Time(oldEnough), protocol.KeyUrgent).EndingAt(oldEnough))
}

// NoOpReboots gives the reboots in a row that have failed to cure the node's present need.
// It is zero if this need is a new one: if it came late in the boot, or is for another version.
func NoOpReboots(node *cluster.Node) protocol.NoOpReboots {
	last, report := node.Turn, node.Report
	if last == nil || node.Need() == "" || report.NeedSince.Sub(report.BootTime) > needReturnsWithin ||
		report.Staged != "" && !report.Target().Same(report.Target().With(last.NoOpReboots.Target)) {
		return protocol.NoOpReboots{}
	}
	return last.NoOpReboots
}

// inRebootLoop stops a host that wants a reboot after each one. A plain request still gets it another.
func (c *Checker) inRebootLoop(s Subject) *protocol.Condition {
	reboots := NoOpReboots(s.Node).Reboots
	// The check command says what the host lacks now, so for it one reboot that changed nothing is proof.
	looping := reboots >= maxNoOpReboots || reboots > 0 && s.Need() == protocol.NeedCheck && s.Turn.Need == protocol.NeedCheck
	if !looping {
		return nil
	}
	if _, forVersion := s.MinVersion(); s.Requested() && !forVersion {
		return nil
	}
	return fails(protocol.RebootLoop, "The host still wants a reboot after %s that changed nothing; find out why, then run `kubectl rota request %s`.",
		phrase.Count(reboots, "reboot"), s.Name)
}
