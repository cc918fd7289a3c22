package cli

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/protocol"
)

// stateUnknown is the verdict while no coordinator keeps the status true.
const stateUnknown protocol.State = "Unknown"

// More than foldAbove alike nodes are folded to foldTo and a count.
const foldAbove, foldTo = 6, 3

// An urgency orders the nodes in a view.
type urgency int

const (
	urgencyPerson urgency = iota
	urgencyInTurn
	urgencyWaiting
	urgencyQueued
	urgencyNoteworthy
	urgencyNone
)

func urgencyOf(node protocol.NodeStatus) urgency {
	switch {
	case node.NeedsPerson:
		return urgencyPerson
	case node.Phase != protocol.Idle:
		return urgencyInTurn
	case node.Reason == protocol.Queued:
		return urgencyQueued
	case node.WantsTurn:
		return urgencyWaiting
	case node.Reason != protocol.UpToDate || node.Behind != "" || len(node.Warnings) > 0:
		return urgencyNoteworthy
	}
	return urgencyNone
}

// alike is nodes that differ in little but their names.
type alike struct {
	shown  []protocol.NodeStatus
	hidden int
}

// foldAlike groups the nodes, the most urgent first.
func foldAlike(nodes []protocol.NodeStatus, unfolded bool) []alike {
	type likeness struct {
		urgency         urgency
		phase           protocol.Phase
		reason          protocol.Reason
		version, staged protocol.Version
		warned          bool
	}
	var groups []alike
	places := map[likeness]int{}
	for _, node := range nodes {
		key := likeness{urgencyOf(node), node.Phase, node.Reason, node.Version, node.Staged, len(node.Warnings) > 0}
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, alike{})
		}
		group := &groups[places[key]]
		group.shown = append(group.shown, node)
	}
	for i, group := range groups {
		if !unfolded && len(group.shown) > foldAbove {
			groups[i] = alike{group.shown[:foldTo], len(group.shown) - foldTo}
		}
	}
	slices.SortStableFunc(groups, func(a, b alike) int { return cmp.Compare(urgencyOf(a.shown[0]), urgencyOf(b.shown[0])) })
	return groups
}
