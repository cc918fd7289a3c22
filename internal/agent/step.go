package agent

import (
	"errors"
	"fmt"
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/protocol"
)

// Step decides what the agent does next.
func Step(node Node, facts Facts, memory Memory, now time.Time) Decision {
	if memory.report.BootID != facts.BootID {
		memory = Memory{report: protocol.Report{BootID: facts.BootID}}
	}
	if !facts.PackagesLocked {
		memory.lockedSince = time.Time{}
	} else if memory.lockedSince.IsZero() {
		memory.lockedSince = now
	}
	if facts.Engine.Answers() && facts.Engine.State != protocol.UpdaterStaged {
		memory.nextBoot.reset = ""
	}
	s := step{Decision: Decision{Memory: memory}, node: node, facts: facts, now: now}
	s.Effect = s.decide()
	return s.Decision
}

// step holds the inputs of one call of Step, and the Decision that is being built.
type step struct {
	Decision

	node  Node
	facts Facts
	now   time.Time

	stored protocol.Report // zero if the Node has none
	turn   protocol.Turn   // zero if the Node has none, or none that can be read
}

// decide returns the most urgent effect that is due, or nil.
func (s *step) decide() Effect {
	// Once the accept is written the reboot must follow, whatever has changed on the Node since.
	if attempt := s.Memory.attempt; attempt.turn != "" && attempt.result == "" {
		return s.reboot()
	}

	readable := s.decodeAnnotations()
	if s.Memory.failedDownloads == nil && s.node.Current {
		s.Memory.failedDownloads = new(updater.Find(s.stored, updater.EngineName).FailedDownloads)
	}
	mode, labelled := s.node.mode()
	// Write no report before update-engine has first been read, because it would wrongly say that
	// no reboot is needed.
	writable := readable && s.node.Current && s.facts.Engine.State != ""
	readUnits := ReadUnits{mode: mode, updater: s.facts.Engine.State, signals: s.facts.Signals}
	units := s.Memory.units
	if !labelled {
		if !writable || !s.needsFinalReport() {
			return nil
		}
		if units.at.IsZero() {
			return readUnits
		}
		if read := s.readUpdaters(); read != nil {
			return read
		}
		return s.write(s.describeHost(), nil)
	}

	// Read the units again if something has changed. While reading them fails, only a new mode
	// counts here: on a hung bus, a slow read for each signal would keep the fault from ever being
	// reported.
	if units.at.IsZero() || units.asked != readUnits && (units.Fault == nil || units.asked.mode != mode) {
		return readUnits
	}
	if read := s.readPartitions(mode); read != nil {
		return read
	}
	if read := s.readUpdaters(); read != nil {
		return read
	}
	if change := s.changeUnits(mode); change != nil {
		return change
	}
	if check := s.Memory.check; s.facts.HasCheck && mode.TakesTurns() && !check.running && s.reached(check.due) {
		return StartCheck{}
	}
	if writable && !s.engineIsStarting() {
		if effect := s.reportAndAccept(mode); effect != nil {
			return effect
		}
		if effect := s.changeNextBoot(mode); effect != nil {
			return effect
		}
	}
	if mode == protocol.ModeManaged && s.wantsNewerVersion() && s.reached(s.Memory.nextUpdate) {
		return AttemptUpdate{}
	}

	// Periodic reads and retries come last, so that a hung bus cannot delay the report.
	interval := recheckInterval
	if units.Fault != nil || units.RecordFault != nil {
		interval = hostRetry
	}
	if units.asked != readUnits || s.reached(units.at.Add(interval)) {
		return readUnits
	}
	return nil
}

// engineIsStarting reports whether Rota has just started update-engine, and it has not answered
// yet. Reports wait meanwhile, so that a normal start does not show as a fault.
func (s *step) engineIsStarting() bool {
	units := s.Memory.units
	return units.Engine.State == protocol.UnitRunning && s.facts.Engine.State == protocol.UpdaterUnknown &&
		!s.reached(units.engineStarted.Add(engineStartTimeout))
}

// wantsNewerVersion reports whether a request is waiting for rota/min-version, and it is safe to
// have update-engine check for updates now.
func (s *step) wantsNewerVersion() bool {
	wanted, set := protocol.ReadMinVersion(s.node.Annotations, s.node.Labels)
	if !set || !s.requested() || !s.running().Before(wanted) || s.updaterState() != protocol.UpdaterIdle {
		return false
	}
	// A check marks the boot good at once, which would switch off the fallback from a
	// version that is still on trial. It also overwrites whatever is staged.
	engine := s.describeEngine()
	return !s.mayBeInTurn() && !engine.Unmarked && !engine.Staged
}

func (s *step) requested() bool {
	return protocol.Requested(s.node.Annotations, s.node.Labels, s.running())
}

// running returns the running version of what a reboot can update: the image on a host that is
// updated as a whole, and otherwise the kernel.
func (s *step) running() protocol.Release {
	if version, isImage := s.imageVersion(); isImage {
		return protocol.Release{OS: s.facts.OS, Version: version}
	}
	return protocol.Release{OS: s.facts.OS, Version: s.facts.Kernel}
}

func (s *step) userAnnotation(key string) protocol.UserAnnotation {
	return protocol.ReadUserAnnotation(key, s.node.Annotations, s.node.Labels)
}

func (s *step) inTurn() bool { return s.turn.ID != "" && s.turn.Phase != protocol.Done }

// mayBeInTurn is like inTurn, but also counts a turn record that cannot be read, since that turn
// may be under way.
func (s *step) mayBeInTurn() bool {
	_, hasTurn := s.node.Annotations[protocol.KeyTurn]
	return s.inTurn() || hasTurn && s.turn.ID == ""
}

// reached reports whether a time has come, and otherwise arranges to wake then.
func (s *step) reached(at time.Time) bool {
	if !s.now.Before(at) {
		return true
	}
	if s.Wake.IsZero() || at.Before(s.Wake) {
		s.Wake = at
	}
	return false
}

// decodeAnnotations decodes the Node's turn and report, and reports whether the report may be overwritten.
// An unreadable report may not, because it may record that the agent has accepted a reboot. What cannot be decoded
// becomes the step's Problem. A report of this boot is copied to memory, which is how a restarted agent carries on.
func (s *step) decodeAnnotations() (mayOverwrite bool) {
	var err error
	if value, ok := s.node.Annotations[protocol.KeyTurn]; ok {
		if s.turn, err = protocol.DecodeTurn(value); err != nil {
			s.Problem = fmt.Errorf("not acting on %s: %w", protocol.KeyTurn, err)
		}
	}
	value, ok := s.node.Annotations[protocol.KeyReport]
	if !ok {
		return true
	}
	if s.stored, err = protocol.DecodeReport(value); err != nil {
		remedy := "remove the annotation"
		if errors.Is(err, protocol.ErrNewerFormat) {
			remedy = "upgrade the agent"
		}
		s.Problem = fmt.Errorf("not replacing %s: %w; %s", protocol.KeyReport, err, remedy)
		return false
	}
	if s.stored.BootID == s.facts.BootID {
		s.Memory.report = s.stored
	}
	return true
}

// needsFinalReport reports whether a node that has lost its rota/managed label has rebooted during
// a turn, and has not reported the new boot. The coordinator needs that report to finish the turn.
func (s *step) needsFinalReport() bool {
	return s.inTurn() && s.turn.BootID != s.facts.BootID && s.stored.BootID != s.facts.BootID
}

// write returns the effect that stores the report, or nil if the Node already has the same one.
func (s *step) write(report protocol.Report, accept *attempt) Effect {
	// Decoding cleans a report's text. Clean this one too, or it might never equal the stored one,
	// and would be written again at every step.
	report = report.Cleaned()
	if report.Encode() == s.stored.Encode() {
		return nil
	}
	return WriteReport{Report: report, ResourceVersion: s.node.ResourceVersion, accept: accept}
}
