package host

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/rota/rota/test/assert"
)

// The real programs are in test/e2e. These tests are of answers that those runs do not bring about.

func TestAScriptsPartsSurviveWhateverTheyPrint(t *testing.T) {
	root := Root(t.TempDir()).with(t, "/run/other", "")
	shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", scriptHead+`part quiet true
part "no newline" printf '0\n1'
part fails sh -c 'echo why >&2; exit 3'
part missing rota-no-such-program`)
	shell.Dir = string(root)
	assert.NoError(t, shell.Run())
	output, err := root.read("/" + scriptOutput)
	assert.NoError(t, err)
	found, err := parseParts(output)
	assert.NoError(t, err)
	assert.Equal(t, "quiet", found["quiet"] == part{}, true)
	assert.Equal(t, "no newline", found["no newline"].text, "0\n1")
	assert.Equal(t, "fails", found["fails"].err("it").Error(), "it exited with status 3 on the host (why)")
	assert.Equal(t, "missing", found["missing"].missing(), true)

	if _, err := parseParts(output[:strings.LastIndex(output, "\x1e")]); err == nil {
		t.Error("an output that is cut short was read")
	}
}

func TestOstreesDeployments(t *testing.T) {
	next, booted := strings.Repeat("a", 64), strings.Repeat("b", 64)
	status := func(flag string) part {
		return part{text: "  fedora-coreos " + next + ".1" + flag + "\n    origin: <unknown origin type>\n" +
			"* fedora-coreos " + booted + ".0\n    Version: 41.1\n    Pinned: yes\n    GPG: Signature made Tue 05 Jan 2027\n"}
	}
	const byChecksum = "0+sha256.aaaaaaaaaaaa"
	noLock := part{status: 1}
	for name, test := range map[string]struct {
		found parts
		want  Deployment
	}{
		"staged":            {parts{"status": status(" (staged)"), "lock": noLock}, Deployment{Version: byChecksum, Staged: true}},
		"locked by a file":  {parts{"status": status(" (staged)"), "lock": {}}, Deployment{Version: byChecksum, Staged: true, Locked: true}},
		"already finalized": {parts{"status": status(" (pending)"), "lock": {}}, Deployment{Version: byChecksum}},
		"an image": {parts{"status": status(" (pending)"), next: {text: "'sha256:" + strings.Repeat("c", 64) + "'\n" + `'{"Labels":{"org.opencontainers.image.version":"42.2"}}'`}},
			Deployment{Version: "42.2+sha256.cccccccccccc"}},
	} {
		got, err := parseOstree(test.found)
		assert.NoError(t, err)
		test.want.ID = DeploymentID(next + ".1")
		assert.Equal(t, name, got.Next(), test.want)
		assert.Equal(t, name, got.Booted().Version, "41.1")
	}
	for _, unusable := range []part{{text: "No deployments.\n"}, {text: "error: loading sysroot", status: 1}, {status: statusNotFound}} {
		if got, err := parseOstree(parts{"status": unusable}); err == nil {
			t.Errorf("%+v gave %+v", unusable, got)
		}
	}
}

func TestBootcsCommand(t *testing.T) {
	shown := func(command string) string {
		return "{ path=/usr/bin/bootc ; argv[]=" + command + " ; ignore_errors=no ; pid=0 }\n"
	}
	for text, want := range map[string]BootcCommand{
		"":                                      BootcStages,
		shown("/usr/bin/bootc upgrade --quiet"): BootcStages,
		shown("/usr/bin/bootc upgrade --apply --quiet"):                            BootcShipped,
		shown("/usr/bin/bootc upgrade --apply --soft-reboot=auto"):                 BootcCustom,
		shown("/usr/bin/bootc upgrade --apply --quiet") + shown("/usr/bin/report"): BootcCustom,
	} {
		assert.Equal(t, text, parseBootcCommand(parts{"bootc": {text: text}}), want)
	}
}

func TestZincatisMetrics(t *testing.T) {
	got := parseZincati(parts{"zincati": {text: `# HELP zincati_cincinnati_update_checks_total Total number of checks.
zincati_cincinnati_update_checks_total 12
zincati_cincinnati_update_checks_errors_total{kind="client_failed_request"} 3
zincati_cincinnati_update_checks_errors_total{kind="generic_http_503"} 2
zincati_rpm_ostree_deploy_failures_total 1
zincati_update_agent_updates_enabled 1
zincati_updates_strategy_mode{strategy="periodic"} 1
`}})
	assert.Equal(t, "metrics", *got, Zincati{Enabled: true, GoodChecks: 7, FailedChecks: 5, FailedDeploys: 1})
	assert.Equal(t, "no socket", parseZincati(parts{"zincati": {text: "socat: No such file", status: 1}}), nil)
}

func TestSysupdatesAnswers(t *testing.T) {
	pending := part{text: "Newest installed version '7' is newer than booted version '6'.\n"}
	for want, found := range map[string]parts{
		"&{7 false} false": {"pending": pending, "entries": {text: `[{"version":"7","triesLeft":1},{"version":"5","triesLeft":0}]`}},
		"&{7 true} false":  {"pending": pending, "entries": {text: `[{"version":"7","triesLeft":0},{"version":"6"}]`}},
		"&{ false} false":  {"pending": {text: "Newest installed version '5' is older than booted version '6'.\n", status: 1}},
		"<nil> false":      {"pending": {text: "No transfer definitions found.\n", status: 1}},
		"<nil> true":       {"pending": {text: "Failed to open /dev/sda: No such device\n", status: 1}},
	} {
		got, err := parseSysupdate(found)
		assert.Equal(t, found["pending"].text, fmt.Sprint(got, err != nil), want)
	}
}

func TestAnErrorOfDnfIsNoAnswer(t *testing.T) {
	if got, err := parseDnf(parts{"needs-restarting": {text: "Error: rpmdb open failed\n", status: 1}}); err == nil || !strings.Contains(err.Error(), "rpmdb open failed") {
		t.Errorf("got %+v and %v", got, err)
	}
	got, err := parseDnf(parts{
		"needs-restarting": {text: "No such command: needs-restarting. Please use /usr/bin/dnf --help\n", status: 1},
		"kernel":           {text: "/boot/vmlinuz-5.14.0-503.el9.x86_64\n"},
		"automatic":        {text: "[commands]\r\napply_updates = no\r\n\r\n# reboot = when-needed\r\nreboot = never\r\napply_updates=True\r\n"},
	})
	assert.NoError(t, err)
	if !got.NoPlugin || got.Needed || !got.Applies || got.Reboots || got.Loader.Next != "5.14.0-503.el9.x86_64" {
		t.Errorf("got %+v", got)
	}
}
