package labtest

import (
	"fmt"
	"strings"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/standin"
)

// AwaitPhase waits for the node's turn to be in a phase, and returns its record.
func (s *Story) AwaitPhase(node *lab.Node, phase protocol.Phase) (turn protocol.Turn) {
	s.t.Helper()
	s.Await(func() (err error) {
		if turn, err = s.Turn(s.Context(), node.Name); err == nil && turn.Phase != phase {
			return fmt.Errorf("%s is in %s, want %s", node.Name, turn.Phase, phase)
		}
		return err
	})
	return turn
}

// AwaitReason waits for status to give the node this reason, with a sentence
// that names each of the mentions.
func (s *Story) AwaitReason(node *lab.Node, reason protocol.Reason, mentions ...string) {
	s.t.Helper()
	s.Await(func() error {
		got, err := s.NodeStatus(s.Context(), node.Name)
		if err != nil {
			return err
		}
		matches := got.Reason == reason && got.Message != ""
		for _, mention := range mentions {
			matches = matches && strings.Contains(got.Message, mention)
		}
		if !matches {
			return fmt.Errorf("%s is %s (%s), want %s naming %q", node.Name, got.Reason, got.Message, reason, mentions)
		}
		return nil
	})
}

// AwaitSummary waits for the one line about the whole cluster to name something.
func (s *Story) AwaitSummary(mention string) {
	s.t.Helper()
	s.Await(func() error {
		status, err := s.Status(s.Context())
		if err == nil && !strings.Contains(status.Summary, mention) {
			return fmt.Errorf("the summary %q does not name %q", status.Summary, mention)
		}
		return err
	})
}

// AwaitDown waits for a host that is kept down to have shut down.
func (s *Story) AwaitDown(node *lab.Node) {
	s.t.Helper()
	s.Await(func() error {
		if !node.Down() {
			return fmt.Errorf("%s is up", node.Name)
		}
		return nil
	})
}

// AwaitOutcome waits for the node's turn to end in this way and give up its slot.
func (s *Story) AwaitOutcome(node *lab.Node, outcome protocol.Outcome) {
	s.t.Helper()
	s.Await(func() error { return s.CheckOutcome(s.Context(), node.Name, outcome) })
}

// ExpectRolled waits for these nodes' turns to end, and then expects that each
// rebooted once, drained and alone, and is uncordoned; and that no other rebooted.
func (s *Story) ExpectRolled(nodes ...*lab.Node) {
	s.t.Helper()
	for _, node := range nodes {
		s.AwaitOutcome(node, protocol.OutcomeRebooted)
		s.ExpectCordoned(node, false)
	}
	s.ExpectRebooted(nodes...)
	s.ExpectOneAtATime()
}

// ExpectRebooted expects that so far these hosts have gone down once each,
// drained and at their agent's call, and the others never.
func (s *Story) ExpectRebooted(nodes ...*lab.Node) {
	s.t.Helper()
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	s.Must(s.History().CheckWentDown(names...))
	for _, node := range s.Nodes {
		for _, reboot := range node.Host.Reboots() {
			if reboot.By != standin.ByBusClient {
				s.t.Fatalf("%s was rebooted by %s", node.Name, reboot.By)
			}
		}
	}
}

// ExpectNoReboot expects that so far no host has gone down.
func (s *Story) ExpectNoReboot() {
	s.t.Helper()
	s.ExpectRebooted()
}

// ExpectCordoned expects the node to be cordoned now, or not.
func (s *Story) ExpectCordoned(node *lab.Node, want bool) {
	s.t.Helper()
	if got := s.Object(node).Spec.Unschedulable; got != want {
		s.t.Fatalf("%s: cordoned is %t, want %t", node.Name, got, want)
	}
}

// ExpectNeverCordoned expects that so far nobody has cordoned the node.
func (s *Story) ExpectNeverCordoned(node *lab.Node) {
	s.t.Helper()
	if s.History().EverCordoned(node.Name) {
		s.t.Fatalf("%s was cordoned", node.Name)
	}
}
