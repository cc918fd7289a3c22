package host

import (
	"errors"
	"fmt"
	"log/slog"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rota/rota/internal/protocol"
)

// Command is a program on the host, and its arguments.
type Command []string

var (
	windowsLineEnd = regexp.MustCompile(`\r+\n`)
	// hashInWord finds a word such as #tag. That is an argument here, though a shell would take it for a comment.
	hashInWord = regexp.MustCompile(`(^|\s)#([^\s#])`)
	// interpreter matches a word after which a script may follow, such as sh, ssh or the -c of su.
	interpreter = regexp.MustCompile(`^(\S*(sh|awk|perl)|-c)$`)
)

// ParseCommand splits a line into words by the shell's quoting, and expands nothing.
// A blank line is no command. An error never repeats the line, which may hold a secret.
func ParseCommand(line string) (Command, error) {
	inner := protocol.Unquote(line)
	if inner == "" {
		return nil, nil
	}
	line = windowsLineEnd.ReplaceAllString(line, "\n")
	var command Command
	var end uint
	// The parser gets a copy in which the # of a word such as #tag is replaced, so that it is not a
	// comment. The copy has the same length, so each word's text can be taken from the original
	// line.
	for parsed, err := range syntax.NewParser().WordsSeq(strings.NewReader(hashInWord.ReplaceAllString(line, "${1}_$2"))) {
		if err != nil {
			fault, _ := errors.AsType[syntax.ParseError](err)
			return nil, needsShell(fmt.Sprintf("at character %d it has an open quote, or syntax that needs a shell", fault.Pos.Offset()+1))
		}
		next := readWord(line, parsed)
		if len(command) > 0 && startsCommand(line[end:parsed.Pos().Offset()], next) {
			return nil, needsShell(fmt.Sprintf(`its line %d reads as a second command, since no "\" ends the line before`, parsed.Pos().Line()))
		}
		if err := command.checkNextWord(next); err != nil {
			return nil, err
		}
		command, end = append(command, next.text), parsed.End().Offset()
	}
	switch {
	case len(command) == 0:
		return nil, errors.New("it is only a comment; give a command, or leave it empty for none")
	case len(command) == 1 && inner != strings.TrimSpace(line) && strings.ContainsAny(command[0], " \t\n"):
		return nil, errors.New(`the quotes around it make it one word; remove them, and write a space in a program's path as "\ "`)
	}
	if err := checkProgram(command[0]); err != nil {
		return nil, err
	}
	if strings.Contains(line[end:], "#") {
		slog.Warn("The check command ends in a comment, which is left out; if the # is an argument, put it in single quotes")
	}
	return command, nil
}

func needsShell(cause string) error {
	return errors.New(cause + "; it is run without a shell, so for a shell write sh -c '...'")
}

// startsCommand reports whether a word looks like the start of a second command: it begins a line,
// and could be a program. A line that is indented, or starts with an option or a quote, continues
// the one before.
func startsCommand(gap string, next word) bool {
	newLine := strings.HasSuffix(unescapeBare(gap), "\n")
	return newLine && strings.IndexAny(next.source, `-'"`) != 0
}

// checkNextWord returns an error for a word that cannot work as intended without a shell. For a
// wildcard or a variable it only logs a warning, because a program such as find may want those
// unexpanded.
func (c Command) checkNextWord(next word) error {
	place := len(c) + 1
	isScript := slices.ContainsFunc(c, interpreter.MatchString)
	isForTest := len(c) > 0 && slices.Contains([]string{"test", "["}, path.Base(c[0]))
	switch {
	case next.hasTypographicChar:
		return fmt.Errorf("word %d has a curly quote, a long dash or a special space, as from a web page; type it again, or put it in straight quotes", place)
	case strings.HasPrefix(next.source, `\ `) && next.text != " ":
		return fmt.Errorf(`word %d starts with "\ ", as when YAML has joined two lines; remove the backslash`, place)
	case next.needsShell, next.hasSubstitution && !isScript:
		return needsShell(fmt.Sprintf("word %d has syntax such as $(...)", place))
	case next.hasPattern && isForTest:
		return needsShell(fmt.Sprintf("word %d has a wildcard or a ~, which test does not expand", place))
	case (next.hasPattern || next.hasVariable) && !isScript:
		slog.Warn("A word of the check command is passed on as it is written; write sh -c '...' to have it expanded, or put it in single quotes", "word", place)
	}
	return nil
}

func checkProgram(name string) error {
	switch {
	case syntax.IsKeyword(name) || strings.Contains(name, "="):
		return needsShell(`it starts with a variable assignment, or with a shell keyword such as "!"`)
	case name == "" || name[0] == '-' || strings.Contains(name, "/") && !path.IsAbs(name):
		return errors.New("its first word is not a program; give a name such as needs-restarting, or an absolute path such as /opt/bin/check")
	}
	return nil
}
