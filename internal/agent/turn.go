package agent

import "github.com/rota/rota/internal/protocol"

// reportAndAccept reports on a labelled node, and plays its part in any turn.
func (s *step) reportAndAccept(mode protocol.Mode) Effect {
	report := s.describeHost()
	if s.mayWithdrawAccept() {
		report.Refused = true
		return s.write(report, nil)
	}

	// The coordinator checks the host too, but on an older report, and one of an older release does not.
	safe := report.Installing() == nil && !report.Unmarked()
	mayTakePart := mode.TakesTurns() && s.turn.BootID == s.facts.BootID && safe
	acknowledge := mayTakePart && s.turn.Phase == protocol.Preparing && report.Acknowledged != s.turn.ID
	accept := mayTakePart && s.turn.Expects(report.Cleaned()) && s.mayAccept()

	answer, ask := s.Memory.logind, AskLogind{turnPhase{s.turn.ID, s.turn.Phase}, s.facts.Signals}
	switch {
	case answer.fault != nil || answer.inhibitor != nil:
		// Report the no, then keep asking even outside a turn, so that it clears itself.
		again := hostRetry
		if answer.fault == nil {
			again = logindAnswerTTL // its end comes with a signal
		}
		if write := s.write(report, nil); write != nil || answer.asked.signals == ask.signals && !s.reached(answer.at.Add(again)) {
			return write
		}
		return ask
	case !acknowledge && !accept:
		// Ask before the need is reported, so that an inhibited node is not admitted.
		if s.wantsTurn(mode, report) && (answer.asked.signals != ask.signals || s.reached(answer.at.Add(recheckInterval))) {
			return ask
		}
	case answer.asked != ask || s.reached(answer.at.Add(logindAnswerTTL)):
		return ask
	case acknowledge:
		report.Acknowledged = s.turn.ID
	case accept:
		return s.accept(report)
	}
	return s.write(report, nil)
}

// wantsTurn reports whether a reboot lies ahead that an inhibitor could still hold up.
func (s *step) wantsTurn(mode protocol.Mode, report protocol.Report) bool {
	switch {
	case !mode.TakesTurns():
		return false
	case s.inTurn():
		return s.turn.BootID == s.facts.BootID && !report.AcceptStands(s.turn.ID)
	}
	return protocol.WantsTurn(mode, s.requested(), report.Need)
}

// mayAccept holds a repeated accept to the same conditions as a first one.
func (s *step) mayAccept() bool {
	held := s.userAnnotation(protocol.KeyHold).Set
	if s.turn.Phase != protocol.Rebooting || !s.node.Cordoned || held {
		return false
	}
	if report := s.Memory.report; report.Accepted == s.turn.ID && report.Refused {
		return false
	}
	attempt := s.Memory.attempt
	return attempt.turn != s.turn.ID || attempt.result != RebootTaken && s.reached(attempt.retryAt)
}

// accept is a real write even as a repeat, so that it and a release or a
// give-back cannot both succeed.
func (s *step) accept(report protocol.Report) Effect {
	next := attempt{
		turn:    s.turn.ID,
		accepts: report.Accepts + 1,
		// Without the acknowledgement the report was lost in mid-turn, perhaps with an accept in it.
		first: report.Acknowledged == s.turn.ID && (report.Accepted == "" || report.Refused),
	}
	if last := s.Memory.attempt; last.turn == s.turn.ID {
		next.retries = last.retries + 1
	}
	report.Accepted, report.Accepts, report.Refused = next.turn, next.accepts, false
	return s.write(report, &next)
}

// mayWithdrawAccept reports whether the refused call is the only one that can have
// been made. logind checks access first, so a refusal does not show that no
// shutdown is under way.
func (s *step) mayWithdrawAccept() bool {
	attempt := s.Memory.attempt
	return attempt.first && attempt.result == RebootRefused &&
		s.stored.AcceptStands(attempt.turn) && s.stored.Accepts == attempt.accepts
}
