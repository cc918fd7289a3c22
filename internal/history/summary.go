package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// NodeSummary is what an auditor asks of one node.
type NodeSummary struct {
	Node string `json:"node"`
	// LastPatch is the end of its last turn that served a need or brought another version, and Version is what that left it on.
	LastPatch time.Time        `json:"lastPatch,omitzero"`
	Version   protocol.Version `json:"version,omitempty"`
	Patches   int              `json:"patches"`
	// Late are the ends of those that came later than patchWithin allowed.
	Late []time.Time `json:"late,omitempty"`
}

// Summarize covers, by name, each node that has had one of the turns, and each of the others that are named.
// Patches before since are not counted, though one of them may be the last.
func Summarize(turns []protocol.TurnRecord, others []string, since time.Time) []NodeSummary {
	nodes := map[string]NodeSummary{}
	for _, name := range others {
		nodes[name] = NodeSummary{Node: name}
	}
	for _, turn := range turns {
		summary := nodes[turn.Node]
		if summary.Node = turn.Node; turn.Patched() && turn.EndedAt.After(summary.LastPatch) {
			summary.LastPatch, summary.Version = turn.EndedAt, turn.To
		}
		if turn.Patched() && !turn.EndedAt.Before(since) {
			if summary.Patches++; turn.Late {
				summary.Late = append(summary.Late, turn.EndedAt)
			}
		}
		nodes[turn.Node] = summary
	}
	return slices.SortedFunc(maps.Values(nodes), func(a, b NodeSummary) int { return cmp.Compare(a.Node, b.Node) })
}
