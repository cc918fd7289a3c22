package agent

import (
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// sources lists the host's sources of updates. update-engine or apt comes first, because the report
// takes the first need that it finds, and only those two can name a version.
func (s *step) sources() (sources []updater.Source) {
	if s.hasEngine() {
		sources = append(sources, s.engine())
	} else if s.facts.Apt != nil {
		apt := *s.facts.Apt
		apt.RebootWanted, apt.LockedSince = s.requested() || s.Memory.check.Needed, s.Memory.aptLockedSince
		sources = append(sources, apt)
	}
	if s.facts.Sentinel.Path != "" {
		sources = append(sources, s.facts.Sentinel)
	}
	if s.facts.HasCheck {
		sources = append(sources, s.Memory.check.Check)
	}
	return sources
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
	if unit.ActiveFor > 0 {
		engine.Started = s.Memory.units.at.Add(-unit.ActiveFor)
	}
	if s.facts.Sentinel.Path == host.DefaultSentinel {
		engine.Sentinel = s.facts.Sentinel.Modified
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

// readPartitions returns a ReadPartitions if the partition flags may have changed since they were
// last read, and otherwise nil. Each read starts transient units on the host, so a host on which
// nothing is happening is not polled.
func (s *step) readPartitions(mode protocol.Mode) Effect {
	units := s.Memory.units
	// A running locksmithd is masked first, because it could reboot the host during the read.
	maskFirst := units.Locksmithd.State == protocol.UnitRunning && units.changeFault == nil
	if !mode.TakesTurns() || !s.hasEngine() || units.Fault != nil || s.facts.Engine.State == "" || maskFirst {
		return nil
	}
	last := s.Memory.partitions
	read := ReadPartitions{mode: mode, updater: s.updaterState(), turn: s.turn.ID}
	// A routine check counts as idle. The only flag that it can change is the good mark, which is
	// polled below.
	if read.updater == protocol.UpdaterChecking {
		read.updater = protocol.UpdaterIdle
	}
	if s.facts.Sentinel.Exists {
		read.sentinel = s.facts.Sentinel.Modified.UnixNano()
	}

	var again time.Duration
	switch started := s.engine().Started; {
	case last.at.IsZero() || last.asked != read:
		return read
	case last.flags == nil:
		return nil
	case last.firstFault: // it may have been a restart of the bus, and a turn waits for the flags
		again = hostRetry
	case !last.flags.Marked && last.at.Before(started.Add(updater.MarkingTime)):
		again = markRetry
	case last.fault != nil || !last.flags.Marked || last.flags.OtherFirst && read.updater != protocol.UpdaterStaged:
		// A person must fix this on the host, and the fix sends no signal, so keep polling.
		again = recheckInterval
	default:
		return nil
	}
	if s.reached(last.at.Add(again)) {
		return read
	}
	return nil
}
