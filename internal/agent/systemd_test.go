package agent_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/test/tools"
)

const (
	systemdName = "org.freedesktop.systemd1"
	systemdPath = "/org/freedesktop/systemd1"
)

func TestAHostWhoseSystemdIsTooOldForScriptsHasNoFault(t *testing.T) {
	r := newRig(t)
	r.put("usr/lib/os-release", "ID=amzn\nID_LIKE=\"centos rhel fedora\"\nVERSION_ID=2\n")
	r.mockSystemd("", "").old.Store(true)
	r.start()
	if report := r.awaitReport(`"mode":"true"`); strings.Contains(report, "fault") || strings.Contains(report, "dnf") {
		t.Errorf("the report is %s", report)
	}
}

func TestACheckCommandOverItsTimeLimitIsAFault(t *testing.T) {
	r := newRig(t)
	mock := r.mockSystemd("", "")
	r.config.Check = host.Command{"needs-restarting"}
	r.start()
	if report := r.awaitReport(`"source":"check-command"`, "took more than 2m0s"); strings.Contains(report, `"need"`) {
		t.Errorf("the report is %s", report)
	}
	if limit := time.Duration(mock.startLimit.Load()) * time.Microsecond; limit != 2*time.Minute {
		t.Errorf("systemd was told to end the command after %s", limit)
	}
}

func TestAUnitThatDoesNotStopIsNotBlamedOnTheBus(t *testing.T) {
	agent.ShortenHostTimeout(t, 500*time.Millisecond)
	r := newRig(t)
	r.mockSystemd("locksmithd.service", "")
	r.start()
	r.awaitReport(`"source":"systemd"`, "stopping locksmithd.service", `"locksmithd.service":"running"`)
}

// The bus names the sender in its denial, and each try has a new connection.
func TestALastingDenialByTheBusReadsTheSameEachTime(t *testing.T) {
	r := newRig(t)
	r.mockSystemd("", `<deny send_destination="`+systemdName+`"/>`)
	r.start()
	first := r.awaitReport("Rejected send message")
	r.must(r.patch(`{"metadata":{"labels":{"rota/managed":"frozen"}}}`)) // which makes the agent read the units again
	r.put("etc/apt/apt.conf", `Unattended-Upgrade::Automatic-Reboot "true";`)
	later := r.awaitReport(`"rivals":["unattended-upgrades"]`)
	_, fault, _ := strings.Cut(first, `"fault":`)
	if fault, _, _ = strings.Cut(fault, "}"); !strings.Contains(later, fault) {
		t.Errorf("each try costs a write:\n%s\n%s", first, later)
	}
}

// oddSystemd does what the stand-in host does not. It has one unit of any name,
// which no job stops, and each of its transient units runs out of time.
type oddSystemd struct {
	conn       *dbus.Conn
	unit       string
	startLimit atomic.Uint64
	// old makes it refuse a transient unit, as systemd 219 does.
	old atomic.Bool
}

// mockSystemd moves the agent to a real bus of its own, with a rule added to the policy.
func (r *rig) mockSystemd(unit, rule string) *oddSystemd {
	daemon, err := tools.Find(r.t.Context(), tools.DBusDaemon)
	r.must(err)
	dir := r.socketDir()
	config := filepath.Join(dir, "bus.conf")
	r.must(os.WriteFile(config, fmt.Appendf(nil, `<busconfig><listen>unix:path=%s/socket</listen><policy context="default">
		<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>%s</policy></busconfig>`, dbus.EscapeBusAddressValue(dir), rule), 0o600))
	cmd := exec.CommandContext(r.t.Context(), daemon, "--config-file", config, "--nofork", "--nosyslog", "--print-address")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := cmd.StdoutPipe()
	r.must(err)
	r.must(cmd.Start())
	r.t.Cleanup(func() { _ = cmd.Wait() }) // it only ever ends by being killed
	address, _, err := bufio.NewReader(stdout).ReadLine()
	r.must(err)
	r.config.Bus = host.Bus(address)

	mock := &oddSystemd{unit: unit}
	mock.conn, err = dbus.Connect(string(address), dbus.WithContext(r.t.Context()))
	r.must(err)
	r.must(mock.conn.Export(mock, systemdPath, systemdName+".Manager"))
	r.must(mock.conn.ExportSubtree(mock, systemdPath+"/unit", "org.freedesktop.DBus.Properties"))
	_, err = mock.conn.RequestName(systemdName, dbus.NameFlagDoNotQueue)
	r.must(err)
	return mock
}

func (*oddSystemd) Subscribe() *dbus.Error { return nil }

func (*oddSystemd) Reload() *dbus.Error { return nil }

func (*oddSystemd) GetUnitFileState(string) (string, *dbus.Error) { return "enabled", nil }

func (*oddSystemd) MaskUnitFiles([]string, bool, bool) ([]systemd.MaskUnitFileChange, *dbus.Error) {
	return nil, nil
}

func (*oddSystemd) StopUnit(_, _ string) (dbus.ObjectPath, *dbus.Error) {
	return systemdPath + "/job/1", nil
}

func (s *oddSystemd) StartTransientUnit(name, _ string, properties []systemd.Property, _ []systemd.PropertyCollection) (dbus.ObjectPath, *dbus.Error) {
	if s.old.Load() {
		return "", &dbus.Error{Name: "org.freedesktop.DBus.Error.PropertyReadOnly", Body: []any{"Cannot set property SuccessExitStatus, or unknown property."}}
	}
	for _, property := range properties {
		if limit, ok := property.Value.Value().(uint64); ok && property.Name == "TimeoutStartUSec" {
			s.startLimit.Store(limit)
		}
	}
	const job = dbus.ObjectPath(systemdPath + "/job/2")
	if err := s.conn.Emit(systemdPath, systemdName+".Manager.JobRemoved", uint32(2), job, name, "failed"); err != nil {
		return "", dbus.MakeFailedError(err)
	}
	return job, nil
}

func (s *oddSystemd) GetAll(call dbus.Message, iface string) (map[string]any, *dbus.Error) {
	object, _ := call.Headers[dbus.FieldPath].Value().(dbus.ObjectPath)
	switch {
	case iface == systemdName+".Service": // the command caught SIGTERM, and exited with "needed"
		return map[string]any{"Result": "timeout", "ExecMainCode": int32(1), "ExecMainStatus": int32(0)}, nil
	case path.Base(string(object)) != systemd.PathBusEscape(s.unit):
		return map[string]any{"LoadState": "not-found", "ActiveState": "inactive"}, nil
	}
	return map[string]any{"LoadState": "loaded", "ActiveState": "active"}, nil
}
