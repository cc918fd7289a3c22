package render

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

// NodeDetails lays out everything that is known about each node of the document, with its last turn.
func NodeDetails(s Screen, document StatusDocument, now time.Time) *Page {
	p := newStatusPage(s, document)
	for _, node := range document.Nodes {
		p.gap()
		drawNode(p, node, now, document.Zone())
	}
	return p
}

func drawNode(p *Page, node NodeDocument, now time.Time, zone *time.Location) {
	field := func(name, value string) {
		if value != "" {
			p.text(0, uncoloured, fmt.Sprintf("%-11s%s", name+":", value))
		}
	}
	ago := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return formatTime(t, zone) + ", " + age(t, now) + " ago"
	}
	p.text(0, bold, fmt.Sprintf("%-11s%s", "Node:", node.Name))
	field("OS", Plain(node.OS+" "+string(node.OSVersion)))
	field("Version", describeVersion(node.NodeStatus))
	field("Phase", string(node.Phase))
	field("Need seen", ago(node.NeedSince))
	if !node.Start.IsZero() {
		field("Forecast", "its turn starts on "+formatTime(node.Start, zone))
	}
	field("Checked", ago(node.LastCheck))
	if !node.Unplanned.IsZero() {
		field("Unplanned", "booted without a turn on "+ago(node.Unplanned))
	}

	p.gap()
	heading := string(node.Reason)
	if node.NeedsPerson {
		heading += ", which needs a person"
	}
	p.text(0, urgencyColours[urgencyOf(node.NodeStatus)], heading)
	p.text(gutter, uncoloured, node.Message)
	for _, condition := range node.OtherReasons {
		p.text(0, yellow, fmt.Sprintf("Also %s", condition.Reason))
		p.text(gutter, uncoloured, condition.Message)
	}
	if node.Late {
		p.text(0, yellow, describeLate(node.Deadline, zone))
	}
	for _, warning := range warnings(node.NodeStatus) {
		p.text(0, yellow, warning)
	}

	p.gap()
	if node.LastTurn == nil {
		p.text(0, uncoloured, "No turn is on record.")
		return
	}
	drawTurn(p, *node.LastTurn, now, zone)
}

func drawTurn(p *Page, turn TurnDocument, now time.Time, zone *time.Location) {
	p.text(0, bold, fmt.Sprintf("Turn %s: %s, %s", turn.ID, cmp.Or(turn.Outcome, "under way"), versionChange(turn.From, turn.To)))
	if turn.Request != nil {
		p.text(gutter, uncoloured, fmt.Sprintf("Requested%s.", protocol.Parenthesize(*turn.Request)))
	}
	for i, entry := range turn.Timeline {
		var lasted string
		switch {
		case i+1 < len(turn.Timeline):
			lasted = age(entry.At, turn.Timeline[i+1].At)
		case entry.Phase != protocol.Done:
			lasted = age(entry.At, now) + " so far"
		default:
			lasted = age(turn.Timeline[0].At, entry.At) + " in all"
		}
		p.text(gutter, uncoloured, fmt.Sprintf("%s  %-10s  %s", phrase.Time(entry.At, zone), entry.Phase, lasted))
	}
	if turn.Booted != nil && *turn.Booted != "" {
		p.text(gutter, uncoloured, fmt.Sprintf("Came back on %s.", *turn.Booted))
	}
	if turn.Cause != nil {
		p.text(gutter, uncoloured, fmt.Sprintf("Backed out for %s: %s", turn.Cause.Reason, turn.Cause.Message))
	}
}
