package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

func drawForecast(p *Page, forecast protocol.Forecast, zone *time.Location) {
	if !forecast.Finish.IsZero() {
		p.text(0, uncoloured, fmt.Sprintf("Forecast: done by %s.", formatTime(roundUp(forecast.Finish), zone)))
	} else if forecast.Unknown != "" {
		p.text(0, yellow, "There is no forecast of the end. "+forecast.Unknown)
	}
}

// largeCluster is about the most nodes whose pods can be read in a few seconds.
const largeCluster = 500

// BeforePlan gives the coordinator's own forecast to someone who is about to wait for a plan. It is empty unless the cluster is large.
func BeforePlan(s Screen, status protocol.Status) *Page {
	p := &Page{Screen: s}
	if len(status.Nodes) <= largeCluster {
		return p
	}
	p.text(0, uncoloured, fmt.Sprintf("Reading the pods of %d nodes, which takes a while. Meanwhile, the coordinator's last status says: %s", len(status.Nodes), status.Summary))
	if status.Forecast != nil {
		drawForecast(p, *status.Forecast, status.Zone())
	}
	return p
}

// roundUp keeps "by" true of a time that is shown without its seconds.
func roundUp(t time.Time) time.Time {
	return t.Add(time.Minute - time.Nanosecond).Truncate(time.Minute)
}

func describeLate(deadline time.Time, zone *time.Location) string {
	return fmt.Sprintf("Late: by the forecast and the windows, it misses patchWithin, which ends on %s.", formatTime(deadline, zone))
}

const (
	// labelWidth is the room that a bar leaves for the times and the count beside it.
	labelWidth  = 48
	maxBarWidth = 72
)

// A windowRow is the turns that start in one window. With no windows, it is all of them.
type windowRow struct {
	window rollout.PlannedWindow
	turns  []plannedTurn
}

// drawWindows draws a bar for each window that has turns. It does so only on a terminal that is wide enough, since a program has the table.
func drawWindows(p *Page, document PlanDocument) {
	var rows []windowRow
	for _, turn := range document.Turns {
		var window rollout.PlannedWindow
		if turn.Start.IsZero() {
			continue
		} else if turn.Window != nil {
			window = *turn.Window
		}
		if len(rows) == 0 || rows[len(rows)-1].window != window {
			rows = append(rows, windowRow{window: window})
		}
		rows[len(rows)-1].turns = append(rows[len(rows)-1].turns, turn)
	}
	width := min(p.width-labelWidth, maxBarWidth)
	if len(rows) == 0 || width < barWidth {
		return
	}
	p.gap()
	for _, r := range rows[:min(len(rows), plannedRows)] {
		p.lines = append(p.lines, r.draw(p, width, document.zone))
	}
	if more := len(rows) - plannedRows; more > 0 {
		p.text(0, faint, fmt.Sprintf("... and %s", phrase.Count(more, "more window")))
	}
	p.text(0, faint, "█ and ▓ are turns, ░ is unused time in a window, and ▒ is a turn that ends after its window.")
}

func (r windowRow) draw(p *Page, width int, zone *time.Location) string {
	from, to := r.window.Start, r.window.End
	if from.IsZero() {
		from = r.turns[0].Start
	}
	for _, turn := range r.turns {
		if turn.End.After(to) {
			to = turn.End
		}
	}
	cell := func(t time.Time) int {
		return int(float64(width) * float64(t.Sub(from)) / float64(max(to.Sub(from), time.Second)))
	}
	bar := []rune(strings.Repeat("░", width))
	for i, turn := range r.turns {
		first := min(cell(turn.Start), width-1)
		for at := max(0, first); at < min(max(cell(turn.End), first+1), width); at++ {
			if bar[at] = []rune("█▓")[i%2]; !r.window.End.IsZero() && at > cell(r.window.End) {
				bar[at] = '▒'
			}
		}
	}
	return fmt.Sprintf("%s %s %s  %s", formatTime(from, zone), p.paint(cyan, string(bar)), to.In(zone).Format("15:04"), phrase.Count(len(r.turns), "turn"))
}
