package agent

// This file says when the agent runs a program on the host to learn something. On an idle host, none runs more often than every checkInterval.

import (
	"fmt"
	"strings"
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// readUpdaters returns a ReadUpdaters if the answer may have changed since the last one, and otherwise nil.
// Files and units show most changes at once, and the rest are found by polling. A turn always gets a fresh answer.
func (s *step) readUpdaters() Effect {
	family, units, last := s.facts.Family, s.Memory.units, s.Memory.updaters
	// A host that is shutting down starts no units, and ostree's answer would change as it finalizes the deployment.
	goingDown := s.Memory.attempt.result == RebootTaken && s.Memory.attempt.turn == s.turn.ID && s.inTurn()
	if !family.NeedsPrograms() || s.hasEngine() || units.Fault != nil || s.facts.PackagesLocked || goingDown {
		return nil
	}
	var stamp strings.Builder
	for _, unit := range family.Units() {
		status := units.Others[unit]
		fmt.Fprintln(&stamp, status.State, status.ActiveFor > 0, status.Ended.UnixNano())
	}
	read := ReadUpdaters{
		Family: family, NeedsRestarting: !s.facts.HasCheck && s.facts.Sentinel.Path == host.DefaultSentinel,
		stamp: s.facts.Stamp + stamp.String(), turn: s.turn.ID, granted: s.turn.Phase == protocol.Rebooting,
	}
	again := checkInterval
	if last.failures > 0 {
		again = min(hostRetry<<min(last.failures-1, maxReadRetryDoublings), checkInterval)
	}
	if last.asked != read || s.reached(last.at.Add(again)) {
		return read
	}
	return nil
}

// readPartitions returns a ReadPartitions if the partition flags may have changed since they were
// last read, and otherwise nil. Each read starts transient units on the host, so a host on which
// nothing is happening is not polled.
func (s *step) readPartitions(mode protocol.Mode) Effect {
	units := s.Memory.units
	// A running locksmithd is masked first, because it could reboot the host during the read.
	maskFirst := units.Locksmithd.State == protocol.UnitRunning && units.changeFault == nil
	if !mode.TakesTurns() && s.engine().Unstaged == "" || !s.hasEngine() || units.Fault != nil || s.facts.Engine.State == "" || maskFirst {
		return nil
	}
	last := s.Memory.partitions
	read := ReadPartitions{mode: mode, updater: s.updaterState(), turn: s.turn.ID}
	// A routine check counts as idle. The only flag that it can change is the good mark, which is
	// polled below.
	if read.updater == protocol.UpdaterChecking {
		read.updater = protocol.UpdaterIdle
	}
	if s.facts.Sentinel.Exists {
		read.sentinel = s.facts.Sentinel.Modified.UnixNano()
	}

	var again time.Duration
	switch started := s.engine().Started; {
	case last.at.IsZero() || last.asked != read:
		return read
	case last.flags == nil:
		return nil
	case last.firstFault: // it may have been a restart of the bus, and a turn waits for the flags
		again = hostRetry
	case !last.flags.Marked && last.at.Before(started.Add(updater.MarkingTime)):
		again = markRetry
	case last.fault != nil || !last.flags.Marked || last.flags.OtherFirst && read.updater != protocol.UpdaterStaged:
		// A person must fix this on the host, and the fix sends no signal, so keep polling.
		again = recheckInterval
	default:
		return nil
	}
	if s.reached(last.at.Add(again)) {
		return read
	}
	return nil
}
