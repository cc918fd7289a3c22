package render

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// stateUnknown replaces the published state while no coordinator keeps the status up to date.
const stateUnknown protocol.State = "Unknown"

// A StatusDocument is the JSON of the status command, and what its views draw.
type StatusDocument struct {
	// Stale means that no coordinator keeps the other fields up to date. Summary then says why.
	Stale bool `json:"stale"`
	protocol.Status
	// Nodes are the selected nodes. In JSON they take the place of Status.Nodes.
	Nodes []NodeDocument `json:"nodes"`
}

// A NodeDocument is one node of a StatusDocument.
type NodeDocument struct {
	protocol.NodeStatus
	// LastTurn is read only for nodes that were named.
	LastTurn *TurnDocument `json:"lastTurn,omitempty"`
}

// A TurnDocument is the part of a turn's record that is promised to scripts.
type TurnDocument struct {
	ID       protocol.TurnID     `json:"id"`
	Outcome  protocol.Outcome    `json:"outcome,omitempty"`
	Request  *string             `json:"request,omitempty"`
	From     protocol.Version    `json:"from,omitempty"`
	To       protocol.Version    `json:"to,omitempty"`
	Booted   *protocol.Version   `json:"booted,omitempty"`
	Cause    *protocol.Condition `json:"cause,omitempty"`
	Timeline []phaseEntry        `json:"timeline"`
}

type phaseEntry struct {
	Phase protocol.Phase `json:"phase"`
	At    time.Time      `json:"at"`
}

// NewStatusDocument prepares a published status for output.
func NewStatusDocument(status protocol.Status) StatusDocument {
	document := StatusDocument{Status: status, Nodes: []NodeDocument{}}
	scrub(&document)
	for _, node := range document.Status.Nodes {
		document.Nodes = append(document.Nodes, NodeDocument{NodeStatus: node})
	}
	return document
}

// AsStale returns a copy that is marked as out of date, and gives the cause as its summary.
func (d StatusDocument) AsStale(cause error) StatusDocument {
	d.Stale, d.State, d.Summary = true, stateUnknown, Plain(cause.Error())
	d.Nodes = append([]NodeDocument{}, d.Nodes...) // Never nil, so that the JSON has a list.
	return d
}

// NodeStatuses returns the nodes that the command selected. Status.Nodes still has every managed node.
func (d StatusDocument) NodeStatuses() (nodes []protocol.NodeStatus) {
	for _, node := range d.Nodes {
		nodes = append(nodes, node.NodeStatus)
	}
	return nodes
}

// NewTurnDocument prepares a turn's record for output.
func NewTurnDocument(turn protocol.Turn) *TurnDocument {
	document := &TurnDocument{turn.ID, turn.Outcome, cmp.Or(turn.Request, turn.Requested), turn.From, turn.Target, turn.Booted, turn.Cause, []phaseEntry{}}
	// Two phases can begin in the same second. The stable sort keeps those in their usual order.
	phases := slices.DeleteFunc(protocol.Phases(), func(phase protocol.Phase) bool { return phase == protocol.Done })
	for _, phase := range append(phases, protocol.Done) {
		if at, entered := turn.Times[phase]; entered {
			document.Timeline = append(document.Timeline, phaseEntry{phase, at})
		}
	}
	slices.SortStableFunc(document.Timeline, func(a, b phaseEntry) int { return a.At.Compare(b.At) })
	scrubValue(reflect.ValueOf(document))
	return document
}
