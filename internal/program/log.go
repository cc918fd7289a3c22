package program

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/coreos/go-systemd/v22/journal"
	"k8s.io/klog/v2"
)

// logFormat is the value of --log-format.
type logFormat string

const (
	textLogs logFormat = "text"
	jsonLogs logFormat = "json"
)

func (f *logFormat) String() string { return string(*f) }

func (*logFormat) Type() string { return "string" }

func (f *logFormat) Set(value string) error {
	if logFormat(value) != textLogs && logFormat(value) != jsonLogs {
		return errors.New("use text or json")
	}
	*f = logFormat(value)
	return nil
}

// install sends the output of slog's default logger, and of client-go's klog, to w.
func (f *logFormat) install(w io.Writer, toJournal bool) {
	var options slog.HandlerOptions
	if toJournal {
		w, options.ReplaceAttr = journalWriter{w}, withoutTime
	}
	var handler slog.Handler = slog.NewTextHandler(w, &options)
	if *f == jsonLogs {
		handler = slog.NewJSONHandler(w, &options)
	}
	slog.SetDefault(slog.New(handler))
	klog.SetSlogLogger(slog.New(dedupHandler{handler, &lastError{}}))
}

// withoutTime drops the timestamp, because the journal adds its own. The level then
// comes first in each line, which journalWriter relies on.
func withoutTime(groups []string, attr slog.Attr) slog.Attr {
	if len(groups) == 0 && attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

// journalWriter prefixes each line with its syslog priority, so that journalctl --priority can filter it.
type journalWriter struct{ to io.Writer }

func (w journalWriter) Write(line []byte) (int, error) {
	priority := journal.PriInfo
	switch level := bytes.TrimLeft(line, `{"level:=`); {
	case bytes.HasPrefix(level, []byte(slog.LevelWarn.String())):
		priority = journal.PriWarning
	case bytes.HasPrefix(level, []byte(slog.LevelError.String())):
		priority = journal.PriErr
	}
	_, err := fmt.Fprintf(w.to, "<%d>%s", priority, line)
	return len(line), err
}
