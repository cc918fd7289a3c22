package render

import (
	"io"
	"regexp"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

// A Page is a view that has been laid out for a screen. Its methods expect text that has passed through Plain.
type Page struct {
	Screen
	lines []string
}

// Print writes the whole page.
func (p *Page) Print(w io.Writer) error {
	_, err := io.WriteString(w, strings.Join(p.lines, "\n")+"\n")
	return err
}

func (p *Page) paint(c colour, text string) string {
	if !p.coloured || c == uncoloured {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// gap adds an empty line, unless the page is empty or already ends with one.
func (p *Page) gap() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.lines = append(p.lines, "")
	}
}

// text adds a paragraph.
func (p *Page) text(indent int, c colour, text string) {
	for _, line := range p.wrap(indent, text) {
		p.lines = append(p.lines, strings.Repeat(" ", indent)+p.paint(c, line))
	}
}

// hint adds a paragraph that ends with a command for the reader to run.
func (p *Page) hint(c colour, text, command string) {
	p.text(0, c, text+" "+keepTogether(command, p.width))
}

const noBreakSpace = "\u00a0"

// codeSpan matches text between backquotes, which is how a message marks up a command.
var codeSpan = regexp.MustCompile("`[^`]*`")

// wrap breaks a paragraph into lines that fit the screen.
func (p *Page) wrap(indent int, text string) []string {
	if room := p.width - indent; room > 0 {
		text = codeSpan.ReplaceAllStringFunc(text, func(command string) string { return keepTogether(command, room) })
		text = wordwrap.WrapString(text, uint(room))
	}
	return strings.Split(strings.ReplaceAll(text, noBreakSpace, " "), "\n")
}

// keepTogether stops wrap from breaking a command that fits on one line, so that it can be copied.
func keepTogether(command string, room int) string {
	if len(command) >= room {
		return command
	}
	return strings.ReplaceAll(command, " ", noBreakSpace)
}
