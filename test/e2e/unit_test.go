//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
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
	assert.NoError(t, err)
	return string(content)
}

func (s *story) write(node *cluster.Node, path, content string) {
	s.t.Helper()
	s.run(node, "sh", "-c", `printf %s "$1" >"$0"`, path, content)
}

// verify also fails on what systemd-analyze only warns of, such as an unknown key.
func (s *story) verify(node *cluster.Node, unit string) {
	s.t.Helper()
	assert.Equal(s.t, "complaints about "+unit, s.run(node, "sh", "-c", `systemd-analyze verify --man=no "$0" 2>&1`, unit), "")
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

// runningAgent is what the unit's process says of its version, whatever is on the disk by now.
func (s *story) runningAgent(node *cluster.Node) string {
	s.t.Helper()
	return s.run(node, "/proc/"+s.agentProperty(node, "MainPID")+"/exe", "--version")
}

// dpkg returns the warnings too.
func (s *story) dpkg(node *cluster.Node, action, subject string) string {
	s.t.Helper()
	return s.run(node, "sh", "-c", `dpkg "$0" "$1" 2>&1 </dev/null`, action, subject)
}

// One host gets the deb. The other gets its files by hand, as one without dpkg would.
func TestHostUnitWaitsRollsAndSharesTheHostWithAPod(t *testing.T) {
	s := start(t, cluster.Options{Nodes: 2})
	late, packaged := s.Nodes[0], s.Nodes[1]
	s.dpkg(packaged, "--install", cluster.Current.Deb())
	s.verify(packaged, agentUnit)
	s.awaitStatusLine(packaged, "Leaving the host alone")
	assert.Equal(t, "agent of the deb", s.runningAgent(packaged), "node-agent "+string(cluster.Current))
	s.run(late, "sh", "-ec", `dpkg-deb --extract "$0" /tmp/deb; cd /tmp/deb
		install -D usr/bin/rota-node-agent /opt/bin/rota-node-agent
		install -D -m 644 etc/rota/node-agent.yaml /etc/rota/node-agent.yaml
		install -m 644 usr/lib/systemd/system/rota-node-agent.service /etc/systemd/system/`, cluster.Current.Deb())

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
	assert.Equal(t, "restarts of the unit", s.agentProperty(late, "NRestarts"), "0")
	s.awaitOutput(late, "level=WARN", "journalctl", "--unit="+agentUnit, "--priority=warning")

	t.Log("a roll with no DaemonSet, and no rights for its account")
	withoutDaemonSet := func(release cluster.Release) {
		s.kubectl("apply", "--filename", s.Manifests(release), "--selector=app.kubernetes.io/name!="+agent)
		s.kubectl("delete", "clusterrolebinding", agent)
		s.Must(s.SetPolicy(s.Context(), lab.QuickPolicy))
	}
	withoutDaemonSet(cluster.Current)
	s.manage(s.Nodes...)
	unblock := s.DeployStubborn(workload.App{Name: "stubborn", Image: cluster.AppImage, Replicas: 2})
	s.stage(packaged)
	s.awaitCordon(packaged, true)
	s.stage(late)

	t.Log("the deb and the manifests are upgraded in mid-turn")
	before := s.turnInProgress(packaged)
	const edit = "# an admin's"
	s.run(packaged, "sh", "-c", `echo "$1" >>"$0"`, agentConfig, edit)
	s.dpkg(packaged, "--install", cluster.Next.Deb())
	assert.Equal(t, "agent after the upgrade", s.runningAgent(packaged), "node-agent "+string(cluster.Next))
	assert.Equal(t, "end of the settings", s.run(packaged, "tail", "--lines=1", agentConfig), edit)
	s.importImage(cluster.Next)
	withoutDaemonSet(cluster.Next)
	s.kubectl("rollout", "status", "--namespace", protocol.DefaultNamespace, "deployment/"+coordinator)
	assert.Equal(t, "turn after the upgrade", s.turnInProgress(packaged), before)
	unblock()
	s.expectUpdated()
	s.expectLastTurn(packaged, before.ID)
	assert.Equal(t, "agent pods", len(s.pods(agent)), 0)

	t.Log("a pod stands by, and takes over")
	fed := s.agentProperty(late, "WatchdogTimestampMonotonic")
	s.apply(cluster.Next)
	s.awaitRollout()
	podLog := []string{"sh", "-c", "cat /var/log/pods/*_" + agent + "-*/*/*.log"}
	s.awaitOutput(packaged, "Standing by", podLog...)
	assert.Equal(t, "the pod has worked beside the unit", strings.Contains(s.run(packaged, podLog...), "Found the Node"), false)
	s.run(packaged, "systemctl", "stop", agentUnit)
	s.kubectl("rota", "request", packaged.Name)
	s.awaitReboots(packaged, 2)
	s.awaitStatusLine(packaged, protocol.KeyManaged+"=true")
	s.awaitCordon(packaged, false)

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
	assert.Equal(t, "times that the pod has stood by", strings.Count(s.run(late, podLog...), "Standing by"), 2)
	s.Must(s.History().CheckWentDown(late.Name, packaged.Name, packaged.Name))

	t.Log("removing the deb frees nothing, and says what does")
	if said := s.dpkg(packaged, "--remove", agent); !strings.Contains(said, "kubectl rota opt-out") {
		t.Errorf("dpkg gave no advice:\n%s", said)
	}
	s.Must(s.checkUnit(packaged, agentUnit, "not-found", "inactive"))
	s.Must(s.checkLocksmithd(packaged, "masked", "inactive"))
	s.dpkg(packaged, "--purge", agent)
	assert.Equal(t, "files after a purge", s.run(packaged, "find", "/etc", "/usr/bin", "/usr/lib/systemd", "-name", "rota", "-o", "-name", "rota-*"), "")
	s.kubectl("rota", "opt-out", packaged.Name) // the pod has taken over
	s.Must(s.checkLocksmithd(packaged, "loaded", "active"))
}
