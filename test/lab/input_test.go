package lab_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
)

func TestBadStartEndsWithOneClearLine(t *testing.T) {
	s := start(t, 1)
	garbled := filepath.Join(t.TempDir(), "garbled")
	s.Must(os.WriteFile(garbled, []byte("clusters: [\n"), 0o600))
	good, root := "--kubeconfig="+s.Kubeconfig, "--host-root="+s.Nodes[0].Host.Root()

	for _, tc := range []struct {
		program lab.Program
		args    []string
		mention string
	}{
		{lab.Agent, []string{good, root, "--nodename=node-1"}, "--nodename"},
		{lab.Agent, []string{good, root}, "--node-name"},
		{lab.Agent, []string{good, root, "--node-name=Not A Name"}, "Not A Name"},
		{lab.Agent, []string{good, root, "--node-name=node-9"}, "node-9"},
		{lab.Agent, []string{"--kubeconfig=absent", root, "--node-name=node-1"}, "absent"},
		{lab.Agent, []string{"--kubeconfig=" + garbled, root, "--node-name=node-1"}, garbled},
		{lab.Coordinator, []string{good, "--listen=127.0.0.1:0", "--log-format=xml"}, "xml"},
		{lab.Coordinator, []string{good, "--listen=127.0.0.1:port"}, "--listen"},
		{lab.Coordinator, []string{"--kubeconfig=absent", "--listen=127.0.0.1:0"}, "absent"},
		{lab.Coordinator, []string{"--kubeconfig=" + garbled, "--listen=127.0.0.1:0"}, garbled},
		{lab.Plugin, []string{"--kubeconfig=absent", "status"}, "absent"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		cmd := s.Command(ctx, tc.program, tc.args...)
		out, _ := cmd.CombinedOutput() // judged by the exit code
		cancel()
		line, code := strings.TrimSpace(string(out)), cmd.ProcessState.ExitCode()
		if code < 1 || strings.Contains(line, "\n") || !strings.Contains(line, tc.mention) {
			t.Errorf("%s %q: want a failure with one line that names %q, got exit code %d and:\n%s",
				tc.program, tc.args, tc.mention, code, out)
		}
	}
}

func TestBadPolicyAdmitsNothingAndShowsWhy(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]

	s.Must(s.SetPolicy(t.Context(), "minUptime: 0s\nsetleTime: 0s\n"))
	s.AwaitSummary("setleTime")
	s.Stage(node)
	s.AwaitReason(node, protocol.InvalidConfig, "setleTime")

	s.Must(s.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace).
		Delete(t.Context(), protocol.ConfigMapName, metav1.DeleteOptions{}))
	s.AwaitReason(node, protocol.InvalidConfig, protocol.ConfigMapName, "does not exist")

	s.Must(s.SetPolicy(t.Context(), "{paused: true, minUptime: 0s}"))
	s.AwaitReason(node, protocol.Paused)
	assert.Equal(t, "turn", s.Object(node).Annotations[protocol.KeyTurn], "")

	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicy))
	s.ExpectRolled(node)
}

func TestUnreadableReportAffectsThatNodeAlone(t *testing.T) {
	s := start(t, 2)
	garbled, other := s.Nodes[0], s.Nodes[1]
	garbled.Agent().Kill()
	s.Annotate(garbled, protocol.KeyReport, `{"v":1,"bootID":[`)
	s.Annotate(garbled, protocol.KeyRequest, "please")

	s.Stage(other)

	s.ExpectRolled(other)
	s.AwaitReason(garbled, protocol.AgentUnavailable, "report")
	s.ExpectNeverCordoned(garbled)
}
