package lab_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

func setReady(s *labtest.Story, node *lab.Node, status corev1.ConditionStatus) {
	editNode(s, node, fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, status), "status")
}

func TestUnhealthyClusterHoldsAdmissionAndThenTheReboot(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 1, Unmanaged: 2})
	node, worker, controlPlane := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	editNode(s, controlPlane, `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
	s.Must(controlPlane.Kubelet.AddStaticPod(t.Context(), s.Namespace, "etcd"))
	etcd := "etcd-" + controlPlane.Name
	unblock := s.DeployStubborn(on(node, "stubborn", 1))

	// Each ailment starts before the last one ends.
	setReady(s, worker, corev1.ConditionUnknown)
	s.Stage(node)
	s.AwaitReason(node, protocol.ClusterUnhealthy, worker.Name+" is not Ready")
	s.Cordon(worker)
	setReady(s, worker, corev1.ConditionTrue)
	s.AwaitReason(node, protocol.ClusterUnhealthy, worker.Name+" is cordoned")
	setPodUnready(s, etcd, true)
	s.AwaitReason(node, protocol.ClusterUnhealthy, etcd)
	uncordon(s, worker)
	s.ExpectNeverCordoned(node)

	setPodUnready(s, etcd, false)
	s.AwaitReason(node, protocol.DisruptionBudget)
	s.Cordon(worker)
	unblock()
	s.AwaitReason(node, protocol.ClusterUnhealthy, worker.Name+" is cordoned")
	s.ExpectNoReboot()

	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicyWith("tolerateUnavailable: 1")))
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	s.ExpectRebooted(node)
}
