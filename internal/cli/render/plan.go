package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

// A PlanDocument is the JSON of the plan command, and what its view draws.
type PlanDocument struct {
	// Warnings apply to the whole plan, such as that no coordinator is running.
	Warnings []string `json:"warnings,omitempty"`
	protocol.Forecast
	Assumptions []string      `json:"assumptions,omitempty"`
	Turns       []plannedTurn `json:"turns"`
	zone        *time.Location
}

type plannedTurn struct {
	// Order counts from 1 across the cluster. It is 0 for a node that would get no turn.
	Order int `json:"order,omitempty"`
	rollout.PlannedTurn
}

// NewPlanDocument numbers the turns of a plan, and keeps those of the selected nodes. Times are shown in zone.
func NewPlanDocument(plan rollout.Planned, selected func(node string) bool, warnings []string, zone *time.Location) PlanDocument {
	document := PlanDocument{Warnings: warnings, Forecast: plan.Forecast, Assumptions: plan.Assumptions, Turns: []plannedTurn{}, zone: zone}
	for i, turn := range plan.Turns {
		planned := plannedTurn{PlannedTurn: turn}
		if turn.Goes {
			planned.Order = i + 1
		}
		if selected(turn.Node) {
			document.Turns = append(document.Turns, planned)
		}
	}
	scrub(&document)
	return document
}

// plannedRows limits the rows of nodes that would get a turn, and separately of those that would not.
const plannedRows = 20

// Plan lays out a plan as a table.
func Plan(s Screen, document PlanDocument, options Options) *Page {
	p := &Page{Screen: s}
	going := slices.DeleteFunc(slices.Clone(document.Turns), func(turn plannedTurn) bool { return !turn.Goes })
	blocked := document.Turns[len(going):]
	switch {
	case len(document.Turns) == 0:
		p.text(0, green, "No node wants a turn.")
	case len(blocked) == 0:
		p.text(0, bold, fmt.Sprintf("%s would get a turn.", phrase.Count(len(going), "node")))
	default:
		p.text(0, bold, fmt.Sprintf("%s would get a turn, and %d would not.", phrase.Count(len(going), "node"), len(blocked)))
	}
	for _, warning := range document.Warnings {
		p.text(0, red, warning)
	}
	if len(document.Turns) == 0 {
		return p
	}
	drawForecast(p, document.Forecast, document.zone)
	common := commonConditions(going)
	for _, condition := range common {
		p.text(0, yellow, fmt.Sprintf("%s: %s", condition.Reason, condition.Message))
	}
	var rows []row
	for _, turns := range [][]plannedTurn{going, blocked} {
		for i, turn := range turns {
			if i == plannedRows && !options.showAll() {
				rows = append(rows, row{notes: []string{fmt.Sprintf("... and %d more; --all lists them", len(turns)-i)}})
				break
			}
			rows = append(rows, planRow(turn, common, document.zone, options.Wide))
		}
	}
	p.gap()
	p.table(row{cells: []string{"#", "NODE", "PLACE", "VERSION", "START"}, notes: []string{"NOTES"}}, rows, 2, 3)
	drawWindows(p, document)
	if len(document.Assumptions) > 0 {
		p.gap()
		p.text(0, faint, "This assumes:")
	}
	for _, assumption := range document.Assumptions {
		p.text(gutter, faint, assumption)
	}
	return p
}

// commonConditions returns the conditions that every waiting node has, so that they can be printed once.
func commonConditions(going []plannedTurn) []protocol.Condition {
	waiting := slices.DeleteFunc(slices.Clone(going), func(turn plannedTurn) bool { return turn.Phase != protocol.Idle })
	if len(waiting) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(waiting[0].Conditions), func(condition protocol.Condition) bool {
		return slices.ContainsFunc(waiting, func(turn plannedTurn) bool { return !slices.Contains(turn.Conditions, condition) })
	})
}

func planRow(turn plannedTurn, common []protocol.Condition, zone *time.Location, wide bool) row {
	var r row
	order, from := fmt.Sprint(turn.Order), "not known"
	switch {
	case !turn.Goes:
		order, from, r.colour = "-", "blocked", red
	case turn.Phase != protocol.Idle:
		from, r.colour = "now "+string(turn.Phase), cyan
	case !turn.Start.IsZero():
		from = formatTime(turn.Start, zone)
	case !turn.NotBefore.IsZero():
		from = "not before " + formatTime(turn.NotBefore, zone)
	}
	place := slices.DeleteFunc([]string{string(turn.Role), turn.Zone, turn.Group}, func(part string) bool { return part == "" })
	if turn.Alone && turn.Goes {
		from += ", alone"
	}
	r.cells = []string{order, turn.Node, strings.Join(place, ","), versionChange(turn.From, turn.To), from}
	for _, condition := range turn.Conditions {
		if !slices.Contains(common, condition) {
			r.notes = append(r.notes, fmt.Sprintf("%s: %s", condition.Reason, condition.Message))
		}
	}
	if turn.Late {
		r.notes = append(r.notes, describeLate(turn.Deadline, zone))
	}
	for _, warning := range turn.Warnings {
		r.notes = append(r.notes, "Warning: "+warning)
	}
	var evictable, budgetBlocked []string
	for _, pod := range turn.Pods {
		if name := pod.Namespace + "/" + pod.Name; pod.Surge {
			evictable = append(evictable, name+protocol.Parenthesize("with a surge"))
		} else if pod.Budget == "" {
			evictable = append(evictable, name)
		} else {
			budgetBlocked = append(budgetBlocked, name+protocol.Parenthesize("budget "+pod.Budget+" allows no eviction now"))
		}
	}
	pods := slices.Concat(budgetBlocked, evictable)
	list := phrase.List(pods)
	if wide {
		list = strings.Join(pods, ", ")
	}
	if len(turn.Pods) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("Would move %s: %s.", phrase.Count(len(turn.Pods), "pod"), list))
	}
	return r
}
