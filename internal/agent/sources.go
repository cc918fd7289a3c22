package agent

import (
	"cmp"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// sources lists the host's sources of updates. Its updater comes first, because the report takes
// the first need that it finds, and only an updater can name a version.
func (s *step) sources() (sources []updater.Source) {
	if own := s.ownUpdater(); own != nil {
		sources = append(sources, own)
	}
	if s.facts.Sentinel.Path != "" {
		sources = append(sources, s.facts.Sentinel)
	}
	if s.facts.HasCheck {
		sources = append(sources, s.Memory.check.Check)
	}
	return sources
}

// ownUpdater returns the one source that updates the host's OS, or nil.
func (s *step) ownUpdater() updater.Source {
	family, known, current := s.facts.Family, s.Memory.updaters.Updaters, s.Memory.updaters.current()
	units := updater.Units{Units: s.Memory.units.Others, Masked: s.Memory.units.Masked}
	packaged := func() updater.Packaged {
		return updater.Packaged{
			Running: s.running(), Sentinel: s.facts.Sentinel, Units: units,
			RebootWanted: s.requested() || s.Memory.check.Needed, LockedSince: s.Memory.lockedSince,
		}
	}
	switch {
	case s.hasEngine():
		return s.engine()
	case family.Ostree:
		return updater.Ostree{State: current.Ostree, Units: units, Zincati: s.Memory.updaters.zincati, Unstaged: s.unstaged().Version}
	case s.hasSysupdate():
		return updater.Sysupdate{State: current.Sysupdate, Units: units}
	case s.facts.Apt != nil:
		apt := *s.facts.Apt
		apt.Packaged = packaged()
		return apt
	case family.Dnf && (known.Dnf != nil || !s.Memory.updaters.answered):
		return updater.Dnf{State: current.Dnf, Packaged: packaged(), Locked: s.facts.PackagesLocked}
	case family.Suse:
		return updater.Suse{State: current.Suse, File: s.facts.RebootNeeded, Units: units, LockedSince: s.Memory.lockedSince}
	}
	return nil
}

// hasSysupdate reports whether systemd-sysupdate is set up on the host. Until it has answered, the last report stands.
func (s *step) hasSysupdate() bool {
	if !s.Memory.updaters.answered {
		return s.facts.Family.ImageVersion != "" && updater.Find(s.lastReport(), updater.SysupdateName).Name != ""
	}
	return s.Memory.updaters.Sysupdate != nil
}

// imageVersion returns the running version of a host that is updated as a whole. It reports false for any other host.
func (s *step) imageVersion() (version protocol.Version, isImage bool) {
	switch ostree := s.Memory.updaters.Ostree; {
	case s.hasEngine():
		return s.facts.Version, true
	case ostree != nil:
		return ostree.Booted().Version, true
	case s.facts.Family.Ostree: // ostree has not answered this process
		return s.Memory.report.Version, true
	}
	return s.facts.Family.ImageVersion, s.hasSysupdate()
}

func (s *step) describeSources() updater.Summary {
	summary := updater.Describe(s.sources(), s.lastReport(), s.facts.BootID, s.now)
	for _, wake := range summary.Wakes {
		s.reached(wake)
	}
	return summary
}

// describeEngine returns update-engine's entry for the report, or the zero value on a host without
// it.
func (s *step) describeEngine() protocol.Source {
	return updater.Find(protocol.Report{Sources: s.describeSources().Sources}, updater.EngineName)
}

// lastReport returns the last report of this boot, or else the one that an earlier boot left on the
// Node.
func (s *step) lastReport() protocol.Report {
	if s.Memory.report.BootTime.IsZero() {
		return s.stored
	}
	return s.Memory.report
}

// hasEngine reports whether the host has Flatcar's update-engine. A unit of that name is not
// enough, because other OSes, such as Container-Optimized OS, use the name for a daemon with
// another interface.
func (s *step) hasEngine() bool {
	last := s.lastReport()
	switch unit := s.Memory.units.Engine.State; {
	case s.facts.Engine.Answers():
		return true
	case unit == protocol.UnitAbsent,
		unit == protocol.UnitUnknown && last.Updater == protocol.UpdaterAbsent: // while the bus is down, the last answer stands
		return false
	}
	answeredBefore := updater.Find(last, updater.EngineName).Name != "" || s.Memory.units.Masked.Has(protocol.UpdateEngine)
	return s.facts.OS == "flatcar" || answeredBefore
}

func (s *step) engine() updater.Engine {
	unit := s.Memory.units.Engine
	engine := updater.Engine{Daemon: s.facts.Engine, Off: unit.Off, Partitions: s.Memory.partitions.flags}
	engine.Unstaged = cmp.Or(s.unstaged().Version, s.Memory.nextBoot.reset)
	if unit.ActiveFor > 0 {
		engine.Started = s.Memory.units.at.Add(-unit.ActiveFor)
	}
	if s.facts.Sentinel.Path == host.DefaultSentinel {
		engine.Sentinel = s.facts.Sentinel.Modified
		engine.SentinelIsAnothers = updater.Find(s.Memory.report, s.facts.Sentinel.Name()).Need != ""
	}
	if s.Memory.failedDownloads != nil {
		engine.FailedBefore = *s.Memory.failedDownloads
	}
	return engine
}

// updaterState returns update-engine's state. It distinguishes a daemon that is absent or switched
// off from one that should answer and does not.
func (s *step) updaterState() protocol.UpdaterState {
	switch {
	case !s.hasEngine():
		return protocol.UpdaterAbsent
	case s.Memory.units.Engine.Off:
		return protocol.UpdaterOff
	case s.facts.Engine.Answers():
		return s.facts.Engine.State
	}
	return protocol.UpdaterUnknown
}
