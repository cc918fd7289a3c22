package render

import (
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/rota/rota/internal/phrase"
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

var colourSequence = regexp.MustCompile("\x1b\\[[0-9]*m")

// Each frame is drawn over the last one. That does not flicker, and leaves the
// terminal in no special mode if the command is interrupted.
const (
	clearScreen = "\x1b[2J"
	cursorHome  = "\x1b[H"
	clearLine   = "\x1b[2K"
	clearBelow  = "\x1b[J"
)

// A Screen describes where the output goes.
type Screen struct {
	// width is 0 if lines may be of any length.
	width, height     int
	redraws, coloured bool
}

// ScreenOf finds the size and abilities of the terminal behind w, if there is one.
func ScreenOf(w io.Writer) Screen {
	if file, ok := w.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			capable := os.Getenv("TERM") != "dumb"
			return Screen{width, height, capable, capable && os.Getenv("NO_COLOR") == ""}
		}
	}
	width, _ := strconv.Atoi(os.Getenv("COLUMNS")) // watch(1) sets this for the command that it runs.
	return Screen{width: max(0, width)}
}

// CanRedraw reports whether the screen is a terminal on which a view can be updated in place.
func (s Screen) CanRedraw() bool { return s.redraws }

// Redraw draws the page over the previous frame. The first frame clears the screen.
func (p *Page) Redraw(w io.Writer, first bool) error {
	frame := cursorHome + p.frame() + clearBelow
	if first {
		frame = clearScreen + frame
	}
	_, err := io.WriteString(w, frame)
	return err
}

// frame returns as much of the page as fits, because a screen that scrolls cannot be redrawn.
func (p *Page) frame() string {
	var frame strings.Builder
	used := 0
	for i, line := range p.lines {
		used++
		if p.width > 0 { // The terminal wraps a line that the page could not break.
			used += max(0, utf8.RuneCountInString(colourSequence.ReplaceAllString(line, ""))-1) / p.width
		}
		// Leave one row for the cursor, and one to say that there are more lines.
		if last := i+1 == len(p.lines); p.height > 0 && (used >= p.height || !last && used == p.height-1) {
			frame.WriteString(clearLine + p.paint(faint, "... "+phrase.Count(len(p.lines)-i, "more line")) + "\n")
			break
		}
		frame.WriteString(clearLine + line + "\n")
	}
	return frame.String()
}
