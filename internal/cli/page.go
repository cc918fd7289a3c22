package cli

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
)

// A colour is the parameter of an SGR escape sequence.
type colour string

const (
	uncoloured colour = ""
	bold       colour = "1"
	faint      colour = "2"
	red        colour = "31"
	green      colour = "32"
	yellow     colour = "33"
	cyan       colour = "36"
)

var colours = regexp.MustCompile("\x1b\\[[0-9]*m")

// A screen is what is known of where the output goes.
type screen struct {
	// width is 0 where lines may be of any length.
	width, height     int
	redraws, coloured bool
}

func screenOf(w io.Writer) screen {
	if file, ok := w.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			capable := os.Getenv("TERM") != "dumb"
			return screen{width, height, capable, capable && os.Getenv("NO_COLOR") == ""}
		}
	}
	width, _ := strconv.Atoi(os.Getenv("COLUMNS")) // as watch(1) sets it
	return screen{width: max(0, width)}
}

// A page is a view being laid out. It takes text that is plain already.
type page struct {
	screen
	lines []string
}

func (p *page) print(w io.Writer) error {
	_, err := io.WriteString(w, strings.Join(p.lines, "\n")+"\n")
	return err
}

func (p *page) paint(c colour, text string) string {
	if !p.coloured || c == uncoloured {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func (p *page) gap() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.lines = append(p.lines, "")
	}
}

// text adds a paragraph.
func (p *page) text(indent int, c colour, format string, args ...any) {
	for _, line := range p.wrap(indent, fmt.Sprintf(format, args...)) {
		p.lines = append(p.lines, strings.Repeat(" ", indent)+p.paint(c, line))
	}
}

var quotedCommand = regexp.MustCompile("`[^`]*`|kubectl rota [^,;]*$")

// wrap keeps a command on one line where it fits, so that it can be copied.
func (p *page) wrap(indent int, text string) []string {
	const unbreakable = "\u00a0"
	room := p.width - indent
	if room <= 0 {
		return []string{text}
	}
	text = quotedCommand.ReplaceAllStringFunc(text, func(command string) string {
		if len(command) >= room {
			return command
		}
		return strings.ReplaceAll(command, " ", unbreakable)
	})
	return strings.Split(strings.ReplaceAll(wordwrap.WrapString(text, uint(room)), unbreakable, " "), "\n")
}

// A row has cells, and notes that go beside them or, for lack of room, below.
type row struct {
	cells  []string
	colour colour
	notes  []string
}

const (
	gutter = 2
	// minNoteWidth is the least in which a sentence reads well beside its row.
	minNoteWidth = 60
)

// table lays out rows under a header, whose note heads the notes. A row with no
// cells is a remark. The optional columns are dropped, in order, until it fits.
func (p *page) table(header row, rows []row, optional ...int) {
	header.colour = bold
	rows = append([]row{header}, rows...)
	widths, total := make([]int, len(header.cells)), 0
	for column := range widths {
		for _, r := range rows {
			if r.cells != nil {
				widths[column] = max(widths[column], utf8.RuneCountInString(r.cells[column])+gutter)
			}
		}
		total += widths[column]
	}
	for _, column := range optional {
		if p.width > 0 && total-gutter > p.width {
			total, widths[column] = total-widths[column], 0
		}
	}
	beside := p.width == 0 || p.width-total >= minNoteWidth
	for i, r := range rows {
		var cells strings.Builder
		for column, cell := range r.cells {
			if widths[column] > 0 {
				fmt.Fprintf(&cells, "%-*s", widths[column], cell)
			}
		}
		switch {
		case r.cells == nil:
			p.text(0, faint, "%s", r.notes[0])
		case beside && len(r.notes) > 0:
			first := len(p.lines)
			for _, note := range r.notes {
				p.text(total, uncoloured, "%s", note)
			}
			if i == 0 {
				p.lines[first] = p.paint(r.colour, cells.String()+r.notes[0])
			} else {
				p.lines[first] = p.paint(r.colour, cells.String()) + p.lines[first][total:]
			}
		default:
			p.lines = append(p.lines, p.paint(r.colour, strings.TrimRight(cells.String(), " ")))
			if i == 0 || i+1 < len(rows) && sameNotes(r, rows[i+1]) {
				continue
			}
			for _, note := range r.notes {
				p.text(gutter, uncoloured, "%s", note)
			}
		}
	}
}

// sameNotes lets a run of rows share one set of notes, below its last.
func sameNotes(a, b row) bool { return strings.Join(a.notes, "\n") == strings.Join(b.notes, "\n") }

func age(since, now time.Time) string { return duration.HumanDuration(max(0, now.Sub(since))) }

func moment(t time.Time, zone *time.Location) string {
	return t.In(zone).Format("Mon 2006-01-02 15:04 MST")
}
