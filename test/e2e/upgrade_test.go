//go:build e2e

package e2e_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

func TestHelmInstallsThenUpgradesAndUninstallsInMidTurn(t *testing.T) {
	s := start(t, cluster.Options{Nodes: 2})
	first, second := s.Nodes[0], s.Nodes[1]
	firstMarks, secondMarks := s.marks(first), s.marks(second)
	policy, err := yaml.YAMLToJSON([]byte(lab.QuickPolicy))
	s.Must(err)

	s.kubectl("create", "namespace", protocol.DefaultNamespace)
	s.kubectl("label", "namespace", protocol.DefaultNamespace, "pod-security.kubernetes.io/enforce=privileged")
	s.helm("install", "rota", s.Chart(cluster.Current), "--set-json=config="+string(policy), "--wait")
	s.manage(s.Nodes...)
	s.expectPodsRun(cluster.Current)

	t.Log("while a drain waits, every pod of Rota is replaced")
	s.importImage(cluster.Next)
	unblock := s.DeployStubborn(workload.App{Name: "stubborn", Image: cluster.AppImage, Replicas: 2})
	s.stage(first)
	s.awaitCordon(first, true)
	s.stage(second)
	before := s.turnInProgress(first)
	s.helm("upgrade", "rota", s.Chart(cluster.Next), "--reset-then-reuse-values", "--wait")
	s.awaitRollout()
	s.expectPodsRun(cluster.Next)
	s.Must(s.History().CheckWentDown())
	assert.Equal(t, "turn after the upgrade", s.turnInProgress(first), before)

	t.Log("while the node is down, the chart is applied again")
	first.KeepDown.Store(true)
	unblock()
	s.Await(func() error {
		if !first.Down() {
			return errors.New(first.Name + " is up")
		}
		return nil
	})
	s.helm("upgrade", "rota", s.Chart(cluster.Next), "--reset-then-reuse-values")
	assert.Equal(t, "turn after applying again", s.turnInProgress(first), before)
	assert.Equal(t, "cordon of "+second.Name, s.History().EverCordoned(second.Name), false)
	first.KeepDown.Store(false)
	s.expectUpdated()
	s.expectLastTurn(first, before.ID)

	t.Log("moving out, with one node cordoned and the other tainted")
	s.DeployStubborn(workload.App{Name: "stays", Image: cluster.AppImage, Replicas: 2})
	s.kubectl("rota", "request", first.Name)
	s.awaitCordon(first, true)
	s.kubectl("rota", "request", second.Name)
	s.Await(func() error {
		if !slices.ContainsFunc(s.object(second).Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == protocol.KeyPending }) {
			return errors.New(second.Name + " has no taint")
		}
		return nil
	})
	s.kubectl("rota", "opt-out", "--all")
	s.helm("uninstall", "rota", "--wait")
	s.Await(func() error {
		if left := s.kubectl("get", "--namespace", protocol.DefaultNamespace, "--output=name",
			"pods,daemonsets,deployments,serviceaccounts,roles,rolebindings,resourcequotas,"+
				"clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings",
		); strings.Contains(left, "rota") {
			return fmt.Errorf("something of Rota's is among:\n%s", left)
		}
		return nil
	})
	assert.Equal(t, "marks on "+first.Name, s.marks(first), firstMarks)
	assert.Equal(t, "marks on "+second.Name, s.marks(second), secondMarks)
	for _, node := range s.Nodes {
		s.Must(s.checkLocksmithd(node, "loaded", "active"))
	}
	s.Must(s.History().CheckWentDown(first.Name, second.Name))
}

func (s *story) importImage(release cluster.Release) {
	s.t.Helper()
	for _, node := range s.Nodes {
		s.run(node, "ctr", "--namespace=k8s.io", "images", "import", release.ImageArchive())
	}
}

// expectPodsRun expects an agent on each node and two coordinators, all of the release.
func (s *story) expectPodsRun(release cluster.Release) {
	s.t.Helper()
	var images []string
	for _, pod := range append(s.pods(agent), s.pods(coordinator)...) {
		if pod.DeletionTimestamp == nil {
			images = append(images, pod.Spec.Containers[0].Image)
		}
	}
	assert.Equal(s.t, "images of Rota's pods", images, slices.Repeat([]string{release.Image()}, len(s.Nodes)+2))
}

// marks are all that Rota could leave on a Node, and the masks on its host.
type marks struct {
	Labels, Annotations map[string]string
	Taints              []corev1.Taint
	Cordoned            bool
	Masks               string
}

func (s *story) marks(node *cluster.Node) marks {
	s.t.Helper()
	object := s.object(node)
	masks := s.run(node, "systemctl", "list-unit-files", "--state=masked,masked-runtime", "--no-legend")
	return marks{object.Labels, object.Annotations, object.Spec.Taints, object.Spec.Unschedulable, masks}
}

func (s *story) expectLastTurn(node *cluster.Node, want protocol.TurnID) {
	s.t.Helper()
	turn, err := s.Turn(s.Context(), node.Name)
	s.Must(err)
	assert.Equal(s.t, "turn that ended", turn.ID, want)
}

// turnState is what an upgrade must not lose.
type turnState struct {
	ID            protocol.TurnID
	Cordoned      bool
	Lease, Holder string
}

func (s *story) turnInProgress(node *cluster.Node) turnState {
	s.t.Helper()
	turn, err := s.Turn(s.Context(), node.Name)
	s.Must(err)
	lease, err := s.Client.CoordinationV1().Leases(protocol.DefaultNamespace).
		Get(s.Context(), protocol.RebootLease, metav1.GetOptions{})
	s.Must(err)
	if lease.Spec.HolderIdentity == nil {
		s.t.Fatal("nobody holds the reboot Lease")
	}
	return turnState{turn.ID, s.object(node).Spec.Unschedulable, string(lease.UID), *lease.Spec.HolderIdentity}
}

// awaitRollout waits until all of Rota's pods are of the last manifests applied, and Ready.
func (s *story) awaitRollout() {
	s.t.Helper()
	s.kubectl("rollout", "status", "--namespace", protocol.DefaultNamespace, "daemonset/"+agent, "deployment/"+coordinator)
}
