package agent

import (
	"slices"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// changeUnits returns the next Mask, Unmask or ChangeBootc that the mode calls for. It returns nil if there is
// none, or if the last one failed and its retry is not due yet.
func (s *step) changeUnits(mode protocol.Mode) Effect {
	units := &s.Memory.units
	change, _ := s.nextChange(mode)
	switch {
	case change == nil:
		units.changeFault = nil
	case units.changeFault != nil && !s.reached(units.retryAt):
		return nil
	}
	return change
}

// modeProgress returns the mode in the Node's label once the host's units are fully in that mode.
// Until then it returns what the host is waiting for, if anything.
func (s *step) modeProgress() (reached protocol.Mode, awaiting string) {
	mode, _ := s.node.mode()
	change, awaiting := s.nextChange(mode)
	known := mode.TakesTurns() || mode == protocol.ModeRestore
	if units := s.Memory.units; !known || change != nil || awaiting != "" || units.Fault != nil || units.RecordFault != nil {
		return "", awaiting
	}
	return mode, ""
}

// nextChange returns the next change to a unit that the mode calls for, or else what must happen
// first. It returns neither if nothing is left to do, or if the units' states cannot be read.
func (s *step) nextChange(mode protocol.Mode) (change Effect, awaiting string) {
	units := s.Memory.units
	restoreWaits := mode == protocol.ModeRestore && s.mayBeInTurn()
	keepMasked := mode.TakesTurns() || restoreWaits && units.Masked.Has(protocol.Locksmithd)

	switch state := units.Locksmithd.State; {
	case keepMasked && (state == protocol.UnitRunning || state == protocol.UnitStopped):
		return Mask{Unit: protocol.Locksmithd, Again: units.locksmithdWasMasked || s.maskedBefore(protocol.Locksmithd)}, ""
	case units.Fault != nil:
		return nil, ""
	}
	if hold := s.holdUpdater(mode); hold != nil {
		return hold, ""
	}
	switch {
	case mode == protocol.ModeFrozen:
		return s.freeze()
	case restoreWaits:
		return nil, "its turn to end"
	case mode != protocol.ModeManaged && mode != protocol.ModeRestore:
		return nil, ""
	case !s.node.Current:
		// The label may have changed since it was read, so nothing is unmasked.
		return nil, "the API server"
	}
	for _, unit := range units.Masked {
		if unit == protocol.UpdateEngine || slices.Contains(host.Fetchers(), unit) {
			return Unmask{Unit: unit, Start: true}, ""
		}
	}
	if mode == protocol.ModeRestore {
		return s.restoreRebooters()
	}
	return nil, ""
}

// holdUpdater returns the next change that keeps an updater other than update-engine from rebooting
// the host or, on a frozen host, from fetching. A unit that the host does not use is left alone.
func (s *step) holdUpdater(mode protocol.Mode) Effect {
	if !mode.TakesTurns() || len(s.Memory.units.Others) == 0 {
		return nil
	}
	controls := s.describeSources().Controls
	if mode == protocol.ModeFrozen {
		controls.Hold = slices.Concat(controls.Hold, controls.Fetchers)
	}
	for _, unit := range controls.Hold {
		if state := s.Memory.units.Others[unit].State; state == protocol.UnitRunning || state == protocol.UnitStopped && s.Memory.units.Masked.Has(unit) {
			return Mask{Unit: unit, Again: s.maskedBefore(unit)}
		}
	}
	if controls.HoldBootc {
		return ChangeBootc{Hold: true}
	}
	return nil
}

// restoreRebooters returns the next change that lets the host reboot itself again, or what must happen first.
func (s *step) restoreRebooters() (change Effect, awaiting string) {
	units, timer := s.Memory.units, host.SysupdateReboot.Timer()
	switch {
	// This comes first, because update-engine asks for a reboot until its unstaged update is undone. locksmithd
	// is therefore not started, and does not reboot the host into the blocked version as soon as that is back.
	case units.Masked.Has(protocol.Locksmithd):
		return s.restoreLocksmithd()
	case s.unstaged().Version != "":
		return nil, "its updater to look for updates again"
	case units.Unlocked.BootID == s.facts.BootID && s.Memory.report.Refused:
		return nil, "the staged deployment to be locked again"
	case units.Masked.Has(timer):
		return Unmask{Unit: timer, Start: true}, ""
	case slices.Contains(units.DropIns, host.Bootc.Service()):
		return ChangeBootc{Hold: false}, ""
	}
	return nil, ""
}

// maskedBefore reports whether the host's record shows that Rota masked the unit earlier. A Mask
// that has just failed also leaves an entry there, which does not count.
func (s *step) maskedBefore(unit protocol.Unit) bool {
	return s.Memory.units.Masked.Has(unit) && s.Memory.units.changeFault == nil
}

// freeze returns the Mask for update-engine, or what must happen first. update-engine is what marks
// a boot good, and an unmarked boot is rolled back at the next reboot. So it is masked only once
// this boot is marked good, and no update is staged or on its way.
func (s *step) freeze() (change Effect, awaiting string) {
	units, state := s.Memory.units, s.updaterState()
	switch engine := s.describeEngine(); {
	case units.Engine.State == protocol.UnitMasked || state == protocol.UpdaterAbsent:
		return nil, ""
	case engine.Staged:
		return nil, "a reboot into the update that is already staged"
	case state == protocol.UpdaterOff || units.engineWasMasked || engine.Unstaged != "":
	case state == protocol.UpdaterUnknown:
		return nil, "update-engine to answer"
	case state == protocol.UpdaterDownloading:
		return nil, "update-engine to finish its download"
	case state != protocol.UpdaterIdle:
		return nil, "update-engine to finish its check"
	case engine.Unmarked || s.Memory.partitions.fault != nil:
		return nil, "update-engine to mark this boot good"
	}
	return Mask{Unit: protocol.UpdateEngine, Again: s.maskedBefore(protocol.UpdateEngine)}, ""
}

// restoreLocksmithd returns the Unmask for locksmithd, or what must happen first. It also starts
// locksmithd, but only if update-engine says that nothing is staged, because locksmithd would
// otherwise reboot the host at once. Without a running update-engine, locksmithd could not run
// anyway.
func (s *step) restoreLocksmithd() (change Effect, awaiting string) {
	running := s.Memory.units.Engine.State == protocol.UnitRunning
	updater := s.updaterState()
	if running && updater == protocol.UpdaterUnknown {
		return nil, "update-engine to say whether an update is staged"
	}
	return Unmask{Unit: protocol.Locksmithd, Start: running && updater != protocol.UpdaterStaged}, ""
}
