package host_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/test/mutate"
)

func TestQuotesAndBackslashesAreReadAsByAShell(t *testing.T) {
	for line, want := range map[string]host.Command{
		`grep -q "^5\.14\b" /f`:          {"grep", "-q", `^5\.14\b`, "/f"},
		`a "\n\t" \n\t '\n\\'`:           {"a", `\n\t`, "nt", `\n\\`},
		"a \"\\\" \\\\ \\$ \\`\"":        {"a", "\" \\ $ `"},
		`a "" '' é'b'"c"\ d \  e`:        {"a", "", "", "ébc d", " ", "e"},
		"a \\\nb\\\nc \"d\\\ne\" '\\\n'": {"a", "bc", "de", "\\\n"},
		"a \\\r\nb\r\n":                  {"a", "b"},
		"a b\r":                          {"a", "b"},
		"# why\na b # it's a note":       {"a", "b"},
		`[ ! -e '/run/*' -a -e /a\* ]`:   {"[", "!", "-e", "/run/*", "-a", "-e", "/a*", "]"},
		`grep "“a”" b–c`:                 {"grep", "“a”", "b–c"},
	} {
		if got, err := host.ParseCommand(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v, want %q", line, got, err, want)
		}
	}
}

func TestAnAmbiguousCommandRunsWithAtMostAWarning(t *testing.T) {
	before := slog.Default()
	t.Cleanup(func() { slog.SetDefault(before) })
	for line, test := range map[string]struct {
		want  host.Command
		warns bool
	}{
		`sh -c "test $(uname -r) != ${a#b}"`: {want: host.Command{"sh", "-c", "test $(uname -r) != ${a#b}"}},
		`sh -c "[ $(cat \"/a b\") ]"`:        {want: host.Command{"sh", "-c", `[ $(cat "/a b") ]`}},
		`awk "{exit $(NF-1)}" /f`:            {want: host.Command{"awk", "{exit $(NF-1)}", "/f"}},
		`grep #tag " #b" c#d "e$"`:           {want: host.Command{"grep", "#tag", " #b", "c#d", "e$"}},
		"a\n-r\n  b\n'c'\n":                  {want: host.Command{"a", "-r", "b", "c"}},
		`find /run -name secret*`:            {host.Command{"find", "/run", "-name", "secret*"}, true},
		`dpkg-query -f "${secret}"`:          {host.Command{"dpkg-query", "-f", "${secret}"}, true},
		`grep # secret`:                      {host.Command{"grep"}, true},
		`ls $HOME/secret`:                    {host.Command{"ls", "$HOME/secret"}, true},
	} {
		var log strings.Builder
		slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
		if got, err := host.ParseCommand(line); err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%q: got %q, %v, want %q", line, got, err, test.want)
		}
		if strings.Contains(log.String(), "put it in single quotes") != test.warns || strings.Contains(log.String(), "secret") {
			t.Errorf("%q: the log is %q", line, &log)
		}
	}
}

func TestACommandThatWouldBeMisreadIsRefused(t *testing.T) {
	for cause, lines := range map[string][]string{
		"word 2 has syntax":     {"test $(secret) != 5", "test `secret` = 5", `grep "$(secret)" /f`, `a $'secret\n'`, `a $"secret"`, "a $((1+2))", "a <(secret)"},
		"word 3 has a wildcard": {"test -e /run/secret*", "[ -e /run/secret? ]", "/bin/test -e ~/secret", "test -e /run/{a,secret}", "test -e /run/[ab]"},
		"curly quote":           {"test -e “/secret”", "a –secret", "test -e\u00a0/secret"},
		"line 2 reads as":       {"a\nsecret", "a # note\r\n/opt/secret"},
		"remove the backslash":  {`a \ --secret`},
		"at character 3":        {"a 'secret", "a ; secret", "a & secret"},
		"shell keyword":         {"[[ -e /secret ]]", "TOKEN=secret a"},
		"is not a program":      {"./secret", "~/secret", "$HOME/secret", "- secret", "--secret", `"" secret`},
		"only a comment":        {"# secret"},
	} {
		for _, line := range lines {
			if got, err := host.ParseCommand(line); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%q: got %q, %v, want an error with %q and no secret", line, got, err, cause)
			}
		}
	}
}

func FuzzCommandReadsBackFromSingleQuotes(f *testing.F) {
	mutate.Seed(f, `sh -c "a \"$(b)\" \. ${c}" 'd' e\ f`, "a \\\r\n #b $c/* # d\n -e `f`")
	f.Fuzz(func(t *testing.T, line string) {
		command, err := host.ParseCommand(line)
		if err != nil || len(command) < 2 {
			return
		}
		var quoted strings.Builder
		for _, word := range command {
			quoted.WriteString("'" + strings.ReplaceAll(word, "'", `'\''`) + "' ")
		}
		if again, err := host.ParseCommand(quoted.String()); err != nil || !slices.Equal(again, command) {
			t.Errorf("%q gives %q, which reads back as %q, %v", line, command, again, err)
		}
	})
}
