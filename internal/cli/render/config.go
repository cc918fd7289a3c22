package render

import (
	"fmt"
	"io"
	"time"

	"github.com/rota/rota/internal/policy"
)

const windowsShown = 5

// Config prints a policy with its defaults filled in, and its next maintenance windows.
func Config(w io.Writer, f Format, p policy.Policy, now time.Time) error {
	document := newConfigDocument(p, now)
	if f.MachineReadable() {
		return Encode(w, f, document)
	}
	return printConfig(w, document, now)
}

type configDocument struct {
	Policy      policy.Policy `json:"policy"`
	NextWindows []window      `json:"nextWindows"`
	// Groups lists only the groups that have their own windows.
	Groups []groupWindows `json:"groups,omitempty"`
}

type groupWindows struct {
	Name        string   `json:"name"`
	NextWindows []window `json:"nextWindows"`
}

type window struct {
	Start time.Time `json:"start"`
	// End is absent if the window never closes.
	End time.Time `json:"end,omitzero"`
}

func newConfigDocument(p policy.Policy, now time.Time) configDocument {
	document := configDocument{Policy: p, NextWindows: nextWindows(p.Schedule(nil), now, p.TimeZone)}
	for _, group := range p.Groups {
		if len(group.Windows) > 0 {
			document.Groups = append(document.Groups, groupWindows{group.Name, nextWindows(p.Schedule(&group), now, p.TimeZone)})
		}
	}
	return document
}

// nextWindows lists a schedule's next few windows. It lists none if the schedule is always open, or never opens.
func nextWindows(schedule policy.Schedule, now time.Time, zone *time.Location) []window {
	windows := []window{}
	for from := now; len(windows) < windowsShown; {
		span, ok := schedule.Next(from)
		if !ok || span.Start.IsZero() && span.End.IsZero() {
			break
		}
		if span.Start.IsZero() {
			span.Start = now.Truncate(time.Second)
		}
		windows = append(windows, window{span.Start.In(zone), span.End.In(zone)})
		if from = span.End; from.IsZero() {
			break
		}
	}
	return windows
}

// printConfig prints the windows as YAML comments, so that the output is itself a valid policy.
func printConfig(w io.Writer, document configDocument, now time.Time) error {
	p := document.Policy
	if err := Encode(w, YAML, p); err != nil {
		return err
	}
	if len(p.Groups) > 0 {
		fmt.Fprintln(w, "\n# A group goes by the policy for each key that it lacks, and where its maxUnavailable or windows is empty.")
	}
	printWindows(w, "Next windows", document.NextWindows, p.Schedule(nil), now)
	for _, group := range p.Groups {
		if schedule := p.Schedule(&group); len(group.Windows) > 0 {
			printWindows(w, "Next windows of group "+group.Name, nextWindows(schedule, now, p.TimeZone), schedule, now)
		}
	}
	return nil
}

func printWindows(w io.Writer, heading string, windows []window, schedule policy.Schedule, now time.Time) {
	fmt.Fprintln(w)
	Line(w, fmt.Sprintf("# %s:", heading))
	if _, opens := schedule.Next(now); !opens {
		fmt.Fprintln(w, "#   none in the next ten years, so only an urgent node gets a turn")
	} else if len(windows) == 0 {
		fmt.Fprintln(w, "#   always open")
	}
	for _, window := range windows {
		line := formatTime(window.Start, window.Start.Location()) + " onwards"
		if !window.End.IsZero() {
			line = formatTime(window.Start, window.Start.Location()) + " to " + formatTime(window.End, window.End.Location())
		}
		if !window.Start.After(now) {
			line += " (open now)"
		}
		fmt.Fprintln(w, "#   "+line)
	}
}
