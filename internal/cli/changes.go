package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// A changeLog prints a line for each thing that differs from the last look.
type changeLog struct {
	out io.Writer
	// unfolded gives every node a line, however many change alike.
	unfolded bool
	verdict  string
	told     map[string]string
}

func (l *changeLog) print(now time.Time, line string) {
	say(l.out, "%s %s", now.UTC().Format(time.RFC3339), line)
}

func (l *changeLog) tellVerdict(now time.Time, verdict string) {
	if verdict != l.verdict {
		l.print(now, verdict)
	}
	l.verdict = verdict
}

// tellUnknown says once that the state is not known, though the cause may count seconds.
func (l *changeLog) tellUnknown(now time.Time, cause string) {
	if l.verdict != string(stateUnknown) {
		l.print(now, fmt.Sprintf("%s: %s", stateUnknown, cause))
	}
	l.verdict, l.told = string(stateUnknown), nil
}

func (l *changeLog) tellNodes(now time.Time, nodes []protocol.NodeStatus) {
	told := make(map[string]string, len(nodes))
	var changed []protocol.NodeStatus
	for _, node := range nodes {
		// A queued node's sentence names whoever is ahead, which is no news of its own.
		if told[node.Name] = describeChange(node); node.Reason == protocol.Queued {
			told[node.Name] = string(node.Reason)
		}
		if told[node.Name] != l.told[node.Name] {
			changed = append(changed, node)
		}
		delete(l.told, node.Name)
	}
	for _, group := range foldAlike(changed, l.unfolded) {
		for _, node := range group.shown {
			l.print(now, node.Name+" "+describeChange(node))
		}
		if group.hidden > 0 {
			l.print(now, fmt.Sprintf("and %d more: %s", group.hidden, group.shown[0].Reason))
		}
	}
	if len(l.told) > 0 {
		l.print(now, firstFew(slices.Sorted(maps.Keys(l.told)), foldAbove)+": gone, or no longer managed")
	}
	l.told = told
}

func describeChange(node protocol.NodeStatus) string {
	line := fmt.Sprintf("%s %s", node.Phase, node.Reason)
	if node.NeedsPerson {
		line += ", needs a person"
	}
	return line + protocol.Parenthesize(string(node.Version)) + ": " + node.Message
}
