package render

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/protocol"
)

// collapsedRows is how many nodes are shown of a group that has more than MaxListed.
const collapsedRows = 3

// An urgency orders the nodes in a view, and chooses their colour.
type urgency int

const (
	urgencyNeedsPerson urgency = iota
	urgencyInTurn
	urgencyWaiting
	urgencyQueued
	urgencyNoteworthy
	urgencyNone
)

func urgencyOf(node protocol.NodeStatus) urgency {
	switch {
	case node.NeedsPerson:
		return urgencyNeedsPerson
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

// A nodeGroup is nodes in the same state. A large group is collapsed to a few nodes and a count.
type nodeGroup struct {
	shown  []protocol.NodeStatus
	hidden int
}

// groupNodes groups the nodes by state, with the most urgent group first.
func groupNodes(nodes []protocol.NodeStatus, showAll bool) []nodeGroup {
	type groupKey struct {
		urgency         urgency
		phase           protocol.Phase
		reason          protocol.Reason
		version, staged protocol.Version
		warned          bool
	}
	var groups []nodeGroup
	indexes := map[groupKey]int{}
	for _, node := range nodes {
		key := groupKey{urgencyOf(node), node.Phase, node.Reason, node.Version, node.Staged, len(node.Warnings) > 0}
		if _, known := indexes[key]; !known {
			indexes[key], groups = len(groups), append(groups, nodeGroup{})
		}
		group := &groups[indexes[key]]
		group.shown = append(group.shown, node)
	}
	for i, group := range groups {
		if !showAll && len(group.shown) > MaxListed {
			groups[i] = nodeGroup{group.shown[:collapsedRows], len(group.shown) - collapsedRows}
		}
	}
	slices.SortStableFunc(groups, func(a, b nodeGroup) int { return cmp.Compare(urgencyOf(a.shown[0]), urgencyOf(b.shown[0])) })
	return groups
}
