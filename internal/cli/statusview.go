package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rota/rota/internal/protocol"
)

var stateColours = map[protocol.State]colour{
	protocol.StateIdle: green, protocol.StateRolling: cyan, protocol.StateWaiting: yellow, protocol.StateHalted: red, stateUnknown: red,
}

var urgencyColours = map[urgency]colour{urgencyPerson: red, urgencyInTurn: cyan, urgencyWaiting: yellow, urgencyNoteworthy: yellow}

func drawStatus(s screen, document statusDocument, options statusOptions, now time.Time) *page {
	p := &page{screen: s}
	p.text(0, stateColours[document.State], "%s", verdict(document))
	if document.Stale {
		p.text(0, red, "No turn goes forward. What follows is the last known state, not the present one.")
	}
	if len(options.scope.names) > 0 {
		for _, node := range document.Nodes {
			p.gap()
			drawNode(p, node, now)
		}
		return p
	}
	drawFleet(p, document, now)
	if len(document.Nodes) == 0 {
		p.text(0, uncoloured, "To opt a node in: kubectl rota opt-in NODE")
		return p
	}
	p.gap()
	drawNodes(p, document, options, now)
	return p
}

func verdict(document statusDocument) string {
	return fmt.Sprintf("%s: %s", document.State, document.Summary)
}

func drawFleet(p *page, document statusDocument, now time.Time) {
	if document.Roll != nil && !document.Stale {
		drawProgress(p, document.Status, now)
	}
	if line := describeVersions(document.shown()); line != "" {
		p.text(0, uncoloured, "Versions: %s.", line)
	}
	for _, obstacle := range document.Blockers {
		if obstacle.Message != document.Summary {
			p.text(0, yellow, "%s: %s", obstacle.Reason, obstacle.Message)
		}
	}
	if len(document.Blocked) > 0 {
		p.text(0, yellow, "Blocked versions: %s. To lift one: kubectl rota unblock VERSION", document.Blocked)
	}
	if document.Checkpoint != nil {
		p.text(0, yellow, "Awaiting approval: %s. To go on: kubectl rota approve", describeCheckpoint(*document.Checkpoint))
	}
	var stuck int
	for _, node := range document.Nodes {
		if node.NeedsPerson {
			stuck++
		}
	}
	if stuck > 0 {
		p.text(0, red, "A person is needed on %s, marked !", counted(stuck, "node"))
	}
}

const barWidth = 20

func drawProgress(p *page, status protocol.Status, now time.Time) {
	roll := status.Roll
	finished, remaining := max(0, roll.Finished), max(0, roll.Remaining)
	if finished+remaining <= 0 {
		return
	}
	filled := int(barWidth * float64(finished) / float64(finished+remaining))
	line := fmt.Sprintf("%s%s %d of %s done in %s", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled),
		finished, counted(finished+remaining, "turn"), age(roll.Started, now))
	// Nobody can tell how long a halt or a gate will last.
	if status.State == protocol.StateRolling && roll.TurnSeconds > 0 && remaining > 0 {
		line += ", about " + duration.HumanDuration(timeLeft(status)) + " to go"
	}
	p.text(0, uncoloured, "%s", line)
}

// timeLeft supposes that as many turns go at once as now, and that those are half done.
func timeLeft(status protocol.Status) time.Duration {
	var inTurn int
	for _, node := range status.Nodes {
		if node.Phase != protocol.Idle && !node.Phase.Ended() {
			inTurn++
		}
	}
	turns := (float64(status.Roll.Remaining) - float64(inTurn)/2) / float64(max(1, inTurn))
	return time.Duration(max(1, turns*status.Roll.TurnSeconds) * float64(time.Second))
}

// describeVersions puts the commonest first.
func describeVersions(nodes []protocol.NodeStatus) string {
	running := map[protocol.Release]int{}
	for _, node := range nodes {
		running[protocol.Release{OS: node.OS, Version: cmp.Or(node.Version, "unknown")}]++
	}
	var parts []string
	for _, release := range slices.SortedFunc(maps.Keys(running), func(a, b protocol.Release) int {
		return cmp.Or(running[b]-running[a], cmp.Compare(b.String(), a.String()))
	}) {
		parts = append(parts, fmt.Sprintf("%s on %s", release, counted(running[release], "node")))
	}
	return firstFew(parts, foldAbove)
}

func drawNodes(p *page, document statusDocument, options statusOptions, now time.Time) {
	wide := options.format == formatWide
	header := row{cells: []string{"NODE", "VERSION", "PHASE", "REASON"}, notes: []string{"MESSAGE"}}
	optional := []int{1}
	if wide {
		header.cells, optional = append(header.cells, "OS", "WAITED", "TURN"), nil
	}
	var rows []row
	for _, group := range foldAlike(document.shown(), options.all || wide) {
		for _, node := range group.shown {
			if document.Stale { // it may have left the phase long ago
				node.Since, node.NeedSince = time.Time{}, time.Time{}
			}
			r := nodeRow(node, now)
			if wide {
				r.cells = append(r.cells, cmp.Or(strings.TrimSpace(node.OS+" "+string(node.OSVersion)), "-"), ageOrDash(node.NeedSince, now), cmp.Or(string(node.Turn), "-"))
				r.notes = append(r.notes, furtherObstacles(node)...)
			}
			rows = append(rows, r)
		}
		if group.hidden > 0 {
			rows = append(rows, row{notes: []string{fmt.Sprintf("... and %d more %s; --all lists them", group.hidden, group.shown[0].Reason)}})
		}
	}
	p.table(header, rows, optional...)
}

func nodeRow(node protocol.NodeStatus, now time.Time) row {
	phase, reason := string(node.Phase), string(node.Reason)
	if !node.Since.IsZero() {
		phase += " " + age(node.Since, now)
	}
	if node.NeedsPerson {
		reason += " !"
	}
	return row{
		cells:  []string{node.Name, describeVersion(node), phase, reason},
		colour: urgencyColours[urgencyOf(node)],
		notes:  append([]string{node.Message}, warnings(node)...),
	}
}

func describeVersion(node protocol.NodeStatus) string {
	switch {
	case node.Staged != "":
		return versionChange(node.Version, node.Staged)
	case node.Behind != "":
		return string(node.Version) + protocol.Parenthesize("behind "+string(node.Behind))
	}
	return versionChange(node.Version, "")
}

func versionChange(from, to protocol.Version) string {
	if from = cmp.Or(from, "-"); to == "" || to == from {
		return string(from)
	}
	return fmt.Sprintf("%s → %s", from, to)
}

func warnings(node protocol.NodeStatus) (lines []string) {
	for _, warning := range node.Warnings {
		if warning != node.Message {
			lines = append(lines, "Warning: "+warning)
		}
	}
	return lines
}

func furtherObstacles(node protocol.NodeStatus) (lines []string) {
	for _, obstacle := range node.OtherReasons {
		lines = append(lines, fmt.Sprintf("Also %s: %s", obstacle.Reason, obstacle.Message))
	}
	return lines
}

func ageOrDash(since, now time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return age(since, now)
}
