//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/e2e/cluster"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/workload"
)

// startUnder is startManaged for three nodes, with more keys in the policy.
func startUnder(t *testing.T, keys string) *story {
	t.Helper()
	s := start(t, cluster.Options{Nodes: 3})
	s.apply(cluster.Current)
	s.Must(s.SetPolicy(s.Context(), lab.QuickPolicyWith(keys)))
	s.manage(s.Nodes...)
	return s
}

func (s *story) awaitReason(node *cluster.Node, reason protocol.Reason, mention string) {
	s.t.Helper()
	s.Await(func() error {
		got, err := s.NodeStatus(s.Context(), node.Name)
		if err == nil && (got.Reason != reason || !strings.Contains(got.Message, mention)) {
			return fmt.Errorf("%s is %s (%s), want %s naming %q", node.Name, got.Reason, got.Message, reason, mention)
		}
		return err
	})
}

func (s *story) expectUntouched(nodes ...*cluster.Node) {
	s.t.Helper()
	seen := s.History()
	for _, node := range nodes {
		assert.Equal(s.t, "a cordon of "+node.Name, seen.EverCordoned(node.Name), false)
		assert.Equal(s.t, "new boot ids of "+node.Name, seen.Reboots()[node.Name], 0)
	}
}

// Both pods start on the first node, which goes alone. They move to the other
// two, which then go together.
func TestSlowAppWithNoBudgetNeverReachesZero(t *testing.T) {
	s := startUnder(t, "maxUnavailable: 3")
	first, others := s.Nodes[0], s.Nodes[1:]
	s.kubectl("taint", "node", others[0].Name, others[1].Name, "full:NoSchedule")
	app := s.Deploy(workload.App{Name: "web", Image: cluster.AppImage, Replicas: 2, WarmUpSeconds: 6})
	s.kubectl("taint", "node", others[0].Name, others[1].Name, "full-")

	s.stage(first)
	s.awaitCordon(first, true)
	s.stage(others...)

	s.expectEachUpdated()
	seen := s.History()
	placed := seen.Placements(app)
	assert.Equal(t, "first nodes of the pods", placed[:2], []string{first.Name, first.Name})
	assert.Equal(t, "the pods moved to one node", placed[2] == placed[3], false)
	assert.Equal(t, "fewest ready pods", seen.FewestReady(app), 1)
	assert.Equal(t, "most nodes out", seen.MostOut(), 2)
}

func TestRollbackLeavesTheOtherNodesUntilUnblocked(t *testing.T) {
	s := startUnder(t, "maxUnavailable: 3")
	first, others := s.Nodes[0], s.Nodes[1:]
	first.RollBack.Store(true)

	s.stage(first)
	s.awaitCordon(first, true)
	s.stage(others...)

	s.awaitOutcome(first, protocol.OutcomeRolledBack)
	s.expectVersion(first, standin.DefaultVersion)
	for _, node := range others {
		s.awaitReason(node, protocol.VersionBlocked, lab.NextVersion)
	}
	s.expectUntouched(others...)

	s.kubectl("rota", "unblock", lab.NextVersion)
	for _, node := range others {
		s.awaitOutcome(node, protocol.OutcomeRebooted)
		s.expectVersion(node, lab.NextVersion)
	}
	s.Must(s.History().CheckWentDown(names(s.Nodes)...))
	s.ExpectOneAtATime() // the version was still unproven when the second node went
}

func TestNewPodSecurityCostsOneNodesPodsOrNone(t *testing.T) {
	const refusal = "violates PodSecurity"
	s := start(t, cluster.Options{Nodes: 3})
	first, others := s.Nodes[0], s.Nodes[1:]
	s.apply(cluster.Current)
	s.kubectl("apply", "--filename", "../../deploy/check-replacements/admission.yaml", "--filename", "../../deploy/check-replacements/rbac.yaml")
	s.Must(s.SetPolicy(s.Context(), lab.QuickPolicyWith("drain.checkReplacements: true")))
	s.manage(s.Nodes...)
	app := s.Deploy(workload.App{Name: "web", Image: cluster.AppImage, Replicas: 3})
	s.kubectl("label", "namespace", app.Namespace, "pod-security.kubernetes.io/enforce=restricted")

	s.stage(s.Nodes...)
	for _, node := range s.Nodes {
		s.awaitReason(node, protocol.BackOff, refusal)
	}
	s.expectUntouched(s.Nodes...)
	assert.Equal(t, "fewest ready pods with the check", s.History().FewestReady(app), 3)

	// Urgency ends a back-off. The pause shows when the policy is in force.
	s.Must(s.SetPolicy(s.Context(), "paused: true"))
	s.awaitReason(first, protocol.Paused, "policy")
	s.kubectl("annotate", "node", first.Name, protocol.KeyUrgent+"=true")
	s.Must(s.SetPolicy(s.Context(), lab.QuickPolicyWith("recovery.timeout: 5s")))
	s.awaitCordon(first, true)
	s.kubectl("annotate", "node", others[0].Name, others[1].Name, protocol.KeyUrgent+"=true")

	s.awaitReason(first, protocol.WorkloadsRecovering, "recovery.timeout")
	s.awaitReason(first, protocol.WorkloadsRecovering, refusal)
	for _, node := range others {
		s.awaitReason(node, protocol.Queued, first.Name)
	}
	s.expectUntouched(others...)
	assert.Equal(t, "fewest ready pods without the check", s.History().FewestReady(app), 2)
}
