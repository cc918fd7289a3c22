// Package render turns what the plugin has read into tables, pages, JSON and YAML.
// It never talks to the cluster, and takes the time as an argument.
package render

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rota/rota/internal/protocol"
)

// maxLine is the longest line that is printed. Rota's own messages are far shorter.
const maxLine = 2000

// MaxListed is how many similar things are listed before the rest are only counted.
const MaxListed = 6

// Line prints one line, with control characters removed.
func Line(w io.Writer, line string) { fmt.Fprintln(w, Plain(line)) }

// Plain removes control characters and limits the length. All text from the cluster
// must pass through it, because a node could otherwise send commands to the terminal.
func Plain[String ~string](text String) String {
	if isPlainASCII(string(text)) {
		return text
	}
	return String(protocol.CleanTo(strings.ToValidUTF8(string(text), "?"), maxLine))
}

// isPlainASCII recognises most of the text that Plain would not change. A full history has half a million such strings.
func isPlainASCII(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == ' ' && (i == 0 || i == len(text)-1 || text[i-1] == ' ') {
			return false
		}
	}
	return len(text) <= maxLine
}

// scrub applies Plain to every exported string of a document. It uses reflection so
// that a field added later is covered too. JSON output needs it as well, because the
// encoder leaves DEL and the C1 control characters unescaped.
func scrub[D Document](document *D) { scrubValue(reflect.ValueOf(document)) }

func scrubValue(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(Plain(value.String()))
	case reflect.Pointer:
		scrubValue(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			scrubValue(value.Index(i))
		}
	case reflect.Struct:
		for i := range value.NumField() { //nolint:modernize // Fields allocates for each field, which slows a full history down.
			if field := value.Field(i); field.CanSet() { // It is exported.
				scrubValue(field)
			}
		}
	default:
	}
}

// Checkpoint describes a checkpoint, as part of a sentence.
func Checkpoint(checkpoint protocol.Checkpoint) string {
	return fmt.Sprintf("checkpoint %s, after %s%s", checkpoint.Name, checkpoint.After, protocol.Parenthesize(string(checkpoint.Release.Version)))
}

func age(since, now time.Time) string { return duration.HumanDuration(max(0, now.Sub(since))) }

func formatTime(t time.Time, zone *time.Location) string {
	return t.In(zone).Format("Mon 2006-01-02 15:04 MST")
}
