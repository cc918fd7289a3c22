package render

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

// A ChangeLog prints a timestamped line for each change in the status. It serves
// wait, and status --watch when that is not on a terminal.
type ChangeLog struct {
	out     io.Writer
	showAll bool
	// zone is the policy's, as the last status gave it.
	zone *time.Location
	// The remaining fields are what was last printed.
	unknown  bool
	headline string
	nodes    map[string]nodeLine
}

// NewChangeLog returns a log that has printed nothing yet.
func NewChangeLog(out io.Writer, options Options) *ChangeLog {
	return &ChangeLog{out: out, showAll: options.showAll(), zone: time.UTC}
}

// SetZone has the later lines give their time in this zone.
func (l *ChangeLog) SetZone(zone *time.Location) { l.zone = zone }

func (l *ChangeLog) print(now time.Time, line string) {
	Line(l.out, now.In(l.zone).Format(time.RFC3339)+" "+line)
}

// Status prints what has changed in the headline and in the nodes.
func (l *ChangeLog) Status(now time.Time, document StatusDocument) {
	if l.SetZone(document.Zone()); document.Stale {
		l.Unknown(now, document.Summary)
		return
	}
	if line := headline(document) + describeProgress(document.Roll); line != l.headline {
		l.print(now, line)
		l.headline = line
	}
	l.Nodes(now, document.NodeStatuses())
}

// Unknown prints that the state is not known. It does so once for each outage,
// because the cause may contain an age that changes every second.
func (l *ChangeLog) Unknown(now time.Time, cause string) {
	if !l.unknown {
		l.print(now, fmt.Sprintf("%s: %s", stateUnknown, cause))
	}
	l.unknown, l.headline, l.nodes = true, "", nil
}

// Nodes prints the nodes that have changed, and names those that are gone.
func (l *ChangeLog) Nodes(now time.Time, nodes []protocol.NodeStatus) {
	lines := make(map[string]nodeLine, len(nodes))
	var changed []protocol.NodeStatus
	for _, node := range nodes {
		line := nodeLineOf(node)
		// A queued node's message names the node ahead of it, so it changes while this node does not.
		if node.Reason == protocol.Queued {
			line = nodeLine{reason: protocol.Queued}
		}
		if last, known := l.nodes[node.Name]; !known || last != line {
			changed = append(changed, node)
		}
		lines[node.Name] = line
		delete(l.nodes, node.Name)
	}
	for _, group := range groupNodes(changed, l.showAll) {
		for _, node := range group.shown {
			l.print(now, node.Name+" "+nodeLineOf(node).String())
		}
		if group.hidden > 0 {
			l.print(now, fmt.Sprintf("and %d more: %s", group.hidden, group.shown[0].Reason))
		}
	}
	if len(l.nodes) > 0 {
		l.print(now, phrase.FirstFew(slices.Sorted(maps.Keys(l.nodes)), MaxListed)+": gone, or no longer managed")
	}
	l.unknown, l.nodes = false, lines
}

// A nodeLine is the part of a node's status that the log prints.
type nodeLine struct {
	phase       protocol.Phase
	reason      protocol.Reason
	needsPerson bool
	version     protocol.Version
	message     string
}

func nodeLineOf(node protocol.NodeStatus) nodeLine {
	return nodeLine{node.Phase, node.Reason, node.NeedsPerson, node.Version, node.Message}
}

func (n nodeLine) String() string {
	line := fmt.Sprintf("%s %s", n.phase, n.reason)
	if n.needsPerson {
		line += ", needs a person"
	}
	return line + protocol.Parenthesize(string(n.version)) + ": " + n.message
}

func describeProgress(roll *protocol.Progress) string {
	if roll == nil {
		return ""
	}
	return fmt.Sprintf(" %d of %s done.", roll.Finished, phrase.Count(roll.Finished+roll.Remaining, "turn"))
}
