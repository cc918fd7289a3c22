//go:build e2e

package e2e_test

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/workload"
)

func TestUpgradeAndReapplyInMidTurn(t *testing.T) {
	s := startManaged(t, cluster.Options{Nodes: 2})
	first, second := s.Nodes[0], s.Nodes[1]
	for _, node := range s.Nodes {
		s.run(node, "ctr", "--namespace=k8s.io", "images", "tag", cluster.RotaImage, cluster.NextRotaImage)
	}
	unblock := s.DeployStubborn(workload.App{Name: "stubborn", Image: cluster.AppImage, Replicas: 2})
	s.stage(first)
	s.awaitCordon(first, true)
	s.stage(second)
	before := s.turnInProgress(first)

	// While the drain waits, every pod of Rota is replaced.
	s.apply(cluster.NextRotaImage)
	s.awaitRollout()
	for _, pod := range append(s.pods(agent), s.pods(coordinator)...) {
		if pod.DeletionTimestamp == nil {
			equal(t, "image of "+pod.Name, pod.Spec.Containers[0].Image, cluster.NextRotaImage)
		}
	}
	s.Must(s.History().CheckWentDown())
	equal(t, "turn after the upgrade", s.turnInProgress(first), before)

	// While the node is down, the manifests are applied again.
	first.KeepDown.Store(true)
	unblock()
	s.Await(func() error {
		if !first.Down() {
			return errors.New(first.Name + " is up")
		}
		return nil
	})
	s.apply(cluster.NextRotaImage)
	equal(t, "turn after applying again", s.turnInProgress(first), before)
	equal(t, "cordon of "+second.Name, s.History().EverCordoned(second.Name), false)

	first.KeepDown.Store(false)
	s.expectUpdated()
	turn, err := s.Turn(s.Context(), first.Name)
	s.Must(err)
	equal(t, "turn that ended", turn.ID, before.ID)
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
