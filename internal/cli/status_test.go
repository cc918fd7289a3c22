package cli_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/rota/rota/internal/cli"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func TestStatusForProgramsLosesNothing(t *testing.T) {
	want := protocol.Status{State: protocol.StateRolling, Summary: "no", Nodes: []protocol.NodeStatus{
		{Name: "a", Phase: protocol.Idle, Reason: protocol.UpToDate, Message: "No reboot is needed.", Version: "2.10"},
		{
			Name: "worker-b", Phase: protocol.Draining, Reason: protocol.DisruptionBudget, Message: "100% of <web>: # must stay.",
			Version: "1.0.0", Staged: "2.0.0", Since: time.Now().Add(-20 * time.Hour).Truncate(time.Second),
		},
	}}
	i := newInstall(t)
	i.lead("coordinator", time.Now())
	i.publish(want.Encode())

	var fromJSON, fromYAML protocol.Status
	assert.NoError(t, json.Unmarshal([]byte(i.rota("status", "-o", "json").prints(`"stale": false`, `"paused": false`).stdout), &fromJSON))
	assert.NoError(t, yaml.Unmarshal([]byte(i.rota("status", "-o", "yaml").prints("stale: false\n").stdout), &fromYAML))
	if diff := cmp.Diff(want, fromJSON) + cmp.Diff(want, fromYAML); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestStatusWithNoNodes(t *testing.T) {
	i := newInstall(t)
	i.publish(protocol.Status{}.Encode())
	i.rota("status").prints("kubectl rota opt-in NODE")
	i.rota("status", "-o", "json").prints(`"nodes": []`)
}

func TestStatusKeepsControlCharactersFromTheTerminal(t *testing.T) {
	condition, text := protocol.Condition{Reason: hostile, Message: hostile}, hostile
	i := newInstall(t)
	i.lead("coordinator", time.Now())
	i.addNode("a", managed, pairs{protocol.KeyTurn: protocol.Turn{
		ID: hostile, Phase: protocol.Done, Outcome: hostile, Request: &text, Cause: &condition, From: hostile, Target: hostile,
	}.Encode()})
	i.publish(protocol.Status{State: hostile, Summary: hostile, Blockers: []protocol.Condition{condition}, Nodes: []protocol.NodeStatus{
		{Name: hostile, Phase: hostile, Reason: hostile, Message: hostile, Version: hostile, Staged: hostile, Turn: hostile},
		{Name: "a", OtherReasons: []protocol.Condition{condition}, Warnings: []string{hostile}, OS: hostile, OSVersion: hostile},
	}}.Encode())
	for _, format := range []string{"", "wide", "json", "yaml"} {
		i.rota("status", "-o", format).prints("a ]0;x b 2J c")
		i.rota("status", "a", "-o", format).prints("a ]0;x b 2J c")
	}
}

func TestStatusSaysWhyThereIsNone(t *testing.T) {
	i := newInstall(t)
	i.rota("status").fails("no status yet: no coordinator has run in namespace " + i.Namespace)
	i.rota("status", "--as", "has-no-role").fails(`"has-no-role" cannot get resource "configmaps"`)
	i.lead("coordinator", time.Now())
	i.rota("status").fails("no status yet: the coordinator is running")
	i.publish([]byte("edited by hand"))
	i.rota("status").fails("cannot read ConfigMap "+i.Namespace+"/rota-status", "delete it")
}

func TestStatusSaysFirstThatNoCoordinatorKeepsItFresh(t *testing.T) {
	for want, holder := range map[string]string{"no coordinator has been heard from for 20h": "crashed", "no coordinator is running": ""} {
		t.Run(want, func(t *testing.T) {
			i := newInstall(t)
			i.publish(protocol.Status{State: protocol.StateIdle, Summary: "All is well."}.Encode())
			i.lead(holder, time.Now().Add(-20*time.Hour))
			if out := i.rota("status").stdout; !strings.HasPrefix(out, "Unknown: "+want) || strings.Contains(out, "All is well") {
				t.Errorf("got %s", out)
			}
			i.rota("status", "-o", "json").prints(`"stale": true`, `"state": "Unknown"`, want)
		})
	}
}

func TestStatusGoesByTheClustersClock(t *testing.T) {
	clusterTime := time.Now().Add(-20 * time.Hour)
	i := newInstall(t)
	i.lead("coordinator", clusterTime)
	i.publish(protocol.Status{Nodes: []protocol.NodeStatus{{Name: "a", Phase: protocol.Draining, Since: clusterTime.Add(-4*time.Hour - time.Second)}}}.Encode())

	target, err := url.Parse(i.Config.Host)
	assert.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(i.Config)
	assert.NoError(t, err)
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Header.Set("Date", clusterTime.UTC().Format(http.TimeFormat))
		return nil
	}
	server := httptest.NewServer(proxy)
	defer server.Close()

	i.rota("status", "--server", server.URL).prints("Draining 4h")
	i.rota("status", "--server", server.URL, "-o", "json").prints(`"stale": false`)
}

func TestWatchRedrawsOnATerminalAndHeedsNoColor(t *testing.T) {
	i := newInstall(t)
	i.lead("coordinator", time.Now())
	i.publish(protocol.Status{State: protocol.StateIdle, Summary: "All is well."}.Encode())
	t.Setenv("TERM", "xterm")
	for noColor, want := range map[string]string{
		"":  "\x1b[2J\x1b[H\x1b[2K\x1b[32mIdle: All is well.\x1b[0m\r\n",
		"1": "\x1b[2J\x1b[H\x1b[2KIdle: All is well.\r\n",
	} {
		t.Setenv("NO_COLOR", noColor)
		terminal, tty, err := pty.Open()
		assert.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			defer tty.Close()
			cli.Run(ctx, "", []string{"status", "--watch", "--kubeconfig", i.Kubeconfig, "-n", i.Namespace}, tty, tty)
		}()
		if got, _ := bufio.NewReader(terminal).ReadString('\n'); got != want {
			t.Errorf("NO_COLOR=%s: got %q, want %q", noColor, got, want)
		}
		stop()
		_, _ = io.Copy(io.Discard, terminal) // ends in an error when the command has ended
		assert.NoError(t, terminal.Close())
	}
}

func TestAPipedWatchPrintsEachChangeAndOutlivesTheStatus(t *testing.T) {
	i := newInstall(t)
	i.lead("coordinator", time.Now())
	node := protocol.NodeStatus{Name: "a", Phase: protocol.Idle, Reason: protocol.Held, Message: hostile}
	i.publish(protocol.Status{State: protocol.StateHalted, Summary: "Held.", Nodes: []protocol.NodeStatus{node}}.Encode())

	pipe, out := io.Pipe()
	defer pipe.Close()
	go func() {
		defer out.Close()
		cli.Run(t.Context(), "", []string{"status", "-w", "--kubeconfig", i.Kubeconfig, "-n", i.Namespace}, out, out)
	}()
	lines := bufio.NewScanner(pipe)
	expect := func(want string) {
		t.Helper()
		lines.Scan()
		if _, got, _ := strings.Cut(lines.Text(), "Z "); !strings.HasPrefix(got, want) {
			t.Fatalf("got %q, want %q", lines.Text(), want)
		}
	}
	expect("Halted: Held.")
	expect("a Idle Held: a ]0;x b 2J c")
	assert.NoError(t, i.Client.CoreV1().ConfigMaps(i.Namespace).Delete(t.Context(), protocol.StatusMapName, metav1.DeleteOptions{}))
	expect("Unknown: no status yet")
	node.Phase, node.Reason = protocol.Draining, protocol.InProgress
	i.publish(protocol.Status{State: protocol.StateRolling, Summary: "Going.", Nodes: []protocol.NodeStatus{node}}.Encode())
	expect("Rolling: Going.")
	expect("a Draining InProgress")
}

func TestTheContextsNamespaceIsNotRotas(t *testing.T) {
	i := newInstall(t)
	config, err := clientcmd.LoadFromFile(i.Kubeconfig)
	assert.NoError(t, err)
	config.Contexts[config.CurrentContext].Namespace = "shop"
	path := filepath.Join(t.TempDir(), "kubeconfig")
	assert.NoError(t, clientcmd.WriteToFile(*config, path))

	run(t, "status", "--kubeconfig", path).fails("in namespace rota-system")
}

func TestWaitDoesNotTrustAStatusThatLags(t *testing.T) {
	i := newInstall(t)
	i.lead("coordinator", time.Now())
	i.addNode("a", managed, pairs{protocol.KeyRequest: "firmware"})
	i.publish(protocol.Status{Nodes: []protocol.NodeStatus{{Name: "a", Phase: protocol.Idle, Reason: protocol.UpToDate}}}.Encode())
	result := i.rota("wait", "--timeout", "1ms")
	result.expect(3, result.stderr, []string{"1 node not done: a"})
}

func TestPlanWorksBeforeACoordinatorHasRun(t *testing.T) {
	i := newInstall(t)
	i.addNode("a", managed, pairs{protocol.KeyRequest: "firmware", protocol.KeyHold: hostile})
	i.rota("plan").prints("no coordinator has run", "for the default policy", "Held: ", "a ]0;x b 2J c")
	i.rota("plan", "-o", "json").prints(`"goes": false`, "a ]0;x b 2J c")
}
