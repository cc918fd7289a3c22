package cli

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// turnProgress is how far a node's turn has got, which decides whether it can still be stopped.
type turnProgress int

const (
	noTurn      turnProgress = iota // There is no turn, or it leads to no reboot.
	beforeGrant                     // The node is being prepared or drained.
	granted                         // The agent may accept the reboot at any moment.
	accepted                        // The host may be going down.
	rebooted                        // The host has booted again.
)

func progressOf(node *cluster.Node) turnProgress {
	turn := node.Turn
	switch {
	case turn == nil || turn.Phase == protocol.Done || turn.Phase == protocol.BackingOut || turn.Maintenance != nil:
		return noTurn
	case node.Rebooted(turn):
		return rebooted
	case turn.Phase == protocol.Preparing || turn.Phase == protocol.Draining:
		return beforeGrant
	case turn.Phase == protocol.Rebooting && !node.Accepted(turn):
		return granted
	}
	return accepted
}

// tooLate reports whether the turn can no longer be backed out.
func (p turnProgress) tooLate() bool { return p >= accepted }

// stopClause tells a user who is trying to stop a turn what becomes of it.
func (p turnProgress) stopClause() string {
	switch p {
	case accepted:
		return "too late for this turn: the host has accepted its reboot"
	case rebooted:
		return "too late for this turn: the host has rebooted"
	default:
		return "its turn is being backed out"
	}
}
