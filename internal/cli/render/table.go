package render

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A row has cells and notes. The notes go beside the cells, or below them on a narrow screen.
type row struct {
	cells  []string
	colour colour
	notes  []string
}

const (
	// gutter is the space between two columns, and the indent of a note below its row.
	gutter = 2
	// minNoteWidth is the narrowest column in which notes are still put beside their row.
	minNoteWidth = 60
)

// table adds rows under a header, whose note is the title of the notes column. A row
// with no cells is printed as a faint line. If the table is too wide, the optional
// columns are dropped, in the order given, until it fits.
func (p *Page) table(header row, rows []row, optional ...int) {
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
		cells.Grow(total)
		for column, cell := range r.cells {
			if widths[column] > 0 {
				cells.WriteString(cell)
				cells.WriteString(strings.Repeat(" ", widths[column]-utf8.RuneCountInString(cell)))
			}
		}
		switch {
		case r.cells == nil:
			p.text(0, faint, r.notes[0])
		case beside && len(r.notes) > 0:
			first := len(p.lines)
			for _, note := range r.notes {
				p.text(total, uncoloured, note)
			}
			if i == 0 {
				p.lines[first] = p.paint(r.colour, cells.String()+r.notes[0])
			} else {
				p.lines[first] = p.paint(r.colour, cells.String()) + p.lines[first][total:]
			}
		default:
			p.lines = append(p.lines, p.paint(r.colour, strings.TrimRight(cells.String(), " ")))
			// Consecutive rows with equal notes print them once, below the last row.
			if i == 0 || i+1 < len(rows) && slices.Equal(r.notes, rows[i+1].notes) {
				continue
			}
			for _, note := range r.notes {
				p.text(gutter, uncoloured, note)
			}
		}
	}
}
