package agent

import "github.com/rota/rota/internal/protocol"

// reportAndAccept returns the next effect for a labelled node's report and turn. It writes the
// report, and acknowledges or accepts a turn once logind has said that it would allow a reboot.
func (s *step) reportAndAccept(mode protocol.Mode) Effect {
	report := s.describeHost()
	if s.mayWithdrawAccept() {
		report.Refused = true
		return s.write(report, nil)
	}

	// Do not take part in a turn during an install, or before the boot is marked good. The
	// coordinator checks this too, but against an older report, and coordinators of older releases
	// do not check it. The same goes for updaters that cannot be read, whose update may have changed unseen.
	safe := report.Installing() == nil && !report.Unmarked() && s.Memory.updaters.fault == nil
	mayTakePart := mode.TakesTurns() && s.turn.BootID == s.facts.BootID && safe
	acknowledge := mayTakePart && s.turn.Phase == protocol.Preparing && report.Acknowledged != s.turn.ID
	accept := mayTakePart && s.turn.Expects(report.Cleaned()) && s.mayAccept()

	answer, ask := s.Memory.logind, AskLogind{turnPhase{s.turn.ID, s.turn.Phase}, s.facts.Signals}
	switch {
	case answer.fault != nil || answer.inhibitor != nil:
		// logind would not allow a reboot. Report that, and then keep asking even outside a turn,
		// so that the fault or the inhibitor leaves the report when it ends.
		again := hostRetry
		if answer.fault == nil {
			again = logindAnswerTTL // the end of an inhibitor sends a signal, so polling can be slower
		}
		if write := s.write(report, nil); write != nil || answer.asked.signals == ask.signals && !s.reached(answer.at.Add(again)) {
			return write
		}
		return ask
	case !acknowledge && !accept:
		// Ask logind before reporting the need, so that a node with an inhibitor is not admitted.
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

// wantsTurn reports whether the node is waiting for a reboot that it has not accepted yet. Only
// then does an inhibitor matter.
func (s *step) wantsTurn(mode protocol.Mode, report protocol.Report) bool {
	switch {
	case !mode.TakesTurns():
		return false
	case s.inTurn():
		return s.turn.BootID == s.facts.BootID && !report.AcceptStands(s.turn.ID)
	}
	return protocol.WantsTurn(mode, s.requested(), report.Need)
}

// mayAccept reports whether the agent may accept the grant now. A repeated accept must meet the
// same conditions as the first, and also waits for its retry time.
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

// accept returns the write that accepts the grant. It increments Accepts, so that even a repeat
// changes the Node's resourceVersion. It therefore conflicts with a concurrent release of the turn
// or withdrawal of the accept, and only one of them succeeds.
func (s *step) accept(report protocol.Report) Effect {
	next := attempt{
		turn:    s.turn.ID,
		accepts: report.Accepts + 1,
		// If the acknowledgement is missing, the report was lost during the turn, and may have
		// contained an accept.
		first: report.Acknowledged == s.turn.ID && (report.Accepted == "" || report.Refused),
	}
	if last := s.Memory.attempt; last.turn == s.turn.ID {
		next.retries = last.retries + 1
	}
	report.Accepted, report.Accepts, report.Refused = next.turn, next.accepts, false
	return s.write(report, &next)
}

// mayWithdrawAccept reports whether the agent may give its accept back. It may if logind refused
// the call, and no other call can have been made. logind checks access before anything else, so the
// refusal of a later call would not prove that an earlier one had failed.
func (s *step) mayWithdrawAccept() bool {
	attempt := s.Memory.attempt
	return attempt.first && attempt.result == RebootRefused &&
		s.stored.AcceptStands(attempt.turn) && s.stored.Accepts == attempt.accepts
}
