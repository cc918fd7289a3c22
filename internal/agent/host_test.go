package agent_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/test/standin"
)

var plainHost = standin.Config{NoLocksmithd: true, NoUpdateEngine: true}

func (r *rig) put(hostPath, content string) {
	path := filepath.Join(r.host.Root(), hostPath)
	r.must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.must(os.WriteFile(path, []byte(content), 0o644))
}

func (r *rig) awaitNoNeed() {
	r.await("the need to end", func() bool { return !strings.Contains(r.awaitReport(), `"need"`) })
}

func TestTheSentinelIsWatchedWhileItsDirectoryComesAndGoes(t *testing.T) {
	r := newRigOn(t, plainHost)
	r.config.Sentinel = "/run/a/b/reboot"
	r.put("etc/apt/apt.conf", `Unattended-Upgrade::Automatic-Reboot "true";`)
	r.start()
	kernel, err := host.Kernel()
	r.must(err)
	r.awaitReport(`"updater":"absent"`, `"version":"`+string(kernel), `"osVersion":"`+standin.DefaultVersion, `"rivals":["unattended-upgrades"]`)
	for range 2 {
		r.put("run/a/b/reboot", "")
		r.awaitReport(`"need":"sentinel"`)
		r.must(os.RemoveAll(filepath.Join(r.host.Root(), "run/a")))
		r.awaitNoNeed()
	}
}

func TestTheCheckCommandIsReported(t *testing.T) {
	for program, want := range map[string]string{"true": `"need":"check"`, "rota-no-such-program": `"source":"check-command"`} {
		t.Run(program, func(t *testing.T) {
			r := newRigOn(t, plainHost)
			r.config.Check = host.Command{program}
			r.start()
			if report := r.awaitReport(want); strings.Contains(report, `"need"`) == strings.Contains(report, `"fault"`) {
				t.Errorf("want either a need or a fault, got %s", report)
			}
		})
	}
}

func TestSignalsStillArriveAfterTheBusRestarts(t *testing.T) {
	r := newRig(t)
	r.start()
	r.awaitReport(`"mode":"true"`)
	r.must(r.host.StartUnit(standin.Locksmithd))
	r.awaitReport(`"remasks":1`)

	r.host.StopBus()
	r.awaitReport(`"source":"dbus"`)
	r.must(r.host.RestartBus())
	r.awaitReport(`"mode":"true"`, `"updater":"idle"`)
	r.must(r.host.StartUnit(standin.Locksmithd))
	r.awaitReport(`"remasks":2`)
}

func TestADeniedStatusCallIsAFaultUntilItIsAllowed(t *testing.T) {
	r := newRig(t)
	r.host.SetFaults(standin.Faults{StatusDenied: true})
	r.start()
	r.awaitReport(`"updater":"unknown"`, `"source":"update-engine"`, "Access denied")

	r.host.SetFaults(standin.Faults{})
	r.must(r.host.Stage("9999.0.0"))
	if report := r.awaitReport(`"staged":"9999.0.0"`); strings.Contains(report, "fault") {
		t.Errorf("the report is %s", report)
	}
}

func TestAnUpdateStagedWhileTheBusWasAwayIsFound(t *testing.T) {
	r := newRig(t)
	r.start()
	r.awaitReport(`"mode":"true"`)
	r.host.StopBus()
	r.awaitReport(`"updater":"unknown"`)
	r.must(r.host.Stage("9999.0.0")) // its signal is lost
	r.must(r.host.RestartBus())
	r.awaitReport(`"need":"update"`, `"staged":"9999.0.0"`)
}
