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
	report, units := s.Memory.report, s.Memory.units
	report.Updater = s.updaterState()
	report.OS, report.Version, report.OSVersion = s.facts.OS, s.facts.Version, ""
	if report.Updater == protocol.UpdaterAbsent {
		report.Version, report.OSVersion = s.facts.Kernel, s.facts.Version
	}
	if bootTime := s.now.Add(-s.facts.Uptime); bootTime.Sub(report.BootTime).Abs() > clockStep {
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

	report.Need, report.Staged = s.need()
	if report.Need == "" {
		report.NeedSince = time.Time{}
	} else if report.NeedSince.IsZero() {
		report.NeedSince = s.now.UTC().Truncate(time.Second)
	}

	report.Units = map[protocol.Unit]protocol.UnitState{protocol.Locksmithd: units.Locksmithd.State, protocol.UpdateEngine: units.Engine.State}
	report.Masked, report.Rivals = units.Masked, units.Rivals
	report.Remasks = max(report.Remasks, units.remasks)
	report.Mode, report.Awaiting = s.progress()
	report.Inhibitor = s.Memory.logind.inhibitor
	// systemd's fault comes early, as it is the one that names an absent bus.
	report.Fault = cmp.Or(s.rebootFault(), units.Fault, units.changeFault, units.RecordFault, s.Memory.logind.fault, s.needFault(), s.facts.FilesFault)
	return report
}

// updaterState tells an update-engine that is not meant to answer from one that fails to.
func (s *step) updaterState() protocol.UpdaterState {
	engine, reading := s.Memory.units.Engine, s.facts.Updater.State
	switch {
	case engine.Off:
		return protocol.UpdaterOff
	case reading != protocol.UpdaterUnknown && reading != "":
		return reading
	case engine.State == protocol.UnitAbsent,
		engine.State == protocol.UnitUnknown && s.stored.Updater == protocol.UpdaterAbsent: // a bus outage installs nothing
		return protocol.UpdaterAbsent
	}
	return protocol.UpdaterUnknown
}

func (s *step) need() (need protocol.Need, staged protocol.Version) {
	last, check := s.Memory.report, s.Memory.check
	switch updater := s.updaterState(); {
	case updater == protocol.UpdaterStaged:
		// Once restarted, update-engine no longer knows what it staged.
		return protocol.NeedUpdate, cmp.Or(s.facts.Updater.Staged, last.Staged)
	case last.Need == protocol.NeedUpdate && (updater == protocol.UpdaterUnknown || updater == protocol.UpdaterOff):
		return last.Need, last.Staged // whatever was staged still is
	case updater == protocol.UpdaterAbsent && s.facts.Sentinel.Needed:
		return protocol.NeedSentinel, ""
	case check.Needed, last.Need == protocol.NeedCheck && s.facts.HasCheck && check.due.IsZero():
		need = protocol.NeedCheck
	}
	if s.facts.Sentinel.Needed { // ResetStatus ends the need, but leaves that file, and any reboot takes the update
		staged = last.Staged
	}
	return need, staged
}

// needFault is why the agent cannot tell whether the host needs a reboot.
func (s *step) needFault() *protocol.Fault {
	switch s.updaterState() {
	case protocol.UpdaterUnknown:
		return cmp.Or(s.facts.Updater.Fault, s.Memory.check.Fault)
	case protocol.UpdaterAbsent:
		return cmp.Or(s.facts.Sentinel.Fault, s.Memory.check.Fault)
	default:
		return s.Memory.check.Fault
	}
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
