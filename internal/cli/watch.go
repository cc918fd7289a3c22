package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/rota/rota/internal/protocol"
)

// Drawing over the last frame does not flicker, and Ctrl-C leaves nothing to undo.
const (
	clearScreen    = "\x1b[2J"
	cursorHome     = "\x1b[H"
	clearLine      = "\x1b[2K"
	clearBelow     = "\x1b[J"
	documentMarker = "---\n"
)

func watchStatus(ctx context.Context, source statusSource, out io.Writer, options statusOptions) error {
	log := changeLog{out: out, unfolded: options.all || options.format == formatWide}
	var last statusDocument
	for first := true; first || untilNextLook(ctx); first = false {
		document, err := source.document(ctx)
		switch {
		case ctx.Err() != nil:
			continue
		case err != nil && first && !errors.Is(err, errNoStatus):
			return err
		case err != nil: // the API server itself reboots in a roll
			document = last
			document.Stale, document.State, document.Summary = true, stateUnknown, plain(err.Error())
			document.Nodes = append([]nodeDocument{}, last.Nodes...)
		}
		// Asked each time, as the window may have been resized.
		switch screen := screenOf(out); {
		case options.format.forPrograms():
			err = emitChange(out, options.format, last, document)
		case screen.redraws:
			frame := cursorHome + drawStatus(screen, document, options, source.now()).frame() + clearBelow
			if first {
				frame = clearScreen + frame
			}
			_, err = io.WriteString(out, frame)
		case document.Stale:
			log.tellUnknown(source.now(), document.Summary)
			err = nil
		default:
			log.tellVerdict(source.now(), verdict(document)+describeProgress(document.Roll))
			log.tellNodes(source.now(), document.shown())
		}
		if err != nil {
			return err
		}
		last = document
	}
	return nil
}

func describeProgress(roll *protocol.Progress) string {
	if roll == nil {
		return ""
	}
	return fmt.Sprintf(" %d of %s done.", roll.Finished, counted(roll.Finished+roll.Remaining, "turn"))
}

func emitChange(out io.Writer, f format, last, document statusDocument) error {
	if last.Stale && document.Stale || reflect.DeepEqual(last, document) {
		return nil
	}
	if f == formatYAML {
		fmt.Fprint(out, documentMarker)
	}
	return f.encode(out, document)
}

// frame is as much of the page as fits the screen, which must not scroll.
func (p *page) frame() string {
	var frame strings.Builder
	used := 0
	for i, line := range p.lines {
		used++
		if p.width > 0 { // the terminal wraps what the page could not
			used += max(0, utf8.RuneCountInString(colours.ReplaceAllString(line, ""))-1) / p.width
		}
		// One row is the cursor's, and one is for saying that there is more.
		if last := i+1 == len(p.lines); p.height > 0 && (used >= p.height || !last && used == p.height-1) {
			frame.WriteString(clearLine + p.paint(faint, "... "+counted(len(p.lines)-i, "more line")) + "\n")
			break
		}
		frame.WriteString(clearLine + line + "\n")
	}
	return frame.String()
}
