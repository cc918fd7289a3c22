package ledger

// This file keeps the turn times that the cluster has measured, from which the forecast is made.

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

const (
	// maxTimings bounds the Lease. The scope that was first measured longest ago makes room.
	maxTimings = 64
	// GuessedTurn is what a turn is taken to last, besides settleTime, until one has been measured.
	GuessedTurn = 5 * time.Minute
)

// mean is a running mean, in which the newest turn weighs a third.
func mean(earlier float64, took time.Duration) float64 {
	seconds := max(took.Seconds(), 0.1)
	return math.Round(10*(seconds+2*cmp.Or(earlier, seconds))/3) / 10
}

func (l *Ledger) recordTimes(slot protocol.Slot, record *protocol.Turn) {
	roll, took := &l.desired.Roll, l.view.Now().Sub(slot.Admitted)
	if slot.Rebuilt || took < 0 {
		return
	}
	roll.TurnSeconds = mean(roll.TurnSeconds, took)
	granted, node := record.Times[protocol.Rebooting], l.view.HolderOf(slot)
	if granted.IsZero() || node == nil { // the host rebooted unasked
		return
	}
	scope := protocol.Scope{Role: slot.Role, Group: slot.Group}
	at := slices.IndexFunc(roll.Timings, func(t protocol.Timing) bool { return t.Scope == scope })
	if at < 0 {
		roll.Timings = append(roll.Timings[max(0, len(roll.Timings)-maxTimings+1):], protocol.Timing{Scope: scope})
		at = len(roll.Timings) - 1
	}
	timing := &roll.Timings[at]
	timing.Seconds, timing.GrantSeconds = mean(timing.Seconds, took-l.view.Settings(node).SettleTime), mean(timing.GrantSeconds, granted.Sub(slot.Admitted))
}

// TurnTime is how long a turn is expected to take.
type TurnTime struct {
	// Whole is from the admission to the end, and Grant the part up to the grant.
	Whole, Grant time.Duration
	// Measured is false if no turn has ended well in this cluster yet. Borrowed means that only those of other roles or groups have.
	Measured, Borrowed bool
}

// TurnTimeOf goes by the turns of a node's own scope or, if it has had none, by those of any.
func (l *Ledger) TurnTimeOf(node *cluster.Node) TurnTime {
	roll, scope, settle := l.Roll(), l.ScopeOf(node), l.view.Settings(node).SettleTime
	duration := func(seconds float64) time.Duration {
		return time.Duration(min(max(seconds, 0), 1e7) * float64(time.Second))
	}
	switch {
	case len(roll.Timings) > 0:
		timing := roll.Timings[len(roll.Timings)-1]
		if at := slices.IndexFunc(roll.Timings, func(t protocol.Timing) bool { return t.Scope == scope }); at >= 0 {
			timing = roll.Timings[at]
		}
		return TurnTime{Whole: duration(timing.Seconds) + settle, Grant: duration(timing.GrantSeconds), Measured: true, Borrowed: timing.Scope != scope}
	case roll.TurnSeconds > 0: // the first release measured only this
		return TurnTime{Whole: duration(roll.TurnSeconds), Measured: true}
	}
	return TurnTime{Whole: GuessedTurn + settle}
}
