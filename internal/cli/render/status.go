package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

var stateColours = map[protocol.State]colour{
	protocol.StateIdle: green, protocol.StateRolling: cyan, protocol.StateWaiting: yellow, protocol.StateHalted: red, stateUnknown: red,
}

var urgencyColours = map[urgency]colour{urgencyNeedsPerson: red, urgencyInTurn: cyan, urgencyWaiting: yellow, urgencyNoteworthy: yellow}

// Options are the flags that affect a table.
type Options struct {
	// Wide adds columns and details, and implies All.
	Wide bool
	// All lists every node, and collapses none into a count.
	All bool
}

func (o Options) showAll() bool { return o.All || o.Wide }

// Status lays out the state of the cluster, and a table of its nodes.
func Status(s Screen, document StatusDocument, options Options, now time.Time) *Page {
	p := newStatusPage(s, document)
	drawOverview(p, document, now)
	if len(document.Nodes) == 0 {
		p.hint(uncoloured, "To opt a node in:", "kubectl rota opt-in NODE")
		return p
	}
	p.gap()
	drawNodes(p, document, options, now)
	return p
}

// newStatusPage starts a page with the headline, and a warning if the status is out of date.
func newStatusPage(s Screen, document StatusDocument) *Page {
	p := &Page{Screen: s}
	p.text(0, stateColours[document.State], headline(document))
	if document.Stale {
		p.text(0, red, "Turns do not advance without a coordinator. This is the last known state, and may be out of date.")
	}
	return p
}

func headline(document StatusDocument) string {
	return fmt.Sprintf("%s: %s", document.State, document.Summary)
}

// drawOverview adds what concerns the whole cluster: progress, versions, and whatever stops the roll.
func drawOverview(p *Page, document StatusDocument, now time.Time) {
	if document.Roll != nil && !document.Stale {
		drawProgress(p, document.Status, now)
	}
	if document.Forecast != nil && !document.Stale {
		drawForecast(p, *document.Forecast, document.Zone())
	}
	if line := describeVersions(document.NodeStatuses()); line != "" {
		p.text(0, uncoloured, fmt.Sprintf("Versions: %s.", line))
	}
	for _, condition := range document.Blockers {
		if condition.Message != document.Summary { // The headline has already said it.
			p.text(0, yellow, fmt.Sprintf("%s: %s", condition.Reason, condition.Message))
		}
	}
	if len(document.Blocked) > 0 {
		p.hint(yellow, fmt.Sprintf("Blocked versions: %s. To lift one:", document.Blocked), "kubectl rota unblock VERSION")
	}
	for _, version := range document.BlockedByRota {
		p.text(0, yellow, fmt.Sprintf("Rota blocked %s, because %s.", version.Release, version.Evidence))
	}
	for _, suspect := range document.Suspects {
		p.text(0, yellow, fmt.Sprintf("%s is suspect, because %s.", cmp.Or(suspect.Version, "An update"), suspect.Evidence))
	}
	if document.Checkpoint != nil {
		p.hint(yellow, fmt.Sprintf("Awaiting approval: %s. To go on:", Checkpoint(*document.Checkpoint)), "kubectl rota approve")
	}
	if document.HistoryProblem != "" {
		p.text(0, yellow, document.HistoryProblem)
	}
	var needingPerson int
	for _, node := range document.Nodes {
		if node.NeedsPerson {
			needingPerson++
		}
	}
	if needingPerson > 0 {
		p.text(0, red, fmt.Sprintf("A person is needed on %s, marked !", phrase.Count(needingPerson, "node")))
	}
}

const barWidth = 20

func drawProgress(p *Page, status protocol.Status, now time.Time) {
	roll := status.Roll
	finished, remaining := max(0, roll.Finished), max(0, roll.Remaining)
	if finished+remaining <= 0 {
		return
	}
	filled := int(barWidth * float64(finished) / float64(finished+remaining))
	line := fmt.Sprintf("%s%s %d of %s done in %s", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled),
		finished, phrase.Count(finished+remaining, "turn"), age(roll.Started, now))
	p.text(0, uncoloured, line)
}

// describeVersions counts the nodes on each version, with the most common version first.
func describeVersions(nodes []protocol.NodeStatus) string {
	running := map[protocol.Release]int{}
	for _, node := range nodes {
		running[protocol.Release{OS: node.OS, Version: cmp.Or(node.Version, "unknown")}]++
	}
	var parts []string
	for _, release := range slices.SortedFunc(maps.Keys(running), func(a, b protocol.Release) int {
		return cmp.Or(running[b]-running[a], cmp.Compare(b.String(), a.String()))
	}) {
		parts = append(parts, fmt.Sprintf("%s on %s", release, phrase.Count(running[release], "node")))
	}
	return phrase.FirstFew(parts, MaxListed)
}

func drawNodes(p *Page, document StatusDocument, options Options, now time.Time) {

	header := row{cells: []string{"NODE", "VERSION", "PHASE", "REASON"}, notes: []string{"MESSAGE"}}
	optional := []int{1}
	if options.Wide {
		header.cells, optional = append(header.cells, "OS", "WAITED", "TURN"), nil
	}
	var rows []row
	zone := document.Zone()
	for _, group := range groupNodes(document.NodeStatuses(), options.showAll()) {
		for _, node := range group.shown {
			if document.Stale { // Show no ages, because the node may have left the phase long ago.
				node.Since, node.NeedSince = time.Time{}, time.Time{}
			}
			r := nodeRow(node, now)
			if node.Late {
				r.notes = append(r.notes, describeLate(node.Deadline, zone))
			}
			if options.Wide {
				r.cells = append(r.cells, cmp.Or(strings.TrimSpace(node.OS+" "+string(node.OSVersion)), "-"), ageOrDash(node.NeedSince, now), cmp.Or(string(node.Turn), "-"))
				r.notes = append(r.notes, otherReasons(node)...)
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

// warnings returns a node's warnings, except for one that is already shown as its message.
func warnings(node protocol.NodeStatus) (lines []string) {
	for _, warning := range node.Warnings {
		if warning != node.Message {
			lines = append(lines, "Warning: "+warning)
		}
	}
	return lines
}

func otherReasons(node protocol.NodeStatus) (lines []string) {
	for _, condition := range node.OtherReasons {
		lines = append(lines, fmt.Sprintf("Also %s: %s", condition.Reason, condition.Message))
	}
	return lines
}

func ageOrDash(since, now time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return age(since, now)
}
