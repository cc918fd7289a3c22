package optout

import (
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// A Wait is what a node's opt-out is waiting for. The zero Wait is nothing.
type Wait struct {
	kind waitKind
	// detail is the error or the agent's own message, for the kinds that have one.
	detail string
}

type waitKind int

const (
	waitNothing waitKind = iota
	waitTurn
	waitRepair
	waitReadableReport
	waitReport
	waitHostFault
	waitAgentPrerequisite
	waitRestore
)

// waitOf finds what must happen before the node's keys can be erased.
func waitOf(node *cluster.Node, lease *cluster.Lease) Wait {
	mode, _ := node.Mode()
	switch report := node.Report; {
	case node.WantsMaintenance():
		return Wait{waitRepair, node.Name}
	case inTurn(node, lease):
		return Wait{kind: waitTurn}
	case node.ReportErr != nil:
		return Wait{waitReadableReport, node.ReportErr.Error()}
	case report == nil || report.BootID != node.BootID:
		return Wait{kind: waitReport}
	case report.Mode == protocol.ModeRestore && mode == protocol.ModeRestore: // the label asks for restore, and the agent says that it is done
		return Wait{}
	case report.Fault != nil:
		return Wait{waitHostFault, report.Fault.Message}
	case report.Awaiting != "" && mode == protocol.ModeRestore:
		return Wait{waitAgentPrerequisite, report.Awaiting}
	}
	return Wait{kind: waitRestore}
}

// inTurn reports whether the node has an unfinished turn or a slot. The slot counts
// because a slot whose turn record has been erased would halt the roll.
func inTurn(node *cluster.Node, lease *cluster.Lease) bool {
	return node.Turn != nil && node.Turn.Phase != protocol.Done ||
		slices.ContainsFunc(lease.Slots, func(slot protocol.Slot) bool { return slot.Node == node.Name })
}

// String completes the sentence "the node waits for ...".
func (w Wait) String() string {
	switch w.kind {
	case waitRepair:
		return "its repair to be ended with kubectl rota undrain " + w.detail
	case waitTurn:
		return "its turn to end"
	case waitReadableReport:
		return "its agent to write a readable report" + protocol.Parenthesize(w.detail)
	case waitReport:
		return "its agent to report"
	case waitHostFault:
		return "a fault on its host to be fixed" + protocol.Parenthesize(w.detail)
	case waitAgentPrerequisite:
		return w.detail
	case waitRestore:
		return "its agent to restore the host"
	default:
		return "nothing"
	}
}
