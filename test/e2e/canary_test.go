//go:build e2e

package e2e_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/workload"
)

func TestUpdateThatFallsBackWhileSettlingIsBlocked(t *testing.T) {
	s := startManaged(t, cluster.Options{Nodes: 2})
	first, second := s.Nodes[0], s.Nodes[1]
	app := s.Deploy(workload.App{Name: "web", Image: cluster.AppImage, Replicas: 2, WarmUpSeconds: 1})
	s.Must(s.SetPolicy(s.Context(), "{settleTime: 1h, minUptime: 0s, drain: {postDelay: 0s}}"))
	s.stage(first)
	s.awaitReason(first, protocol.InProgress, "settleTime")
	s.expectVersion(first, lab.NextVersion)
	s.stage(second)

	s.Must(first.FallBack(s.Context(), standin.DefaultVersion))
	s.awaitReason(second, protocol.VersionBlocked, "node "+first.Name+" rolled back")
	s.Must(s.SetPolicy(s.Context(), lab.QuickPolicy))

	s.awaitOutcome(first, protocol.OutcomeRolledBack)
	s.expectVersion(first, standin.DefaultVersion)
	s.expectUntouched(second)
	assert.NoError(t, s.History().CheckServing(app))
}

// badFirewall comes with the update. It rejects the app's port, and so fails the readiness probe of its pods and of no others.
const badFirewall = `[Service]
ExecStartPre=/bin/sh -c 'if grep -q ` + lab.NextVersion + ` /etc/os-release; then iptables -w -I OUTPUT -p tcp --dport 9090 -j REJECT; fi'
`

func TestUpdateThatBreaksPodsIsBlockedAtOneNode(t *testing.T) {
	s := startManaged(t, cluster.Options{Nodes: 3, Files: map[string]string{"/etc/systemd/system/kubelet.service.d/firewall.conf": badFirewall}})
	first, others := s.Nodes[0], s.Nodes[1:]
	s.Must(s.SetPolicy(s.Context(), lab.QuickPolicyWith("recovery.timeout: 20s")))
	app := web
	app.Adjust = func(pod *corev1.PodTemplateSpec) {
		container := &pod.Spec.Containers[0]
		container.Command, container.ReadinessProbe.TCPSocket.Port = []string{"/idler", ":9090"}, intstr.FromInt32(9090)
	}
	app = s.Deploy(app)

	s.stage(first)
	s.awaitCordon(first, true)
	s.stage(others...)
	s.awaitOutcome(first, protocol.OutcomeRebooted)
	for _, node := range s.Nodes {
		s.awaitReason(node, protocol.VersionBlocked, "node "+first.Name+" did not get a pod of Deployment default/web ready")
		s.awaitCordon(node, node == first)
	}

	s.Await(func() error { return app.CheckReady(s.Context(), s.Client) })
	s.Must(s.History().CheckWentDown(first.Name))
	assert.Equal(t, "fewest ready pods", s.History().FewestReady(app), int(web.MinAvailable))
}
