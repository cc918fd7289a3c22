package agent_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
)

// awaitEngine waits for a report whose first source, update-engine, passes a test.
func (r *rig) awaitEngine(what string, holds func(protocol.Source) bool) {
	r.t.Helper()
	labtest.Await(r.t, func() error {
		text := r.awaitReport()
		report, err := protocol.DecodeReport(text)
		if err == nil && !holds(report.Sources[0]) {
			return fmt.Errorf("want %s in the report %s", what, text)
		}
		return err
	})
}

// replay starts an agent, and has update-engine send it the signals of a trace of the real daemon.
func replay(t *testing.T, trace standin.Trace, after func(*rig, standin.TraceLine)) *rig {
	r := newRigOn(t, standin.Config{NoLocksmithd: true})
	r.start()
	r.awaitReport(`"mode":"true"`)
	r.must(r.host.Replay(trace, func(line standin.TraceLine) error {
		after(r, line)
		return nil
	}))
	return r
}

// The trace has failed checks, three failed downloads, more failed checks, three good
// checks and a last one that fails. The agent gets them at full speed, but for one stop.
func TestTheRealDaemonsFailuresAreCounted(t *testing.T) {
	var errorsWithVersion, errorsSince int
	r := replay(t, standin.TraceFailures, func(r *rig, line standin.TraceLine) {
		switch {
		case line.Operation != updateengine.ReportingError:
		case line.Version != "0.0.0" && line.Version != "":
			errorsWithVersion++
		case errorsWithVersion == 3:
			if errorsSince++; errorsSince == 1 {
				r.awaitEngine("three failed downloads", func(s protocol.Source) bool { return s.FailedDownloads == 3 && s.CheckFailed })
			}
		}
	})
	if errorsSince == 0 {
		t.Fatal("the trace does not have the three failed downloads")
	}
	r.awaitEngine("a good check and then a failed one", func(s protocol.Source) bool {
		return s.FailedDownloads == 0 && s.CheckFailed && !s.Checked.IsZero()
	})

	// The trace ends with a signal that another program forged. A real install shows that the agent is past it.
	r.must(r.host.HoldAt(standin.AtDownloading))
	r.host.Offer("9999.0.0")
	r.must(r.host.Check())
	r.awaitEngine("a download, and nothing staged", func(s protocol.Source) bool { return s.Incoming == "9999.0.0" && !s.Staged })
}

func TestTheRealDaemonsInstallsAreReported(t *testing.T) {
	var stagings int
	replay(t, standin.TraceResetAndDownloadAgain, func(r *rig, line standin.TraceLine) {
		version := protocol.Version(line.Version)
		switch line.Operation {
		case updateengine.UpdateAvailable, updateengine.Downloading, updateengine.Finalizing:
			r.awaitEngine("the incoming "+line.Version, func(s protocol.Source) bool { return s.Installing && s.Incoming == version && s.Need == "" })
		case updateengine.UpdatedNeedReboot:
			stagings++
			r.awaitEngine("the staged "+line.Version, func(s protocol.Source) bool {
				return s.Need == protocol.NeedUpdate && s.Target == version && !s.Installing && s.FailedDownloads == 0
			})
		default:
		}
	})
	if stagings == 0 {
		t.Error("the trace stages nothing")
	}
}

func TestARoutineCheckLeavesTheReportAsItIs(t *testing.T) {
	r := newRig(t)
	r.must(r.host.Check())
	r.start()
	before := r.awaitReport(`"mode":"true"`, `"checked"`)

	// Each new mask makes the agent write, which shows what it has made of the check so far.
	for i, step := range []func() error{func() error { return errors.Join(r.host.HoldAt(standin.AtChecking), r.host.Check()) }, r.host.Resume} {
		r.must(step())
		r.must(r.host.StartUnit(standin.Locksmithd))
		count := fmt.Sprintf(`,"remasks":%d`, i+1)
		if got := strings.Replace(r.awaitReport(count, `"mode":"true"`), count, "", 1); got != before {
			t.Errorf("the report has changed from\n%s to\n%s", before, got)
		}
	}
}
