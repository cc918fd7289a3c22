package program

import (
	"errors"
	"io"
	"log/slog"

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

// install directs slog's default logger to w, and with it client-go's klog.
func (f *logFormat) install(w io.Writer) {
	var handler slog.Handler = slog.NewTextHandler(w, nil)
	if *f == jsonLogs {
		handler = slog.NewJSONHandler(w, nil)
	}
	slog.SetDefault(slog.New(handler))
	klog.SetSlogLogger(slog.Default())
}
