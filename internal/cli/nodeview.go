package cli

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/protocol"
)

func drawNode(p *page, node nodeDocument, now time.Time) {
	fact := func(name, value string) {
		if value != "" {
			p.text(0, uncoloured, "%-11s%s", name+":", value)
		}
	}
	ago := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return moment(t, time.UTC) + ", " + age(t, now) + " ago"
	}
	p.text(0, bold, "%-11s%s", "Node:", node.Name)
	fact("OS", plain(node.OS+" "+string(node.OSVersion)))
	fact("Version", describeVersion(node.NodeStatus))
	fact("Phase", string(node.Phase))
	fact("Need seen", ago(node.NeedSince))
	fact("Checked", ago(node.LastCheck))
	if !node.Unplanned.IsZero() {
		fact("Unplanned", "booted without a turn on "+ago(node.Unplanned))
	}

	p.gap()
	heading := string(node.Reason)
	if node.NeedsPerson {
		heading += ", which needs a person"
	}
	p.text(0, urgencyColours[urgencyOf(node.NodeStatus)], "%s", heading)
	p.text(gutter, uncoloured, "%s", node.Message)
	for _, obstacle := range node.OtherReasons {
		p.text(0, yellow, "Also %s", obstacle.Reason)
		p.text(gutter, uncoloured, "%s", obstacle.Message)
	}
	for _, warning := range warnings(node.NodeStatus) {
		p.text(0, yellow, "%s", warning)
	}

	p.gap()
	if node.LastTurn == nil {
		p.text(0, uncoloured, "No turn is on record.")
		return
	}
	drawTurn(p, *node.LastTurn, now)
}

func drawTurn(p *page, turn turnDocument, now time.Time) {
	p.text(0, bold, "Turn %s: %s, %s", turn.ID, cmp.Or(turn.Outcome, "under way"), versionChange(turn.From, turn.To))
	if turn.Request != nil {
		p.text(gutter, uncoloured, "Requested%s.", protocol.Parenthesize(*turn.Request))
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
		p.text(gutter, uncoloured, "%s  %-10s  %s", entry.At.UTC().Format(time.DateTime+" MST"), entry.Phase, lasted)
	}
	if turn.Booted != nil && *turn.Booted != "" {
		p.text(gutter, uncoloured, "Came back on %s.", *turn.Booted)
	}
	if turn.Cause != nil {
		p.text(gutter, uncoloured, "Backed out for %s: %s", turn.Cause.Reason, turn.Cause.Message)
	}
}
