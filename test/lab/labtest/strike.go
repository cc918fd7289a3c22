package labtest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
)

// Moment is a point at which StrikeRoll holds a roll still.
type Moment string

// The moments, in order. All but the last are in the first node's turn.
const (
	Preparing Moment = "Preparing"
	Draining  Moment = "Draining"
	Granted   Moment = "Rebooting, before the accept"
	Down      Moment = "Rebooting, with the host down"
	Verifying Moment = "Verifying"
	Settling  Moment = "Settling"
	NextDown  Moment = "the next host down"
)

// StrikeRoll rolls two or more nodes, and calls strike at each Moment. The first
// turn must stay the same turn, and the roll must end as ExpectCleanRolls says.
func (s *Story) StrikeRoll(strike func(Moment)) {
	s.t.Helper()
	const hooks = "hooks: {beforeDrain: [lab/before], afterReboot: [lab/after]}"
	ctx, node, next := s.Context(), s.Nodes[0], s.Nodes[1]
	s.Must(s.SetPolicy(ctx, "{settleTime: 1h, minUptime: 0s, drain: {postDelay: 0s}, "+hooks+"}"))
	unblock := s.BlockDrains()
	node.KeepDown()
	next.KeepDown()
	s.Stage(node)
	turn := s.AwaitPhase(node, protocol.Preparing).ID
	s.Annotate(next, protocol.KeyUrgent, "true")
	s.Stage(s.Nodes[1:]...)
	strikeIn := func(phase protocol.Phase, moment Moment) {
		s.t.Helper()
		if got := s.AwaitPhase(node, phase).ID; got != turn {
			s.t.Fatalf("%s: the turn is %s, want %s", moment, got, turn)
		}
		strike(moment)
	}

	s.awaitHook(node, protocol.BeforeDrain)
	strikeIn(protocol.Preparing, Preparing)
	s.Annotate(node, "lab/before", "true")

	strikeIn(protocol.Draining, Draining)
	s.Must(node.Agent().Freeze())
	unblock()

	strikeIn(protocol.Rebooting, Granted)
	s.Must(node.Agent().Thaw())
	s.AwaitDown(node)

	strikeIn(protocol.Rebooting, Down)
	s.Must(node.Boot(ctx))

	s.awaitHook(node, protocol.AfterReboot)
	strikeIn(protocol.Verifying, Verifying)
	s.Annotate(node, "lab/after", "true")

	strikeIn(protocol.Settling, Settling)
	s.ExpectNeverCordoned(next)
	s.Must(s.SetPolicy(ctx, lab.QuickPolicy))
	s.AwaitDown(next)

	strikeIn(protocol.Done, NextDown)
	s.Must(next.Boot(ctx))
	s.ExpectCleanRolls(1, s.Nodes...)
}

func (s *Story) awaitHook(node *lab.Node, hook protocol.Hook) {
	s.t.Helper()
	s.Await(func() error {
		if s.Object(node).Labels[protocol.KeyHook] != string(hook) {
			return fmt.Errorf("%s is not at the hook %s", node.Name, hook)
		}
		return nil
	})
}

// ExpectCleanRolls waits for these nodes to have been rolled a number of times,
// with no mark or slot left. By the hosts' count and the observer's, each must
// have rebooted exactly that often, drained and alone, and no other at all.
func (s *Story) ExpectCleanRolls(rolls int, nodes ...*lab.Node) {
	s.t.Helper()
	want := map[string]int{}
	for _, node := range nodes {
		want[node.Name] = rolls
		s.Await(func() error { return s.CheckRolled(node, rolls) })
	}
	s.Await(func() error {
		slots, err := s.Slots(s.Context())
		if len(slots) > 0 {
			return fmt.Errorf("slots are left: %v", slots)
		}
		return err
	})
	s.ExpectRebooted(slices.Repeat(nodes, rolls)...)
	s.ExpectOneAtATime()
	if got := s.History().Reboots(); !maps.Equal(got, want) {
		s.t.Fatalf("new boot ids: %v, want %v", got, want)
	}
	for _, node := range s.Nodes {
		if got := len(node.Host.Reboots()); got != want[node.Name] {
			s.t.Fatalf("%s rebooted %d times, want %d", node.Name, got, want[node.Name])
		}
	}
}

// CheckRolled returns nil if the host has rebooted at least this often, and its
// Node bears nothing of Rota's but the opt-in, the report and the record of its turn.
func (s *Story) CheckRolled(node *lab.Node, times int) error {
	if got := len(node.Host.Reboots()); got < times {
		return fmt.Errorf("%s has rebooted %d times, want %d", node.Name, got, times)
	}
	if err := s.CheckOutcome(s.Context(), node.Name, protocol.OutcomeRebooted); err != nil {
		return err
	}
	object := s.Object(node)
	var left []error
	if object.Spec.Unschedulable || len(object.Spec.Taints) > 0 {
		left = append(left, fmt.Errorf("%s: cordoned is %t, with taints %v", node.Name, object.Spec.Unschedulable, object.Spec.Taints))
	}
	for key := range object.Annotations {
		if key != protocol.KeyReport && key != protocol.KeyTurn {
			left = append(left, fmt.Errorf("%s keeps the annotation %s", node.Name, key))
		}
	}
	for key := range object.Labels {
		if key == corev1.LabelNodeExcludeBalancers || strings.HasPrefix(key, "rota/") && key != protocol.KeyManaged {
			left = append(left, fmt.Errorf("%s keeps the label %s", node.Name, key))
		}
	}
	return errors.Join(left...)
}
