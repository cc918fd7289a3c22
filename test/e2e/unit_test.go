//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/lab"
)

const (
	agentUnit   = "rota-node-agent.service"
	agentConfig = "/etc/rota/node-agent.yaml"
	localUnits  = "/etc/systemd/system/"
)

// shipped reads a file of systemd/.
func shipped(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("../../systemd/" + name)
	must(t, err)
	return string(content)
}

func (s *story) write(node *cluster.Node, path, content string) {
	s.t.Helper()
	s.run(node, "sh", "-c", `printf %s "$1" >"$0"`, path, content)
}

// verify also fails on what systemd-analyze only warns of, such as an unknown key.
func (s *story) verify(node *cluster.Node, unit string) {
	s.t.Helper()
	equal(s.t, "complaints about "+unit, s.run(node, "sh", "-c", `systemd-analyze verify --man=no "$0" 2>&1`, localUnits+unit), "")
}

// awaitOutput waits for a command in the node to print something.
func (s *story) awaitOutput(node *cluster.Node, mention string, command ...string) {
	s.t.Helper()
	s.Await(func() error {
		got, err := node.Run(s.Context(), command...)
		if err == nil && !strings.Contains(got, mention) {
			return fmt.Errorf("%s on %s printed %q, want %q", command, node.Name, got, mention)
		}
		return err
	})
}

func (s *story) awaitStatusLine(node *cluster.Node, mention string) {
	s.t.Helper()
	s.awaitOutput(node, mention, "systemctl", "show", "--property=StatusText", agentUnit)
}

func (s *story) agentProperty(node *cluster.Node, name string) string {
	s.t.Helper()
	return s.run(node, "systemctl", "show", "--value", "--property="+name, agentUnit)
}

func TestHostUnitWaitsRollsAndSharesTheHostWithAPod(t *testing.T) {
	s := start(t, cluster.Options{Nodes: 2, Files: map[string]string{
		localUnits + agentUnit: shipped(t, agentUnit),
		agentConfig:            shipped(t, "node-agent.yaml"),
	}})
	late, other := s.Nodes[0], s.Nodes[1]
	for _, node := range s.Nodes {
		s.run(node, "install", "/opt/e2e/node-agent", "/opt/bin/rota-node-agent")
	}
	s.verify(other, agentUnit)
	s.run(other, "systemctl", "enable", "--now", agentUnit)

	t.Log("the unit starts on a host that has not joined")
	const kubeconfig = "/var/lib/kubelet/kubeconfig"
	s.run(late, "systemctl", "stop", "kubelet")
	s.kubectl("delete", "node", late.Name)
	s.write(late, agentConfig, "kubeconfig: "+kubeconfig)
	s.run(late, "systemctl", "enable", "--now", agentUnit) // returns once it is ready
	s.awaitStatusLine(late, "Waiting for a kubeconfig")
	s.run(late, "sh", "-c", `sed 's/token: .*/token: expired/' /etc/kubernetes/kubelet.conf >"$0"`, kubeconfig)
	s.awaitStatusLine(late, "Waiting for the API")
	s.run(late, "cp", "/etc/kubernetes/kubelet.conf", kubeconfig)
	s.awaitStatusLine(late, "Waiting for kubelet to register Node "+late.Name)
	s.run(late, "systemctl", "start", "kubelet")
	s.awaitStatusLine(late, "Leaving the host alone")
	s.Must(s.checkLocksmithd(late, "loaded", "active"))
	equal(t, "restarts of the unit", s.agentProperty(late, "NRestarts"), "0")
	s.awaitOutput(late, "level=WARN", "journalctl", "--unit="+agentUnit, "--priority=warning")

	t.Log("a roll with no DaemonSet, and no rights for its account")
	s.kubectl("apply", "--filename", s.Manifests(cluster.RotaImage), "--selector=app.kubernetes.io/name!="+agent)
	s.kubectl("delete", "clusterrolebinding", agent)
	s.Must(s.SetPolicy(s.Context(), lab.QuickPolicy))
	s.manage(s.Nodes...)
	s.stage(s.Nodes...)
	s.expectUpdated()
	equal(t, "agent pods", len(s.pods(agent)), 0)

	t.Log("a pod stands by, and takes over")
	fed := s.agentProperty(late, "WatchdogTimestampMonotonic")
	s.apply(cluster.RotaImage)
	s.awaitRollout()
	podLog := []string{"sh", "-c", "cat /var/log/pods/*_" + agent + "-*/*/*.log"}
	s.awaitOutput(other, "Standing by", podLog...)
	equal(t, "the pod has worked beside the unit", strings.Contains(s.run(other, podLog...), "Found the Node"), false)
	s.run(other, "systemctl", "stop", agentUnit)
	s.kubectl("rota", "request", other.Name)
	s.awaitReboots(other, 2)
	s.awaitStatusLine(other, protocol.KeyManaged+"=true")
	s.awaitCordon(other, false)

	t.Log("a pod at work makes way")
	s.run(late, "systemctl", "is-active", agentUnit)
	s.Await(func() error {
		if s.agentProperty(late, "WatchdogTimestampMonotonic") == fed {
			return fmt.Errorf("the watchdog on %s has not been fed since %s", late.Name, fed)
		}
		return nil
	})
	s.run(late, "systemctl", "stop", agentUnit)
	s.awaitOutput(late, "Found the Node", podLog...)
	s.run(late, "systemctl", "start", agentUnit)
	s.awaitStatusLine(late, protocol.KeyManaged+"=true")
	equal(t, "times that the pod has stood by", strings.Count(s.run(late, podLog...), "Standing by"), 2)
	s.Must(s.History().CheckWentDown(late.Name, other.Name, other.Name))
}
