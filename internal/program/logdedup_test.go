package program

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestALibrarysRepeatedErrorIsLoggedOnceInFiveMinutes(t *testing.T) {
	var out strings.Builder
	handler, start := dedupHandler{slog.NewTextHandler(&out, nil), &lastError{}}, time.Now()
	for _, try := range []struct {
		after  time.Duration
		cause  string
		logged bool
	}{{0, "401", true}, {time.Second, "401", false}, {4 * time.Minute, "401", false}, {5 * time.Minute, "401", true}, {5 * time.Minute, "500", true}} {
		out.Reset()
		record := slog.NewRecord(start.Add(try.after), slog.LevelError, "Cannot read the Lease", 0)
		record.Add("err", try.cause)
		if err := handler.Handle(t.Context(), record); err != nil || (out.Len() > 0) != try.logged {
			t.Errorf("%+v: wrote %q, with error %v", try, out.String(), err)
		}
	}
}
