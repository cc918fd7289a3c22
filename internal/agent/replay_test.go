package agent_test

import (
	"strings"
	"testing"

	"github.com/rota/rota/pkg/updateengine"
	"github.com/rota/rota/test/standin"
)

func TestTheReportFollowsTheRealDaemonsTraces(t *testing.T) {
	for trace, stages := range map[standin.Trace]bool{standin.TraceFailures: false, standin.TraceResetAndDownloadAgain: true} {
		t.Run(string(trace), func(t *testing.T) {
			r := newRig(t)
			r.start()
			r.awaitReport(`"mode":"true"`)
			r.must(r.host.Replay(trace, func(line standin.TraceLine) error {
				switch {
				case line.Forged || line.Operation == updateengine.Idle:
					r.awaitReport(`"updater":"idle"`)
				case line.Operation == updateengine.Downloading:
					r.awaitReport(`"updater":"downloading"`)
				case line.Operation == updateengine.UpdatedNeedReboot:
					r.awaitReport(`"need":"update"`, `"staged":"`+line.Version+`"`)
				}
				return nil
			}))

			// A new mask makes the agent write once more, after the last signal.
			r.host.SetFaults(standin.Faults{RebootDoesNothing: true})
			r.must(r.host.StartUnit(standin.Locksmithd))
			if report := r.awaitReport(`"remasks":1`); strings.Contains(report, `"need"`) != stages {
				t.Errorf("the report at the end is %s", report)
			}
		})
	}
}
