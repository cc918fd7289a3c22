package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

// A newcomer has the cluster that the demo leaves up, and a terminal with the line that it prints.
type newcomer struct {
	*lab.Lab
	t        *testing.T
	ctx      context.Context //nolint:containedctx // It bounds every step of one test.
	checkout lab.Checkout
	home     string
	path     string
}

func newNewcomer(t *testing.T) newcomer {
	t.Helper()
	checkout, err := labtest.Build()
	assert.NoError(t, err)
	plane, err := lab.StartControlPlane(t.Context())
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, plane.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), 3*rollPatience)
	t.Cleanup(cancel)
	cluster, err := plane.NewCluster(ctx)
	assert.NoError(t, err)
	few := options
	few.Nodes = 2
	l, err := lab.Start(ctx, cluster, checkout, few)
	assert.NoError(t, err)
	var attending sync.WaitGroup
	attending.Go(func() { attend(ctx, l, nil) })
	t.Cleanup(func() {
		attending.Wait()
		assert.NoError(t, l.Close())
	})
	path, err := linkTools(ctx, l, checkout)
	assert.NoError(t, err)
	return newcomer{l, t, ctx, checkout, t.TempDir(), path}
}

// makeManifests writes dist/rota.yaml below the newcomer's directory, and leaves the checkout's alone.
func (n newcomer) makeManifests(image string) {
	n.t.Helper()
	cmd := exec.CommandContext(n.ctx, "make", "-C", string(n.checkout), "manifests", "IMAGE="+image, "DIST="+filepath.Join(n.home, "dist"))
	if out, err := cmd.CombinedOutput(); err != nil {
		n.t.Fatalf("make manifests: %v\n%s", err, out)
	}
}

func (n newcomer) run(line string) string {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.ctx, 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "exec "+line)
	cmd.Dir, cmd.Env = n.home, []string{"HOME=" + n.home, "KUBECONFIG=" + n.Kubeconfig, "PATH=" + n.path + ":" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	if err != nil {
		n.t.Fatalf("%s: %v\n%s\n%s", line, err, out, n.Logs())
	}
	return string(out)
}

func (n newcomer) await(check func() error) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.ctx, 2*time.Minute)
	defer cancel()
	if err := lab.Await(ctx, check); err != nil {
		n.t.Fatalf("%v\n%s", err, n.Logs())
	}
}

func (n newcomer) checkWaitsAreShort() error {
	stored, err := n.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace).Get(n.ctx, protocol.ConfigMapName, metav1.GetOptions{})
	if err == nil && stored.Data[protocol.ConfigKey] != policy {
		return fmt.Errorf("the policy is %q", stored.Data[protocol.ConfigKey])
	}
	return err
}

func (n newcomer) read(page string) string {
	n.t.Helper()
	text, err := os.ReadFile(filepath.Join(string(n.checkout), page))
	assert.NoError(n.t, err)
	return string(text)
}

func TestTheReadmeWorksOnTheDemosCluster(t *testing.T) {
	n := newNewcomer(t)
	if !strings.Contains(n.read("docs/demo.md"), policy) {
		t.Errorf("docs/demo.md does not give the demo's policy, %s", policy)
	}
	n.makeManifests("rota:dev")
	n.run("kubectl get -f dist/rota.yaml") // It fails if the demo has left an object out.
	n.run("kubectl apply --server-side -f dist/rota.yaml")
	n.await(n.checkWaitsAreShort)

	// Another image replaces each agent's pod, and with it the agent's token.
	n.makeManifests("registry.example.com/rota:v1")
	outcomes := map[string]protocol.Outcome{"request": protocol.OutcomeRebooted, "undrain": protocol.OutcomeMaintained}
	for line := range strings.Lines(n.read("README.md")) {
		words := strings.Fields(line)
		if !strings.HasPrefix(line, "kubectl ") {
			continue
		}
		n.run(strings.Replace(line, " --watch", "", 1))
		if words[1] == "apply" {
			n.run("kubectl -n rota-system rollout status daemonset/rota-node-agent")
			n.await(n.checkWaitsAreShort)
		} else if words[2] == "drain" {
			n.await(func() error { return n.CheckReason(n.ctx, "node-2", protocol.InMaintenance) })
		} else if outcome, ends := outcomes[words[2]]; ends {
			n.await(func() error { return n.CheckOutcome(n.ctx, "node-2", outcome) })
			delete(outcomes, words[2])
		}
	}
	assert.Equal(t, "turns that the README did not start", len(outcomes), 0)
}
