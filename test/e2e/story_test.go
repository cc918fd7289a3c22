//go:build e2e

// Package e2e_test installs the files of `make dist` on nodes
// that really reboot. What Rota says of itself may tell a test when to go on,
// but the evidence is always boot ids, the API and systemctl.
package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/e2e/sandbox"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/observe"
)

const (
	// patience bounds a cluster's start, or one command. It is far above what a loaded machine needs.
	patience = 3 * time.Minute

	agent       = "rota-node-agent"
	coordinator = "rota-coordinator"
)

func TestMain(m *testing.M) { sandbox.Main(cluster.Prepare, m.Run) }

// story is a fresh cluster whose steps fail the test when they go wrong. Stories
// cannot run in parallel.
type story struct {
	*cluster.Cluster
	labtest.Steps
	t *testing.T
}

// start gives the test a cluster without Rota. Its logs stay unless the test passes.
func start(t *testing.T, options cluster.Options) *story {
	t.Helper()
	logs, err := filepath.Abs(filepath.Join("../../dist/e2e-logs", t.Name()))
	assert.NoError(t, err)
	assert.NoError(t, os.RemoveAll(logs))
	assert.NoError(t, os.MkdirAll(logs, 0o755))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("logs are in", logs)
			return
		}
		assert.NoError(t, os.RemoveAll(logs))
	})

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	c, err := cluster.Start(ctx, options, logs)
	assert.NoError(t, err)
	t.Log("the nodes are up")
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if t.Failed() {
			if err := c.SaveState(ctx); err != nil {
				t.Log(err)
			}
		}
		assert.NoError(t, c.Close())
	})
	steps := labtest.NewSteps(c.Context(), t, c.Client, metav1.NamespaceDefault, func() *observe.Observer { return c.Observer })
	return &story{Cluster: c, Steps: steps, t: t}
}

// startManaged gives the test a cluster whose every node Rota has taken over.
func startManaged(t *testing.T, options cluster.Options) *story {
	t.Helper()
	s := start(t, options)
	s.apply(cluster.Current)
	s.manage(s.Nodes...)
	return s
}

// apply installs or upgrades Rota, and sets the policy.
func (s *story) apply(release cluster.Release) {
	s.t.Helper()
	s.kubectl("apply", "--filename", s.Manifests(release))
	s.Must(s.SetPolicy(s.Context(), lab.QuickPolicy))
}

// manage labels the nodes, and waits until it is safe to stage an update on them.
func (s *story) manage(nodes ...*cluster.Node) {
	s.t.Helper()
	s.kubectl(append(append([]string{"label", "node"}, names(nodes)...), protocol.KeyManaged+"=true")...)
	for _, node := range nodes {
		s.Await(func() error { return s.checkLocksmithd(node, "masked", "inactive") })
		s.Await(func() error { return s.CheckReason(s.Context(), node.Name, protocol.UpToDate) })
	}
	s.t.Log("Rota manages", names(nodes))
}

func (s *story) stage(nodes ...*cluster.Node) {
	s.t.Helper()
	for _, node := range nodes {
		s.Must(node.Stage(s.Context(), lab.NextVersion))
	}
}

func (s *story) kubectl(args ...string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	out, err := s.Kubectl(ctx, args...)
	s.Must(err)
	return out
}

// helm works in Rota's namespace.
func (s *story) helm(args ...string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	_, err := s.Helm(ctx, append(args, "--namespace="+protocol.DefaultNamespace)...)
	s.Must(err)
}

// run runs a command in a node.
func (s *story) run(node *cluster.Node, command ...string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	out, err := node.Run(ctx, command...)
	s.Must(err)
	return out
}

func (s *story) object(node *cluster.Node) *corev1.Node {
	s.t.Helper()
	object, err := s.Client.CoreV1().Nodes().Get(s.Context(), node.Name, metav1.GetOptions{})
	s.Must(err)
	return object
}

// pods lists the pods of the agent or the coordinator that have not ended.
func (s *story) pods(program string) []corev1.Pod {
	s.t.Helper()
	list, err := s.Client.CoreV1().Pods(protocol.DefaultNamespace).List(s.Context(), metav1.ListOptions{
		FieldSelector: "status.phase!=Failed,status.phase!=Succeeded,spec.serviceAccountName=" + program,
	})
	s.Must(err)
	return list.Items
}

func (s *story) checkLocksmithd(node *cluster.Node, load, active string) error {
	return s.checkUnit(node, protocol.Locksmithd, load, active)
}

func (s *story) checkUnit(node *cluster.Node, unit protocol.Unit, load, active string) error {
	got, err := node.Run(s.Context(), "systemctl", "show", "--property=LoadState,ActiveState", string(unit))
	if want := "LoadState=" + load + "\nActiveState=" + active; err == nil && got != want {
		return fmt.Errorf("%s on %s has %q, want %q", unit, node.Name, got, want)
	}
	return err
}

// locksmithdHasRun is about the node's current boot.
func (s *story) locksmithdHasRun(node *cluster.Node) bool {
	s.t.Helper()
	return s.run(node, "journalctl", "--quiet", "--boot", "--unit=locksmithd.service") != ""
}

func (s *story) awaitCordon(node *cluster.Node, want bool) {
	s.t.Helper()
	s.Await(func() error {
		if got := s.object(node).Spec.Unschedulable; got != want {
			return fmt.Errorf("%s: cordoned is %t, want %t", node.Name, got, want)
		}
		return nil
	})
}

func (s *story) awaitOutcome(node *cluster.Node, want protocol.Outcome) {
	s.t.Helper()
	s.Await(func() error { return s.CheckOutcome(s.Context(), node.Name, want) })
}

// awaitReboots waits until kubelet has reported this many new boot ids.
func (s *story) awaitReboots(node *cluster.Node, want int) {
	s.t.Helper()
	s.Await(func() error {
		if got := s.History().Reboots()[node.Name]; got != want {
			return fmt.Errorf("%s has rebooted %d times, want %d", node.Name, got, want)
		}
		return nil
	})
}

func (s *story) expectVersion(node *cluster.Node, want string) {
	s.t.Helper()
	assert.Equal(s.t, "version of "+node.Name, s.run(node, "sh", "-c", `. /etc/os-release && echo "$VERSION_ID"`), want)
}

// expectUpdated is expectEachUpdated for a roll of one node at a time.
func (s *story) expectUpdated() {
	s.t.Helper()
	s.expectEachUpdated()
	s.ExpectOneAtATime()
}

// expectEachUpdated waits for the roll to end, and then expects that every node
// rebooted once, drained, onto the new version, and is back in service.
func (s *story) expectEachUpdated() {
	s.t.Helper()
	// Each turn gets the time of a step, in whichever order they come.
	for turns := range len(s.Nodes) {
		s.Await(func() error {
			if done := s.turnsDone(); done <= turns {
				return fmt.Errorf("%d of %d turns are done", done, len(s.Nodes))
			}
			return nil
		})
		s.t.Log("a turn is done")
	}
	for _, node := range s.Nodes {
		s.Await(func() error { return s.CheckReason(s.Context(), node.Name, protocol.UpToDate) })
	}

	seen := s.History()
	s.Must(seen.CheckWentDown(names(s.Nodes)...))
	for _, node := range s.Nodes {
		assert.Equal(s.t, "new boot ids of "+node.Name, seen.Reboots()[node.Name], 1)
		assert.Equal(s.t, "cordon of "+node.Name, s.object(node).Spec.Unschedulable, false)
		s.expectVersion(node, lab.NextVersion)
		s.Must(s.checkLocksmithd(node, "masked", "inactive"))
		// Masked again by the agent would not do: it must not have run in this boot at all.
		assert.Equal(s.t, "locksmithd has run on "+node.Name, s.locksmithdHasRun(node), false)
	}
}

func (s *story) turnsDone() (done int) {
	for _, node := range s.Nodes {
		if s.CheckOutcome(s.Context(), node.Name, protocol.OutcomeRebooted) == nil {
			done++
		}
	}
	return done
}

func names(nodes []*cluster.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}
