package standin

import (
	"embed"
	"fmt"
	"strings"
	"time"
)

// Each line of a trace is one signal: time, sender, check time, progress, status, version and size.
//
//go:embed testdata/*.txt
var traces embed.FS

// Trace is a recording of the signals of the real daemon, flatcar/update_engine at commit 7382641.
type Trace string

const (
	// TraceFailures has checks that fail in every way, a few that find no update,
	// and at its end the signal that `locksmithctl send-need-reboot` forges.
	TraceFailures Trace = "failures.txt"
	// TraceResetAndDownloadAgain stages four times, with a ResetStatus between each and the next.
	TraceResetAndDownloadAgain Trace = "reset-and-download-again.txt"
)

// TraceLine is one signal of a trace.
type TraceLine struct {
	Number int // from 1
	At     time.Time
	// Forged means that the sender was not the daemon.
	Forged bool
	Status
}

// Lines returns the signals with the times that were recorded.
func (t Trace) Lines() ([]TraceLine, error) {
	content, err := traces.ReadFile("testdata/" + string(t))
	if err != nil {
		return nil, err
	}
	var lines []TraceLine
	var daemon string
	for text := range strings.Lines(string(content)) {
		line := TraceLine{Number: len(lines) + 1}
		var seconds, micros int64
		var sender string
		if _, err := fmt.Sscanf(text, "%d.%d sender=%s %d %g %q %q %d",
			&seconds, &micros, &sender, &line.LastChecked, &line.Progress, &line.Operation, &line.Version, &line.Size); err != nil {
			return nil, fmt.Errorf("line %d of the trace %s: %w", line.Number, t, err)
		}
		if daemon == "" {
			daemon = sender
		}
		line.At, line.Forged = time.Unix(seconds, micros*1000), sender != daemon
		lines = append(lines, line)
	}
	return lines, nil
}
