// The tests here write by hand what a coordinator would. The scripts that run the
// built plugin against a live one are in test/lab/testdata/script, where they share
// that package's control planes; test/lab/plugin_test.go lists their commands.

package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cli"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// hostile is text that would retitle and clear a terminal, and forge a line.
const hostile = "a\x1b]0;x\x07b\u009b2J\x7f\u202e\r\n\tc"

// A transcript is what one command did.
type transcript struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

func run(t *testing.T, args ...string) transcript {
	t.Helper()
	var stdout, stderr strings.Builder
	code := cli.Run(t.Context(), "1.2.3", args, &stdout, &stderr)
	if all := stdout.String() + stderr.String(); strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("control characters reached the terminal: %q", all)
	}
	return transcript{t, code, stdout.String(), stderr.String()}
}

func (r transcript) expect(code int, output string, parts []string) transcript {
	r.t.Helper()
	for _, part := range parts {
		if r.code != code || !strings.Contains(output, part) {
			r.t.Errorf("want exit %d and %q, got exit %d\nstdout: %s\nstderr: %s", code, part, r.code, r.stdout, r.stderr)
		}
	}
	return r
}

func (r transcript) prints(parts ...string) transcript {
	r.t.Helper()
	return r.expect(0, r.stdout, parts)
}

func (r transcript) warns(parts ...string) {
	r.t.Helper()
	r.expect(0, r.stderr, parts)
}

func (r transcript) fails(parts ...string) {
	r.t.Helper()
	r.expect(1, r.stderr, parts)
}

// install is a real API server on which the test writes what a coordinator would.
type install struct {
	*lab.Cluster
	t *testing.T
}

func newInstall(t *testing.T) install { return install{labtest.Cluster(t), t} }

func (i install) rota(args ...string) transcript {
	i.t.Helper()
	return run(i.t, append(args, "--kubeconfig", i.Kubeconfig, "--namespace", i.Namespace)...)
}

func (i install) publish(packed []byte) {
	i.t.Helper()
	_, err := i.Client.CoreV1().ConfigMaps(i.Namespace).Create(i.t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.StatusMapName},
		BinaryData: map[string][]byte{protocol.StatusKey: packed},
	}, metav1.CreateOptions{})
	assert.NoError(i.t, err)
}

// lead writes a leader Lease that is good for an hour from its renewal.
func (i install) lead(holder string, renewed time.Time) {
	i.t.Helper()
	_, err := i.Client.CoordinationV1().Leases(i.Namespace).Create(i.t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.LeaderLease},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &holder, RenewTime: new(metav1.NewMicroTime(renewed)), LeaseDurationSeconds: new(int32(3600)),
		},
	}, metav1.CreateOptions{})
	assert.NoError(i.t, err)
}

func TestVersionNeedsNoCluster(t *testing.T) {
	run(t, "version").prints("kubectl-rota 1.2.3\n")
	run(t, "--version").prints("kubectl-rota 1.2.3\n")
}

func TestABadCommandLineGetsOneLine(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "kubeconfig")
	assert.NoError(t, os.WriteFile(broken, []byte("clusters: [\n"), 0o600))
	for want, args := range map[string][]string{
		"Did you mean this? status":              {"stauts"},
		"--wide; see kubectl rota status --help": {"status", "--wide"},
		`use one of wide, json, yaml`:            {"status", "-o", "xml"},
		"name at least one node":                 {"request"},
		"Did you mean this? request":             {"reboot"},
		"--all cannot be combined":               {"cancel", "a", "--all"},
		"not both":                               {"hold", "a", "-l", "b=c"},
		"--selector \"\"":                        {"opt-out", "-l", ""},
		"kubectl rota hold NODE":                 {"pause", "a"},
		"name one node or one turn":              {"release"},
		"use none, client or server":             {"resume", "--dry-run=maybe"},
		`--min-version "" is not a version`:      {"request", "a", "--min-version", ""},
		`"latest" is not a version`:              {"request", "a", "--min-version", "latest"},
		"--timeout needs --wait":                 {"request", "a", "--timeout", "1h"},
		"--timeout is negative":                  {"test-notify", "--timeout", "-1s"},
		"give the reason in a few words":         {"request", "a", "--reason", "Off"},
		"shorten it to 400":                      {"request", "a", "--reason", strings.Repeat("é", 401)},
		"reading the kubeconfig":                 {"status"},
	} {
		result := run(t, append(args, "--kubeconfig", broken)...)
		result.fails(want)
		if strings.Count(result.stderr, "\n") != 1 {
			t.Errorf("%v: not one line: %q", args, result.stderr)
		}
	}
}
