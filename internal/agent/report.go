package agent

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/protocol"
)

// bootTimeTolerance is how far the computed boot time must differ from the reported one before it
// is updated. Smaller differences are not worth a Node write.
const bootTimeTolerance = 5 * time.Second

// describeHost returns this boot's report, updated with the host's present state. It does not
// change the fields that acknowledge or accept a turn.
func (s *step) describeHost() protocol.Report {
	report, units := s.Memory.report, s.Memory.units
	// A routine check for updates is reported as idle, because it is not worth a Node write.
	if report.Updater = s.updaterState(); report.Updater == protocol.UpdaterChecking {
		report.Updater = protocol.UpdaterIdle
	}
	report.OS, report.Version, report.OSVersion = s.facts.OS, s.running().Version, ""
	if _, isImage := s.imageVersion(); !isImage {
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
	// In the first report of a new boot, record the reboot as unplanned unless the last boot had
	// accepted a turn.
	if last := s.stored; last.BootID != "" && last.BootID != report.BootID {
		report.Unplanned = report.BootTime
		if last.MayBeGoingDown() {
			report.Unplanned = last.Unplanned
		}
	}

	updates := s.describeSources()
	report.Sources, report.Need, report.Staged = updates.Sources, updates.Need, updates.Staged
	// Most updaters look the same during a routine check as during an install. To save Node writes, that is reported as an
	// install only if the node is due to reboot.
	if source := report.Installing(); source != nil && source.Incoming == "" && report.Need == "" && !s.requested() && !s.inTurn() {
		source.Installing = false
	}
	if report.Need == "" {
		report.NeedSince = time.Time{}
	} else if report.NeedSince.IsZero() {
		report.NeedSince = s.now.UTC().Truncate(time.Second)
	}

	report.Units = map[protocol.Unit]protocol.UnitState{protocol.Locksmithd: units.Locksmithd.State, protocol.UpdateEngine: units.Engine.State}
	if report.Updater == protocol.UpdaterAbsent && units.Fault == nil {
		// If the host has a unit of that name, it is some other program.
		report.Units[protocol.UpdateEngine] = protocol.UnitAbsent
	}
	report.Masked, report.DropIns, report.Scheduled = units.Masked, units.DropIns, units.Scheduled
	if units.AptReboots {
		updates.Rebooters = append(updates.Rebooters, updater.AptRebooter)
	}
	report.OtherRebooters, report.Remedies = nil, nil
	for _, rebooter := range updates.Rebooters {
		report.OtherRebooters, report.Remedies = append(report.OtherRebooters, rebooter.Name), append(report.Remedies, rebooter.Remedy)
	}
	report.Remasks = max(report.Remasks, units.remasks)
	report.Mode, report.Awaiting = s.modeProgress()
	report.Inhibitor = s.Memory.logind.inhibitor
	// Only the first fault is reported. systemd's is near the front, because it is the one that
	// says when the bus itself is unreachable.
	report.Fault = cmp.Or(s.rebootFault(), units.Fault, units.changeFault, units.RecordFault, s.Memory.logind.fault,
		s.Memory.updaters.fault, updates.Fault, s.Memory.partitions.fault, s.Memory.nextBoot.fault, s.facts.FilesFault)
	return report
}

// rebootFault returns the fault of a failed reboot call, for as long as its turn lasts. It is
// dropped after that, because a node with a fault is not admitted and so could never try again.
func (s *step) rebootFault() *protocol.Fault {
	report, attempt := s.Memory.report, s.Memory.attempt
	switch {
	case !s.inTurn():
		return nil
	case attempt.turn == s.turn.ID:
		return attempt.fault
	case report.Accepted == s.turn.ID && report.Refused: // an earlier agent process made the call
		return report.Fault
	}
	return nil
}
