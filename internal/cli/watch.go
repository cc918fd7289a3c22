package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/program"
)

// watchStatus shows the status until the context ends: as a stream of documents for a
// program, as a view that is redrawn on a terminal, or else as a line for each change.
func watchStatus(ctx context.Context, source statusSource, out io.Writer, options statusOptions) error {
	log := render.NewChangeLog(out, options.table())
	var last render.StatusDocument
	for first := true; first || program.Sleep(ctx, slowPoll); first = false {
		document, err := source.document(ctx)
		switch {
		case ctx.Err() != nil:
			continue
		case err != nil && first && !errors.Is(err, client.ErrNoStatus):
			return err
		case err != nil: // Keep watching, because the API server itself reboots during a roll.
			document, err = last.AsStale(err), nil
		}
		// The screen is measured each time, because the window may have been resized.
		switch screen := render.ScreenOf(out); {
		case options.format.MachineReadable():
			err = encodeIfChanged(out, options.format, last, document)
		case screen.CanRedraw():
			err = options.page(screen, document, source.check.Now()).Redraw(out, first)
		default:
			log.Status(source.check.Now(), document)
		}
		if err != nil {
			return err
		}
		last = document
	}
	return nil
}

// encodeIfChanged writes the next document of a stream. Of consecutive stale
// documents it writes only the first, because their summary may count seconds.
func encodeIfChanged(out io.Writer, f render.Format, last, document render.StatusDocument) error {
	if last.Stale && document.Stale || reflect.DeepEqual(last, document) {
		return nil
	}
	if f == render.YAML {
		fmt.Fprint(out, "---\n")
	}
	return render.Encode(out, f, document)
}
