package render

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

// A HistoryDocument is the JSON of the history command, and what its views draw.
type HistoryDocument struct {
	Warnings []string                `json:"warnings,omitempty"`
	Turns    []protocol.TurnRecord   `json:"turns"`
	Actions  []protocol.ActionRecord `json:"actions"`
	Summary  []history.NodeSummary   `json:"summary"`
	since    time.Time
	zone     *time.Location
}

// NewHistoryDocument prepares records for output, oldest first. since is zero unless older ones were left out. Times are shown in zone.
func NewHistoryDocument(records history.Records, summary []history.NodeSummary, warnings []string, since time.Time, zone *time.Location) HistoryDocument {
	document := HistoryDocument{warnings, records.Turns, records.Actions, append([]history.NodeSummary{}, summary...), since, zone}
	slices.SortStableFunc(document.Turns, func(a, b protocol.TurnRecord) int { return a.StartedAt.Compare(b.StartedAt) })
	slices.SortStableFunc(document.Actions, func(a, b protocol.ActionRecord) int { return a.At.Compare(b.At) })
	scrub(&document)
	return document
}

// History prints the records and then the summary, or the summary alone. CSV holds only one of the two tables.
func History(w io.Writer, f Format, document HistoryDocument, onlySummary bool) error {
	switch {
	case f.MachineReadable():
		return document.encode(w, f)
	case f == CSV && onlySummary:
		return writeCSV(w, document.summaryCSV())
	case f == CSV:
		return writeCSV(w, document.recordsCSV())
	}
	p := &Page{Screen: ScreenOf(w)}
	switch {
	case onlySummary:
	case len(document.Turns)+len(document.Actions) > 0:
		p.table(row{cells: []string{"WHEN", "WHAT", "TARGET", "VERSION", "WAITED", "TOOK", "BY"}, notes: []string{"WHY"}}, inOrder(document, document.turnRow, document.actionRow), 5, 4)
	case document.since.IsZero():
		p.text(0, uncoloured, "No turn and no action is on record.")
	default:
		p.text(0, uncoloured, fmt.Sprintf("No turn and no action is on record since %s.", document.when(document.since)))
	}
	if len(document.Summary) > 0 {
		p.gap()
		p.table(row{cells: []string{"NODE", "LAST PATCH", "VERSION", "PATCHES"}, notes: []string{"LATE"}}, document.summaryRows())
	}
	return p.Print(w)
}

// inOrder merges the turns and the actions by time.
func inOrder[Row row | []string](d HistoryDocument, ofTurn func(protocol.TurnRecord) Row, ofAction func(protocol.ActionRecord) Row) []Row {
	rows := make([]Row, 0, len(d.Turns)+len(d.Actions))
	for turns, actions := d.Turns, d.Actions; len(turns)+len(actions) > 0; {
		if len(actions) == 0 || len(turns) > 0 && turns[0].StartedAt.Before(actions[0].At) {
			rows, turns = append(rows, ofTurn(turns[0])), turns[1:]
		} else {
			rows, actions = append(rows, ofAction(actions[0])), actions[1:]
		}
	}
	return rows
}

func (d HistoryDocument) when(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return phrase.Time(t, d.zone)
}

var needs = map[protocol.Need]string{
	protocol.NeedUpdate: "an update was staged", protocol.NeedSentinel: "a file asked for a reboot", protocol.NeedCheck: "a check asked for a reboot",
}

func (d HistoryDocument) turnRow(turn protocol.TurnRecord) row {
	r := row{cells: []string{
		d.when(turn.StartedAt), string(turn.Outcome), turn.Node, versionChange(turn.From, turn.To), ageOrDash(turn.NeededAt, turn.StartedAt), age(turn.StartedAt, turn.EndedAt), cmp.Or(turn.By, "-"),
	}}
	why := []string{turn.Request, cmp.Or(needs[turn.Need], string(turn.Need))}
	if turn.Cause != "" {
		why = append(why, "backed out for "+string(turn.Cause))
	}
	if turn.Late {
		why, r.colour = append(why, "later than patchWithin"), yellow
	}
	r.notes = asNotes(why...)
	return r
}

func (d HistoryDocument) actionRow(action protocol.ActionRecord) row {
	return row{cells: []string{d.when(action.At), string(action.Action), cmp.Or(action.Target, "-"), "", "", "", cmp.Or(action.By, "unknown")}, notes: asNotes(action.Reason, action.Options)}
}

// asNotes joins the parts that are not empty into one note, or into none.
func asNotes(parts ...string) []string {
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
	if text == "" {
		return nil
	}
	return []string{text}
}

func (d HistoryDocument) summaryRows() (rows []row) {
	for _, node := range d.Summary {
		r := row{cells: []string{node.Node, d.when(node.LastPatch), cmp.Or(string(node.Version), "-"), strconv.Itoa(node.Patches)}}
		if late := len(node.Late); late > 0 {
			r.colour, r.notes = yellow, []string{fmt.Sprintf("%d, last on %s", late, d.when(node.Late[late-1]))}
		}
		rows = append(rows, r)
	}
	return rows
}

func (d HistoryDocument) stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(d.zone).Format(time.RFC3339)
}

func (d HistoryDocument) recordsCSV() [][]string {
	header := []string{"kind", "at", "cluster", "what", "target", "reason", "by", "need", "os", "from", "to", "neededAt", "endedAt", "waitedSeconds", "late", "cause", "id", "options"}
	return append([][]string{header}, inOrder(d, func(t protocol.TurnRecord) []string {
		var waited string
		if !t.NeededAt.IsZero() {
			waited = strconv.Itoa(int(max(0, t.StartedAt.Sub(t.NeededAt).Seconds())))
		}
		return []string{
			"turn", d.stamp(t.StartedAt), t.Cluster, string(t.Outcome), t.Node, t.Request, t.By, string(t.Need), t.OS, string(t.From), string(t.To),
			d.stamp(t.NeededAt), d.stamp(t.EndedAt), waited, strconv.FormatBool(t.Late), string(t.Cause), string(t.ID), "",
		}
	}, func(a protocol.ActionRecord) []string {
		return []string{"action", d.stamp(a.At), a.Cluster, string(a.Action), a.Target, a.Reason, a.By, 16: a.ID, a.Options}
	})...)
}

func (d HistoryDocument) summaryCSV() [][]string {
	rows := [][]string{{"node", "lastPatch", "version", "patches", "late"}}
	for _, node := range d.Summary {
		rows = append(rows, []string{node.Node, d.stamp(node.LastPatch), string(node.Version), strconv.Itoa(node.Patches), strconv.Itoa(len(node.Late))})
	}
	return rows
}

// formulaStart finds where a spreadsheet could take text for a formula: at the start of a cell, or after a semicolon, at which some locales split the line.
var formulaStart = regexp.MustCompile(`(^|;)([\s"]*[=+\-@＝＋－＠])`)

// writeCSV puts an apostrophe at each such place.
func writeCSV(w io.Writer, rows [][]string) error {
	for _, cells := range rows {
		for i, cell := range cells {
			if first, _ := utf8.DecodeRuneInString(cell); cell != "" && (!unicode.IsLetter(first) && !unicode.IsDigit(first) || strings.Contains(cell, ";")) {
				cells[i] = formulaStart.ReplaceAllString(cell, "$1'$2")
			}
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}
