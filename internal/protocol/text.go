package protocol

import (
	"strings"
	"unicode"
)

// MaxText is the most characters that Clean keeps.
const MaxText = 400

// Clean makes text from a person, a node or a pod fit for a message: one
// bounded line, with nothing that a terminal would act on.
func Clean(text string) string { return CleanTo(text, MaxText) }

// CleanTo is Clean with a limit of the caller's own.
func CleanTo(text string, limit int) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := strings.Join(words, " ")
	if runes := []rune(line); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return line
}

// Unquote drops the spaces and the pair of quotes that a shell or a template
// can leave around a value.
func Unquote(value string) string {
	value = strings.TrimSpace(value)
	if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		return strings.TrimSpace(value[1 : n-1])
	}
	return value
}

// SecretText gives the text of a Secret's value, without the byte order mark, spaces and quotes
// that an editor may have left in its file.
func SecretText(value []byte) string { return Unquote(strings.TrimPrefix(string(value), "\ufeff")) }

// Parenthesize gives " (text)", for a remark or a person's reason to follow a word.
// It gives nothing for no text, or for the bare "true" that sets a key.
func Parenthesize(text string) string {
	if text == "" || text == "true" {
		return ""
	}
	return " (" + text + ")"
}
