package program

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const remindEvery = 5 * time.Minute

// withoutRepeats drops an error that is the same as the last one. client-go's
// leader election logs every failed try, for as long as an outage lasts.
type withoutRepeats struct {
	slog.Handler
	last *lastError
}

type lastError struct {
	sync.Mutex
	text string
	at   time.Time
}

func (h withoutRepeats) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelError && h.last.repeatedBy(record) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h withoutRepeats) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withoutRepeats{h.Handler.WithAttrs(attrs), h.last}
}

func (l *lastError) repeatedBy(record slog.Record) bool {
	text := fmt.Sprint(record.Message, slices.Collect(record.Attrs))
	l.Lock()
	defer l.Unlock()
	if text == l.text && record.Time.Sub(l.at) < remindEvery {
		return true
	}
	l.text, l.at = text, record.Time
	return false
}
