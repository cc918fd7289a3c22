package agent

import "github.com/rota/rota/internal/protocol"

// takeTurn reports on a labelled node, and plays its part in any turn.
func (s *step) takeTurn(managed bool) Effect {
	report := s.describeHost()
	if s.mayGiveBack() {
		report.Refused = true
		return s.write(report, nil)
	}

	ours := managed && s.turn.BootID == s.facts.BootID
	acknowledge := ours && s.turn.Phase == protocol.Preparing && report.Acknowledged != s.turn.ID
	accept := ours && s.mayAccept()

	answer, ask := s.Memory.logind, AskLogind{occasion{s.turn.ID, s.turn.Phase}}
	switch {
	case answer.fault != nil:
		// Report the no, then keep asking even outside a turn, so that the fault clears itself.
		if write := s.write(report, nil); write != nil || !s.reached(answer.expires) {
			return write
		}
		return ask
	case !acknowledge && !accept:
	case answer.occasion != ask.occasion || s.reached(answer.expires):
		return ask
	case acknowledge:
		report.Acknowledged = s.turn.ID
	case accept:
		return s.accept(report)
	}
	return s.write(report, nil)
}

// mayAccept holds a repeated accept to the same conditions as a first one.
func (s *step) mayAccept() bool {
	held := protocol.ReadWish(protocol.KeyHold, s.node.Annotations, s.node.Labels).Set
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

// mayGiveBack reports whether the refused call is the only one that can have
// been made. logind checks access first, so a refusal does not show that no
// shutdown is under way.
func (s *step) mayGiveBack() bool {
	attempt := s.Memory.attempt
	return attempt.first && attempt.result == RebootRefused &&
		s.stored.Stands(attempt.turn) && s.stored.Accepts == attempt.accepts
}
