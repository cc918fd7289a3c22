package agent

import "github.com/rota/rota/internal/protocol"

// changeUnits returns the next change that brings the host towards a mode, if one can be made now.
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

// progress gives the label's mode once the host is wholly in it, or else what it waits for.
func (s *step) modeProgress() (reached protocol.Mode, awaiting string) {
	mode, _ := s.node.mode()
	change, awaiting := s.nextChange(mode)
	known := mode.TakesTurns() || mode == protocol.ModeRestore
	if units := s.Memory.units; !known || change != nil || awaiting != "" || units.Fault != nil || units.RecordFault != nil {
		return "", awaiting
	}
	return mode, ""
}

// nextChange gives neither a change nor something to wait for once all is done,
// or if systemd cannot say how things stand.
func (s *step) nextChange(mode protocol.Mode) (change Effect, awaiting string) {
	units := s.Memory.units
	restoreWaits := mode == protocol.ModeRestore && s.mayBeInTurn()
	keepMasked := mode.TakesTurns() || restoreWaits && units.Masked.Has(protocol.Locksmithd)

	switch state := units.Locksmithd.State; {
	case keepMasked && (state == protocol.UnitRunning || state == protocol.UnitStopped):
		return Mask{Unit: protocol.Locksmithd, Again: units.locksmithdWasMasked || s.maskedBefore(protocol.Locksmithd)}, ""
	case units.Fault != nil:
		return nil, ""
	case mode == protocol.ModeFrozen:
		return s.freeze()
	case restoreWaits:
		return nil, "its turn to end"
	case mode != protocol.ModeManaged && mode != protocol.ModeRestore:
		return nil, ""
	case !s.node.Current: // nothing is handed back on a label that may have changed
		return nil, "the API server"
	case units.Masked.Has(protocol.UpdateEngine):
		return Unmask{Unit: protocol.UpdateEngine, Start: true}, ""
	case mode == protocol.ModeRestore && units.Masked.Has(protocol.Locksmithd):
		return s.restoreLocksmithd()
	}
	return nil, ""
}

// maskedBefore discounts the entry that a failed Mask has just left in the record.
func (s *step) maskedBefore(unit protocol.Unit) bool {
	return s.Memory.units.Masked.Has(unit) && s.Memory.units.changeFault == nil
}

// freeze masks update-engine only when that cannot turn a later reboot into a
// rollback: this boot is marked good, and no other waits to be.
func (s *step) freeze() (change Effect, awaiting string) {
	units, state := s.Memory.units, s.updaterState()
	switch engine := s.describeEngine(); {
	case units.Engine.State == protocol.UnitMasked || state == protocol.UpdaterAbsent:
		return nil, ""
	case engine.Staged:
		return nil, "a reboot into the update that is already staged"
	case state == protocol.UpdaterOff || units.engineWasMasked:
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

// restoreLocksmithd starts it only on update-engine's word that nothing is
// staged. Without update-engine it could not run anyway.
func (s *step) restoreLocksmithd() (change Effect, awaiting string) {
	running := s.Memory.units.Engine.State == protocol.UnitRunning
	updater := s.updaterState()
	if running && updater == protocol.UpdaterUnknown {
		return nil, "update-engine to say whether an update is staged"
	}
	return Unmask{Unit: protocol.Locksmithd, Start: running && updater != protocol.UpdaterStaged}, ""
}
