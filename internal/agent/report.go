package agent

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// bootTimeTolerance is how far the boot time must move to be worth a write.
const bootTimeTolerance = 5 * time.Second

// describeHost brings this boot's report up to date with the host, and leaves
// what it says of turns as it is.
func (s *step) describeHost() protocol.Report {
	report, units := s.Memory.report, s.Memory.units
	if report.Updater = s.updaterState(); report.Updater == protocol.UpdaterChecking { // a routine check is not worth a write
		report.Updater = protocol.UpdaterIdle
	}
	report.OS, report.Version, report.OSVersion = s.facts.OS, s.running().Version, ""
	if report.Updater == protocol.UpdaterAbsent {
		report.OSVersion = s.facts.Version
	}
	if bootTime := s.now.Add(-s.facts.Uptime); bootTime.Sub(report.BootTime).Abs() > bootTimeTolerance {
		bootTime = bootTime.UTC().Truncate(time.Second)
		if !report.NeedSince.IsZero() {
			report.NeedSince = report.NeedSince.Add(bootTime.Sub(report.BootTime))
		}
		if !report.Unplanned.IsZero() && report.Unplanned.Equal(report.BootTime) {
			report.Unplanned = bootTime
		}
		report.BootTime = bootTime
	}
	if last := s.stored; last.BootID != "" && last.BootID != report.BootID {
		report.Unplanned = report.BootTime
		if last.Accepted != "" && !last.Refused {
			report.Unplanned = last.Unplanned
		}
	}

	updates := s.describeSources()
	report.Sources, report.Need, report.Staged = updates.Sources, updates.Need, updates.Staged
	// apt takes its lock at each routine check, which matters only to a node that is to reboot.
	if source := report.Installing(); source != nil && source.Incoming == "" && report.Need == "" && !s.requested() && !s.inTurn() {
		source.Installing = false
	}
	if report.Need == "" {
		report.NeedSince = time.Time{}
	} else if report.NeedSince.IsZero() {
		report.NeedSince = s.now.UTC().Truncate(time.Second)
	}

	report.Units = map[protocol.Unit]protocol.UnitState{protocol.Locksmithd: units.Locksmithd.State, protocol.UpdateEngine: units.Engine.State}
	if report.Updater == protocol.UpdaterAbsent && units.Fault == nil { // a unit of that name is some other program
		report.Units[protocol.UpdateEngine] = protocol.UnitAbsent
	}
	report.Masked, report.OtherRebooters = units.Masked, units.OtherRebooters
	report.Remasks = max(report.Remasks, units.remasks)
	report.Mode, report.Awaiting = s.modeProgress()
	report.Inhibitor = s.Memory.logind.inhibitor
	// systemd's fault comes early, as it is the one that names an absent bus.
	report.Fault = cmp.Or(s.rebootFault(), units.Fault, units.changeFault, units.RecordFault, s.Memory.logind.fault, updates.Fault, s.Memory.partitions.fault, s.facts.FilesFault)
	return report
}

// rebootFault explains a failed call for as long as its turn lasts. Kept any
// longer, it would bar the node from trying again.
func (s *step) rebootFault() *protocol.Fault {
	report, attempt := s.Memory.report, s.Memory.attempt
	switch {
	case !s.inTurn():
		return nil
	case attempt.turn == s.turn.ID:
		return attempt.fault
	case report.Accepted == s.turn.ID && report.Refused: // by an earlier process
		return report.Fault
	}
	return nil
}
