package lab_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
)

// revoke takes one verb on one resource out of a shipped ClusterRole, until restore.
func revoke(s *labtest.Story, role, verb, resource string) (restore func()) {
	roles := s.Client.RbacV1().ClusterRoles()
	setRules := func(change func([]rbacv1.PolicyRule) []rbacv1.PolicyRule) {
		object, err := roles.Get(s.Context(), role, metav1.GetOptions{})
		s.Must(err)
		object.Rules = change(object.Rules)
		_, err = roles.Update(s.Context(), object, metav1.UpdateOptions{})
		s.Must(err)
	}
	var shipped []rbacv1.PolicyRule
	setRules(func(rules []rbacv1.PolicyRule) (fewer []rbacv1.PolicyRule) {
		shipped = rules
		for _, rule := range rules {
			if slices.Contains(rule.Resources, resource) {
				rule.Verbs = slices.DeleteFunc(slices.Clone(rule.Verbs), func(v string) bool { return v == verb })
			}
			if len(rule.Verbs) > 0 {
				fewer = append(fewer, rule)
			}
		}
		return fewer
	})
	return func() { setRules(func([]rbacv1.PolicyRule) []rbacv1.PolicyRule { return shipped }) }
}

func awaitLogged(s *labtest.Story, process *lab.Process, text string) {
	s.Await(func() error {
		if !process.Logged(text) {
			return fmt.Errorf("no log line has %q", text)
		}
		return nil
	})
}

func TestMissingPermissionIsNamedAtStartUp(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	restore := revoke(s, "rota-coordinator", "list", "daemonsets")
	s.CrashCoordinator()

	awaitLogged(s, s.Coordinators[1], "list daemonsets.apps")
	s.Stage(node)
	s.AwaitReason(node, protocol.MissingPermission, "list daemonsets.apps")
	s.ExpectNeverCordoned(node)

	restore()
	s.ExpectRolled(node)
}

func TestEvictionRevokedLaterIsNamedBeforeAnyCordon(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	restore := revoke(s, "rota-coordinator", "create", "pods/eviction")

	s.Stage(node)
	s.AwaitReason(node, protocol.MissingPermission, "create pods/eviction")
	s.ExpectNeverCordoned(node)

	restore()
	s.ExpectRolled(node)
}

// dropRules takes rules out of the coordinator's Role, and returns how to put them back.
func dropRules(s *labtest.Story, matches func(rbacv1.PolicyRule) bool) (restore func()) {
	roles := s.Client.RbacV1().Roles(protocol.DefaultNamespace)
	role, err := roles.Get(s.Context(), coordinatorName, metav1.GetOptions{})
	s.Must(err)
	shipped := slices.Clone(role.Rules)
	role.Rules = slices.DeleteFunc(role.Rules, matches)
	role, err = roles.Update(s.Context(), role, metav1.UpdateOptions{})
	s.Must(err)
	return func() {
		role.Rules = shipped
		_, err := roles.Update(s.Context(), role, metav1.UpdateOptions{})
		s.Must(err)
	}
}

func TestWithoutItsSecretsOnlyNotificationsFail(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	t.Cleanup(dropRules(s, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "secrets") }))
	s.CrashCoordinator()

	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicyWith("notify: [ops]")))
	s.Await(func() error {
		status, err := s.Status(t.Context())
		if err == nil && !strings.Contains(status.Summary, "may list and watch Secret "+protocol.NotifySecret) {
			return fmt.Errorf("the summary is %q", status.Summary)
		}
		return err
	})
	s.Stage(node)
	s.ExpectRolled(node)
}

func TestAgentsMissingPermissionIsNamed(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	restore := revoke(s, "rota-node-agent", "patch", "nodes")

	s.Must(node.Boot(t.Context()))
	s.AwaitReason(node, protocol.MissingPermission, "agent may not patch nodes")
	awaitLogged(s, node.Agent(), `cannot patch resource \"nodes\"`)

	restore()
	s.AwaitReason(node, protocol.UpToDate)
}

func TestTurnSurvivesAChangeOfTokenIssuer(t *testing.T) {
	s := start(t, 1)
	node, agent, coordinator := s.Nodes[0], s.Nodes[0].Agent(), s.Coordinators[0]
	unblock := s.BlockDrains()
	s.Stage(node)
	turn := s.AwaitPhase(node, protocol.Draining)

	s.Must(s.ChangeIssuer(t.Context()))
	awaitLogged(s, coordinator, "Unauthorized")
	awaitLogged(s, agent, "Unauthorized")
	s.Must(s.RestartObserver())
	s.Must(s.RotateTokens(t.Context()))
	unblock()

	s.ExpectRolled(node)
	assert.Equal(t, "turn", s.AwaitPhase(node, protocol.Done).ID, turn.ID)
	assert.Equal(t, "the first coordinator runs", coordinator.Running(), true)
}
