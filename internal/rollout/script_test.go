package rollout_test

// The scripts in testdata are stories. Each `do` block lists commands, one a
// line, and then what the coordinators wrote and the world did in answer.
// commands_test.go defines the commands. After a change, rewrite the expected
// output with `go test ./internal/rollout -rewrite`, and read the diff.

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
)

func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := newWorld(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			w.t, w.log = t, nil
			for line := range strings.Lines(d.Input) {
				words := strings.Fields(line)
				command, known := commands[words[0]]
				if !known {
					d.Fatalf(t, "unknown command %q", words[0])
				}
				command(w, parseArgs(words[1:]))
			}
			if len(w.log) == 0 {
				return "(nothing)"
			}
			return strings.Join(w.log, "\n")
		})
	})
}

// args are a command's words, and its options, which are spelled --name or --name=value.
type args struct {
	words   []string
	options map[string]string
}

func parseArgs(words []string) args {
	a := args{options: map[string]string{}}
	for _, word := range words {
		if option, ok := strings.CutPrefix(word, "--"); ok {
			name, value, _ := strings.Cut(option, "=")
			a.options[name] = value
		} else {
			a.words = append(a.words, word)
		}
	}
	return a
}

func (a args) has(option string) bool {
	_, ok := a.options[option]
	return ok
}

func (a args) from(word int) string { return strings.Join(a.words[word:], " ") }

func (w *world) logf(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
