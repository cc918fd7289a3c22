package agent

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// clockStep is how far the boot time must move to be worth a write.
const clockStep = 5 * time.Second

// describeHost brings this boot's report up to date with the host, and leaves
// what it says of turns as it is.
func (s *step) describeHost() protocol.Report {
	report, updater := s.Memory.report, s.facts.Updater
	report.OS, report.Version = s.facts.OS, s.facts.Version
	if bootTime := s.now.Add(-s.facts.Uptime); bootTime.Sub(report.BootTime).Abs() > clockStep {
		bootTime = bootTime.UTC().Truncate(time.Second)
		if !report.NeedSince.IsZero() {
			report.NeedSince = report.NeedSince.Add(bootTime.Sub(report.BootTime))
		}
		report.BootTime = bootTime
	}

	report.Updater = updater.State
	switch updater.State {
	case protocol.UpdaterStaged:
		// Once restarted, update-engine no longer knows what it staged.
		report.Need, report.Staged = protocol.NeedUpdate, cmp.Or(updater.Staged, report.Staged)
	case protocol.UpdaterUnknown: // whatever was staged still is
	default:
		report.Need, report.Staged = "", ""
	}

	if report.Need == "" {
		report.NeedSince = time.Time{}
	} else if report.NeedSince.IsZero() {
		report.NeedSince = s.now.UTC().Truncate(time.Second)
	}

	locksmithd := s.Memory.locksmithd
	if locksmithd.state != "" {
		report.Units = map[protocol.Unit]protocol.UnitState{protocol.Locksmithd: locksmithd.state}
	}
	// systemd's fault comes early, as it is the one that names an absent bus.
	report.Fault = cmp.Or(s.rebootFault(), locksmithd.fault, s.Memory.logind.fault, updater.Fault, s.facts.FilesFault)
	return report
}

// rebootFault explains a failed call for as long as its turn lasts. Kept any
// longer, it would bar the node from trying again.
func (s *step) rebootFault() *protocol.Fault {
	report, attempt := s.Memory.report, s.Memory.attempt
	switch {
	case s.turn.ID == "" || s.turn.Phase == protocol.Done:
		return nil
	case attempt.turn == s.turn.ID:
		return attempt.fault
	case report.Accepted == s.turn.ID && report.Refused: // by an earlier process
		return report.Fault
	}
	return nil
}
