package lab_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
)

func TestHooksIgnoreAnAnswerLeftFromBefore(t *testing.T) {
	const before, after = "example.com/flushed", "example.com/checked"
	s := startUnder(t, 1, "hooks: {beforeDrain: "+before+", afterReboot: "+after+"}")
	node := s.Nodes[0]
	s.Annotate(node, before, "true")
	s.Annotate(node, after, "true")

	s.Stage(node)
	s.AwaitReason(node, protocol.AwaitingHook, before)
	assert.Equal(t, "hook", s.Object(node).Labels[protocol.KeyHook], "before-drain")
	s.ExpectNeverCordoned(node)

	s.Annotate(node, before, "true")
	s.AwaitReason(node, protocol.AwaitingHook, after)
	assert.Equal(t, "hook", s.Object(node).Labels[protocol.KeyHook], "after-reboot")
	s.ExpectRebooted(node)
	s.ExpectCordoned(node, true)

	s.Annotate(node, after, "true")
	s.ExpectRolled(node)
	object := s.Object(node)
	assert.Equal(t, "what the hooks left", object.Labels[protocol.KeyHook]+object.Annotations[before]+object.Annotations[after], "")
}

func TestRollStopsOnceAfterItsFirstNode(t *testing.T) {
	s := startUnder(t, 3, "approval: first-node")
	first, rest := s.Nodes[0], s.Nodes[1:]

	stageInOrder(s, first, rest...)
	for _, node := range rest {
		s.AwaitReason(node, protocol.AwaitingApproval, first.Name)
		awaitPendingTaint(s, node, false)
		s.ExpectNeverCordoned(node)
	}

	s.AnnotateLease(protocol.KeyApprove, "first-node")
	s.ExpectRolled(s.Nodes...)
}

// Nothing is written as the window opens, so only the coordinator's timer can start the turn.
func TestTurnStartsWhenItsWindowOpens(t *testing.T) {
	window := func(opens time.Time) string {
		return fmt.Sprintf(`timeZone: Asia/Kathmandu, windows: "%s-%s"`, opens.Format("15:04"), opens.Add(time.Hour).Format("15:04"))
	}
	now := func() time.Time { return time.Now().In(time.FixedZone("Kathmandu", (5*60+45)*60)) }
	s := startUnder(t, 1, window(now().Add(12*time.Hour)))
	node := s.Nodes[0]
	s.Stage(node)
	s.AwaitReason(node, protocol.OutsideWindow)

	opens := now().Truncate(time.Minute).Add(time.Minute)
	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicyWith(window(opens))))

	s.ExpectRolled(node)
	if at := node.Host.Reboots()[0].At; at.Before(opens) {
		t.Errorf("the host rebooted at %s, before its window opened at %s", at, opens)
	}
}
