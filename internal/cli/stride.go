package cli

import (
	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// A stride is how far a node's turn has got, as far as stopping it goes.
type stride int

const (
	strideNone     stride = iota // no turn, or one that is ending without a reboot
	strideEarly                  // not yet granted
	strideGranted                // the agent may accept at any moment
	strideAccepted               // the host may be going down
	strideRebooted
)

func strideOf(node *state.Node) stride {
	turn := node.Turn
	switch {
	case turn == nil || turn.Phase == protocol.Done || turn.Phase == protocol.BackingOut:
		return strideNone
	case node.Rebooted(turn):
		return strideRebooted
	case turn.Phase == protocol.Preparing || turn.Phase == protocol.Draining:
		return strideEarly
	case turn.Phase == protocol.Rebooting && !node.Accepted(turn):
		return strideGranted
	}
	return strideAccepted
}

// tooLate is empty while a turn can still be backed out.
func (s stride) tooLate() string {
	switch s {
	case strideAccepted:
		return "too late for this turn: the host has accepted its reboot"
	case strideRebooted:
		return "too late for this turn: the host has rebooted"
	default:
		return ""
	}
}

const backsOut = "its turn is being backed out"
