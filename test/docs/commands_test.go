package docs_test

import (
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rota/rota/internal/cli"
)

// A call is one simple command from a page. None is ever run as it stands.
type call struct {
	path string
	args []string // after the program
}

// callsOf finds a program's calls in the shell blocks and the inline code.
func callsOf(t *testing.T, program ...string) (calls []call) {
	t.Helper()
	// Inline code that is no shell, such as a line with a placeholder in brackets, yields none.
	for _, m := range mentions(t, "code", func(p page) []string { return slices.Concat(p.spans, p.blocks["sh"]) }) {
		commands, _ := parseShell(m.text)
		for _, words := range commands {
			if len(words) > len(program) && path.Base(words[0]) == program[0] && slices.Equal(words[1:len(program)], program[1:]) {
				calls = append(calls, call{m.path, words[len(program):]})
			}
		}
	}
	return some(t, "calls of "+strings.Join(program, " "), calls)
}

func parseShell(script string) (commands [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if command, ok := node.(*syntax.CallExpr); ok {
			var words []string
			for _, word := range command.Args {
				if text := script[word.Pos().Offset():word.End().Offset()]; text != "sudo" {
					words = append(words, strings.Trim(text, `"'`))
				}
			}
			commands = append(commands, words)
		}
		return true
	})
	return commands, nil
}

func TestShellExamplesParse(t *testing.T) {
	for _, m := range mentions(t, "shell blocks", func(p page) []string { return p.blocks["sh"] }) {
		if _, err := parseShell(m.text); err != nil {
			t.Errorf("%s: %v, in:\n%s", m.path, err, m.text)
		}
	}
}

// With --help the plugin parses the command, the flags and their values, and then does nothing.
func TestPluginTakesEachExample(t *testing.T) {
	for _, c := range callsOf(t, "kubectl", "rota") {
		var complaint strings.Builder
		// Straight after the command, where no flag can take it for its value.
		if cli.Run(t.Context(), "", slices.Insert(slices.Clone(c.args), 1, "--help"), io.Discard, &complaint) != 0 {
			t.Errorf("%s: kubectl rota %s: %s", c.path, strings.Join(c.args, " "), &complaint)
		}
	}
}

func TestAgentHasTheFlagsOfEachExample(t *testing.T) {
	flags := promised(t, "flag node-agent")
	for _, c := range callsOf(t, "node-agent") {
		for _, arg := range c.args {
			if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "--") && !slices.Contains(flags, name) {
				t.Errorf("%s: node-agent has no %s", c.path, name)
			}
		}
	}
}

func TestMakefileHasEachTargetAndVariable(t *testing.T) {
	makefile := read("Makefile")
	for _, c := range callsOf(t, "make") {
		for _, arg := range c.args {
			pattern := `(?m)^` + regexp.QuoteMeta(arg) + `:`
			if variable, _, ok := strings.Cut(arg, "="); ok {
				pattern = `\$[($]` + regexp.QuoteMeta(variable) + `\b`
			}
			if !strings.HasPrefix(arg, "-") && !regexp.MustCompile(pattern).MatchString(makefile) {
				t.Errorf("%s: the Makefile knows nothing of make %s", c.path, arg)
			}
		}
	}
}
