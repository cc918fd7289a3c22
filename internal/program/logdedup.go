package program

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// repeatInterval is how often an error that keeps occurring is logged again.
const repeatInterval = 5 * time.Minute

// dedupHandler drops an error record that is the same as the previous one. Without it,
// client-go's leader election would log every failed attempt for as long as an outage lasts.
type dedupHandler struct {
	slog.Handler
	last *lastError
}

type lastError struct {
	sync.Mutex
	text string
	at   time.Time
}

func (h dedupHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelError && h.last.suppress(record) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h dedupHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return dedupHandler{h.Handler.WithAttrs(attrs), h.last}
}

// suppress reports whether the record repeats the last error within repeatInterval.
// If it does not, the record becomes the last error.
func (l *lastError) suppress(record slog.Record) bool {
	text := fmt.Sprint(record.Message, slices.Collect(record.Attrs))
	l.Lock()
	defer l.Unlock()
	if text == l.text && record.Time.Sub(l.at) < repeatInterval {
		return true
	}
	l.text, l.at = text, record.Time
	return false
}
