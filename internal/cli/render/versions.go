package render

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/rollout"
)

type versionsDocument struct {
	Versions []rollout.VersionReport `json:"versions"`
}

// Versions prints the versions as a table, as one OS/VERSION on each line, or as a document.
func Versions(w io.Writer, f Format, reports []rollout.VersionReport, now time.Time) error {
	document := versionsDocument{append([]rollout.VersionReport{}, reports...)}
	if scrub(&document); f.MachineReadable() {
		return Encode(w, f, document)
	}
	if f == Name {
		for _, version := range document.Versions {
			Line(w, version.String())
		}
		return nil
	}
	p := &Page{Screen: ScreenOf(w)}
	if len(reports) == 0 {
		p.text(0, uncoloured, "There is no such version.")
		return p.Print(w)
	}
	var rows []row
	for _, version := range document.Versions {
		rows = append(rows, versionRow(version, now))
	}
	p.table(row{cells: []string{"VERSION", "NODES", "STAGED", "SEEN", "PROVEN"}, notes: []string{"NOTES"}}, rows, 3)
	return p.Print(w)
}

func versionRow(version rollout.VersionReport, now time.Time) row {
	ago := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return age(t, now) + " ago"
	}
	r := row{cells: []string{version.String(), strconv.Itoa(len(version.Nodes)), strconv.Itoa(len(version.StagedOn)), ago(version.FirstSeen), ago(version.ProvenAt)}}
	switch {
	case version.Blocked:
		r.colour, r.notes = red, []string{fmt.Sprintf("Blocked, because %s.", version.Cause)}
	case version.Suspect:
		r.colour, r.notes = yellow, []string{fmt.Sprintf("Suspect, because %s.", version.Cause)}
	case version.NoPodTried:
		r.notes = []string{"No pod was tried on its first node."}
	}
	if len(version.Nodes) > 0 {
		r.notes = append(r.notes, "Runs on "+phrase.List(version.Nodes)+".")
	}
	return r
}
