package host

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A word is one word of a command, with a note of all that a shell would have done to it.
type word struct {
	source string // as it was written
	text   string // without its quotes and escapes

	needsShell         bool // it has $'...', or an unquoted part that only a shell can read, such as $(...)
	hasSubstitution    bool // it has $(...), `...` or $((...)) inside double quotes
	hasVariable        bool // it has $NAME outside single quotes
	hasPattern         bool // it has an unquoted wildcard, or starts with ~
	hasTypographicChar bool // it has an unquoted curly quote, long dash or special space
}

var (
	// Outside quotes a backslash escapes any character, but inside double quotes only a few. In both it joins two lines.
	bareEscape   = regexp.MustCompile(`\\(?:\n|(.))`)
	quotedEscape = regexp.MustCompile(`\\(?:\n|([$"\\` + "`]))")
	wildcard     = regexp.MustCompile(`[*?]|\[.+\]|\{.*,.*\}`)
)

func unescapeBare(source string) string { return bareEscape.ReplaceAllString(source, "$1") }

// readWord removes a word's quoting. It does not use the parser's expand package, which would also
// expand variables and wildcards.
func readWord(line string, parsed *syntax.Word) word {
	source := func(node syntax.Node) string { return line[node.Pos().Offset():node.End().Offset()] }
	w := word{source: source(parsed)}
	w.hasPattern = strings.HasPrefix(w.source, "~")
	w.hasTypographicChar = strings.IndexAny(w.source, "‘’“”„–—") == 0
	for _, part := range parsed.Parts {
		text := source(part)
		switch part := part.(type) {
		case *syntax.Lit:
			unescaped := bareEscape.ReplaceAllString(text, "")
			w.text += unescapeBare(text)
			w.hasPattern = w.hasPattern || wildcard.MatchString(unescaped)
			w.hasTypographicChar = w.hasTypographicChar || strings.ContainsAny(unescaped, "\u00a0\u200b\ufeff")
		case *syntax.ParamExp:
			w.text += text
			w.hasVariable = true
		case *syntax.SglQuoted:
			w.text += line[part.Left.Offset()+1 : part.Right.Offset()]
			w.needsShell = w.needsShell || part.Dollar
		case *syntax.DblQuoted:
			w.text += quotedEscape.ReplaceAllString(line[part.Left.Offset()+1:part.Right.Offset()], "$1")
			w.needsShell = w.needsShell || part.Dollar
			w.noteExpansions(part)
		default:
			w.needsShell = true
		}
	}
	return w
}

func (w *word) noteExpansions(quoted *syntax.DblQuoted) {
	for _, part := range quoted.Parts {
		switch part.(type) {
		case *syntax.Lit:
		case *syntax.ParamExp:
			w.hasVariable = true
		default:
			w.hasSubstitution = true
		}
	}
}
