package agent

import (
	"errors"
	"fmt"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// Step decides what the agent does next.
func Step(node Node, facts Facts, memory Memory, now time.Time) Decision {
	if memory.report.BootID != facts.BootID {
		memory = Memory{report: protocol.Report{BootID: facts.BootID}}
	}
	s := step{Decision: Decision{Memory: memory}, node: node, facts: facts, now: now}
	s.Effect = s.decide()
	return s.Decision
}

type step struct {
	Decision

	node  Node
	facts Facts
	now   time.Time

	stored protocol.Report // zero if the Node has none
	turn   protocol.Turn   // zero if the Node has none, or none that can be read
}

func (s *step) decide() Effect {
	// The accept is the point of no return, whatever the Node has said since.
	if attempt := s.Memory.attempt; attempt.turn != "" && attempt.result == "" {
		return Reboot{}
	}

	mode, labelled := s.node.mode()
	// A change in update-engine is when a stray locksmithd starts to matter.
	check := CheckLocksmithd{Mask: mode.TakesTurns(), updater: s.facts.Updater.State}
	if labelled && s.Memory.locksmithd.asked != check {
		return check
	}

	var effect Effect
	// A report sent before update-engine's first answer would pass for "no need".
	switch writable := s.readNode() && s.node.Current && s.facts.Updater.State != ""; {
	case writable && labelled:
		effect = s.takeTurn(mode.TakesTurns())
	case writable:
		effect = s.reportLastBoot()
	}

	// Repeated checks come last, or on a hung bus they would keep its fault from being reported.
	if effect == nil && labelled && s.reached(s.Memory.locksmithd.due) {
		return check
	}
	return effect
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

// readNode decodes the annotations, and reports whether the report may be
// replaced. One that cannot be read might hold an accept.
func (s *step) readNode() bool {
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

// reportLastBoot lets the turn of a node that has opted out come to its end.
func (s *step) reportLastBoot() Effect {
	unfinished := s.turn.ID != "" && s.turn.Phase != protocol.Done
	if !unfinished || s.turn.BootID == s.facts.BootID || s.stored.BootID == s.facts.BootID {
		return nil
	}
	return s.write(s.describeHost(), nil)
}

// write returns no effect if the Node says the same already.
func (s *step) write(report protocol.Report, accept *attempt) Effect {
	// Compare it as it would read back, or text that decoding cleans would never match.
	if clean, err := protocol.DecodeReport(report.Encode()); err == nil {
		report = clean
	}
	if report.Encode() == s.stored.Encode() {
		return nil
	}
	return WriteReport{Report: report, ResourceVersion: s.node.ResourceVersion, accept: accept}
}
