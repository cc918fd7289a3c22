package standin_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/standin"
)

// outline keeps of each signal what does not depend on the clock or the payload.
func outline(statuses []standin.Status) string {
	var text strings.Builder
	var before standin.Status
	for _, s := range statuses {
		fmt.Fprintf(&text, "%s %s checkTimeMoved=%t size=%t progress=%t\n", s.Operation, s.Version, s.LastChecked != before.LastChecked, s.Size > 0, s.Progress > 0)
		before = s
	}
	return text.String()
}

func TestTheStandInSignalsAsTheRealDaemonDid(t *testing.T) {
	type scene struct {
		times   int
		reset   bool
		offer   string
		failure standin.Failure
	}
	for trace, scenes := range map[standin.Trace][]scene{
		standin.TraceFailures: {
			{times: 1, failure: standin.HTTPError},
			{times: 1, failure: standin.OmahaError},
			{times: 1},
			{times: 1, offer: "4593.2.5", failure: standin.PayloadMissing},
			{times: 1, offer: "4593.2.5", failure: standin.DownloadFails},
			{times: 1, offer: "4593.2.5", failure: standin.InstallFails},
			{times: 4, offer: "4593.2.5", failure: standin.BackingOff},
			{times: 3},
			{times: 1, failure: standin.HTTPError},
		},
		standin.TraceResetAndDownloadAgain: {
			{times: 1, offer: "4593.2.8"},
			{times: 1, reset: true, offer: "4593.2.8"},
			{times: 1, reset: true, offer: "4593.2.9", failure: standin.PayloadMissing},
			{times: 1, offer: "4593.2.9", failure: standin.DownloadFails},
			{times: 1, offer: "4593.2.9"},
			{times: 2, reset: true, offer: "4593.2.8"}, // the second check only repeats the signal
		},
	} {
		t.Run(string(trace), func(t *testing.T) {
			h := start(t, standin.Config{NoLocksmithd: true})
			l := listen(t, h)
			assert.NoError(t, h.RestartUpdateEngine()) // each trace begins with the signal of the daemon's start
			for _, scene := range scenes {
				if scene.reset {
					assert.NoError(t, h.ResetStatus())
				}
				h.Offer(scene.offer)
				h.FailChecks(scene.failure)
				for range scene.times {
					assert.NoError(t, h.Check())
				}
			}

			var got, want []standin.Status
			for _, s := range l.heard() {
				got = append(got, s.Status)
			}
			lines, err := trace.Lines()
			assert.NoError(t, err)
			for _, line := range slices.DeleteFunc(lines, func(line standin.TraceLine) bool { return line.Forged }) {
				want = append(want, line.Status)
			}
			if got, want := outline(got), outline(want); got != want {
				t.Errorf("the stand-in sent\n%s\nand the real daemon\n%s", got, want)
			}
		})
	}
}

func TestReplaySendsEachLineAndSetsTheStatus(t *testing.T) {
	for trace, want := range map[standin.Trace]struct {
		lines, forged int
		checkAge      time.Duration
		staged        string
	}{
		standin.TraceFailures:              {lines: 48, forged: 1, checkAge: 106 * time.Second},
		standin.TraceResetAndDownloadAgain: {lines: 36, checkAge: 471 * time.Second, staged: "4593.2.8"},
	} {
		t.Run(string(trace), func(t *testing.T) {
			h := start(t, standin.Config{NoLocksmithd: true})
			l := listen(t, h)
			var daemon string
			assert.NoError(t, l.conn.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, engineName).Store(&daemon))

			began, status, lines, forged := time.Now().Truncate(time.Second), l.status(), 0, 0
			assert.NoError(t, h.Replay(trace, func(line standin.TraceLine) error {
				lines++
				switch {
				case line.Forged:
					forged++
				case line.Operation == updateengine.ReportingError:
					status = standin.Status{LastChecked: line.LastChecked, Operation: updateengine.Idle, Version: standin.NoVersion}
				default:
					status = line.Status
				}
				if heard := l.heard(); len(heard) != 1 || heard[0].Status != line.Status || (heard[0].sender != daemon) != line.Forged {
					return fmt.Errorf("heard %+v, where the daemon is %s", heard, daemon)
				}
				if got := l.status(); got != status {
					return fmt.Errorf("the status is %+v, want %+v", got, status)
				}
				if staged := status.Operation == updateengine.UpdatedNeedReboot; exists(h, standin.UpdateCompleted) != staged {
					return errors.New("the daemon's marker does not match its status")
				}
				return nil
			}))

			assert.Equal(t, "lines", lines, want.lines)
			assert.Equal(t, "forged lines", forged, want.forged)
			assert.Equal(t, "staged version", h.Staged(), want.staged)
			assert.Equal(t, "reboot-required exists", exists(h, standin.RebootRequired), want.staged != "")
			if end := time.Unix(status.LastChecked, 0).Add(want.checkAge); end.Before(began) || end.After(time.Now()) {
				t.Errorf("the trace ends at %s, in a replay that began at %s", end, began)
			}
		})
	}
}

func TestLocksmithdBelievesTheForgedLine(t *testing.T) {
	h := start(t, standin.Config{})
	assert.NoError(t, h.Replay(standin.TraceFailures, func(line standin.TraceLine) error {
		assert.Equal(t, fmt.Sprint("shutting down after line ", line.Number), h.ShuttingDown(), line.Forged)
		return nil
	}))
}
