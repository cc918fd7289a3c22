// Package phrase has the pieces from which messages are put together.
package phrase

import (
	"fmt"
	"strings"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// Time gives a moment in a zone. A message in status names a moment rather than an
// age, because an age would make the coordinator rewrite the status every second.
func Time(t time.Time, zone *time.Location) string {
	return t.In(zone).Format("2006-01-02 15:04:05 MST")
}

// Count gives a number and a noun, such as "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List names the first three items, and counts the rest.
func List(items []string) string { return FirstFew(items, 3) }

// FirstFew names at most so many items, and counts the rest.
func FirstFew(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// Clause cleans a sentence or an error and drops its full stop, so that it fits inside another sentence.
func Clause(text string) string {
	return strings.TrimSuffix(protocol.CleanTo(text, 2*protocol.MaxText), ".")
}
