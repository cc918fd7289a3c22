//go:build vm

// Package vm_test runs Rota on a guest with its own boot loader and kernel. What
// Rota says is checked against the guest's shell, its console and the observer.
package vm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/e2e/command"
	"github.com/rota/rota/test/e2e/images"
	"github.com/rota/rota/test/e2e/sandbox"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/observe"
	"github.com/rota/rota/test/tools"
	"github.com/rota/rota/test/vm/guest"
	"github.com/rota/rota/test/workload"
)

// patience bounds one step, such as a boot. It is far above what emulation on a loaded machine needs.
const patience = 15 * time.Minute

func TestMain(m *testing.M) { sandbox.MainWithoutRoot(guest.Prepare, m.Run) }

// story is a guest, with a control plane and a coordinator outside it. Its steps
// fail the test when they go wrong. Stories cannot run in parallel.
type story struct {
	*lab.Lab
	labtest.Steps
	t     *testing.T
	guest *guest.Guest
	logs  string
	began time.Time
}

// start returns once the guest has booted its old kernel. The shipped manifests
// are applied, but the guest is no Node yet.
func start(t *testing.T) *story {
	t.Helper()
	s := &story{t: t, began: time.Now()}
	s.Steps = labtest.NewSteps(t.Context(), t, nil, "", nil) // enough for Must, until there is a cluster
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	checkout, err := lab.FindCheckout(ctx)
	s.Must(err)
	s.logs = filepath.Join(string(checkout), "dist", "vm-logs", t.Name())
	s.Must(errors.Join(os.RemoveAll(s.logs), os.MkdirAll(s.logs, 0o755)))

	plane, err := guest.StartControlPlane(ctx, s.logs)
	s.Must(err)
	t.Cleanup(func() { s.Must(plane.Close()) })
	cluster, err := plane.NewCluster(ctx)
	s.Must(err)
	// The lab runs the coordinator instead of its Deployment, since emulation would slow it for no gain.
	_, err = kubectl(ctx, plane, "apply", "--server-side", "--filename", guest.Manifests(checkout))
	s.Must(err)
	s.Must(plane.Client.AppsV1().Deployments(protocol.DefaultNamespace).Delete(ctx, "rota-coordinator", metav1.DeleteOptions{}))
	s.Lab, err = lab.Start(ctx, cluster, checkout, lab.Options{})
	s.Must(err)
	t.Cleanup(func() { s.Must(s.Close()) })

	s.guest, err = guest.Start(ctx, guest.Options{
		Checkout: checkout, Plane: plane, Logs: s.logs,
		OnShutdown: func() { s.Observer.Shutdown(s.Context(), guest.Name) },
	})
	s.Must(err)
	t.Cleanup(func() {
		s.saveState()
		s.Must(s.guest.Close())
	})
	s.Steps = labtest.NewSteps(s.guest.Context(), t, s.Client, s.Namespace, func() *observe.Observer { return s.Observer })
	t.Logf("KVM is in use: %t; the kernels are %s and %s; logs are in %s", guest.HasKVM(), s.guest.Kernels.Old, s.guest.Kernels.New, s.logs)
	s.await("the guest has booted", func() error { return s.guest.CheckBoots(1) })
	s.expectOutput("uname -r", s.guest.Kernels.Old)
	return s
}

func kubectl(ctx context.Context, plane *lab.ControlPlane, args ...string) (string, error) {
	path, err := tools.Find(ctx, tools.Kubectl)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{"KUBECONFIG=" + plane.Kubeconfig, "HOME=" + filepath.Dir(plane.Kubeconfig)}
	return command.Output(cmd)
}

// await waits for check to return nil, and then logs what has happened and when.
func (s *story) await(what string, check func() error) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.guest.Context(), patience)
	defer cancel()
	if err := lab.Await(ctx, check); err != nil {
		s.t.Fatalf("gave up waiting until %s: %v", what, err)
	}
	s.t.Logf("%s: %s", time.Since(s.began).Round(time.Second), what)
}

// run runs a script in the guest.
func (s *story) run(script string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.guest.Context(), patience)
	defer cancel()
	out, err := s.guest.Run(ctx, script)
	s.Must(err)
	return out
}

func (s *story) expectOutput(script, want string) {
	s.t.Helper()
	if got := s.run(script); got != want {
		s.t.Fatalf("%s printed %q, want %q", script, got, want)
	}
}

func (s *story) bootID() string {
	s.t.Helper()
	return s.run("cat /proc/sys/kernel/random/boot_id")
}

func (s *story) node() (*corev1.Node, error) {
	return s.Client.CoreV1().Nodes().Get(s.Context(), guest.Name, metav1.GetOptions{})
}

// manage has Rota take the Node over, and returns an app whose one pod runs on
// the Node. minAvailable is the app's budget; 0 creates none.
func (s *story) manage(minAvailable int32) workload.App {
	s.t.Helper()
	_, err := kubectl(s.Context(), s.ControlPlane, "label", "node", guest.Name, protocol.KeyManaged+"=true")
	s.Must(err)
	app := workload.App{Namespace: s.Namespace, Name: "app", Image: images.App, Replicas: 1, MinAvailable: minAvailable}
	s.Must(app.Create(s.Context(), s.Client))
	s.await("Rota manages the node, and the app is ready", func() error {
		return errors.Join(s.CheckReason(s.Context(), guest.Name, protocol.UpToDate), app.CheckReady(s.Context(), s.Client))
	})
	return app
}

// expectVersions waits for the Node's report to give these kernels, and expects kubectl rota status to agree.
func (s *story) expectVersions(running, staged string) {
	s.t.Helper()
	check := func(source string, version, next protocol.Version) error {
		if string(version) != running || string(next) != staged {
			return fmt.Errorf("%s has version %q and staged %q, want %q and %q", source, version, next, running, staged)
		}
		return nil
	}
	s.await(fmt.Sprintf("Rota reports version %q and staged %q", running, staged), func() error {
		node, err := s.node()
		if err != nil {
			return err
		}
		report, err := protocol.DecodeReport(node.Annotations[protocol.KeyReport])
		if err != nil {
			return err
		}
		if err := check(protocol.KeyReport, report.Version, report.Staged); err != nil {
			return err
		}
		out, err := s.Rota(s.Context(), "status", "-o", "json")
		if err != nil {
			return err
		}
		var status protocol.Status
		if err := json.Unmarshal([]byte(out), &status); err != nil || len(status.Nodes) != 1 {
			return errors.Join(fmt.Errorf("kubectl rota status does not list one node:\n%s", out), err)
		}
		return check("kubectl rota status", status.Nodes[0].Version, status.Nodes[0].Staged)
	})
}

// expectTurn waits for the turn to end in this way. It expects that the turn aimed at the new
// kernel, that the guest went down once and drained, and that the app is back on it.
func (s *story) expectTurn(outcome protocol.Outcome, app workload.App, bootBefore string) {
	s.t.Helper()
	var turn protocol.Turn
	s.await("the turn has ended", func() (err error) {
		if turn, err = s.Turn(s.Context(), guest.Name); err == nil && !turn.Phase.Ended() {
			return fmt.Errorf("the turn is in %s", turn.Phase)
		}
		return err
	})
	if kernels := s.guest.Kernels; string(turn.From) != kernels.Old || string(turn.Target) != kernels.New {
		s.t.Errorf("the turn went from %q to %q, want from %q to %q", turn.From, turn.Target, kernels.Old, kernels.New)
	}
	s.Await(func() error { return s.CheckOutcome(s.Context(), guest.Name, outcome) })

	if s.bootID() == bootBefore {
		s.t.Error("the guest still has its first boot id")
	}
	s.Must(s.guest.CheckBoots(2))
	seen := s.History()
	s.Must(seen.CheckWentDown(guest.Name))
	if placed := seen.Placements(app); len(placed) != 2 {
		s.t.Errorf("the app has had pods on %v, want one before the drain and one after it", placed)
	}
	s.Must(app.CheckReady(s.Context(), s.Client))
	// A reboot in the middle of the upgrade would have left a package half configured.
	s.expectOutput("dpkg --audit", "")
}
