package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// A waitState is what one poll of the wait command found to be outstanding.
type waitState struct {
	pending  []string
	blockers []blocker
}

// add records a node that is not done. problem is nil unless the node needs a person.
func (s *waitState) add(node string, problem error) {
	if !slices.Contains(s.pending, node) {
		s.pending = append(s.pending, node)
	}
	id := blockerID{nodeNeedsPerson, node}
	if problem != nil && !slices.ContainsFunc(s.blockers, func(b blocker) bool { return b.id == id }) {
		s.blockers = append(s.blockers, blocker{id, node + ": " + problem.Error()})
	}
}

// awaitedNodes are the Nodes as they were when the wait began, by name.
type awaitedNodes map[string]*cluster.Node

func (a awaitedNodes) names() []string { return slices.Sorted(maps.Keys(a)) }

func (a awaitedNodes) among(nodes []protocol.NodeStatus) []protocol.NodeStatus {
	return slices.DeleteFunc(slices.Clone(nodes), func(node protocol.NodeStatus) bool { return a[node.Name] == nil })
}

// checkStatus finds what the published status shows to be outstanding. The status can
// lag behind a new request, so only checkLive can tell that a node is done.
func (a awaitedNodes) checkStatus(status protocol.Status, g goal) (s waitState) {
	for _, node := range a.among(status.Nodes) {
		if g.reached(a[node.Name], node) {
			continue
		}
		if node.NeedsPerson {
			s.blockers = append(s.blockers, blocker{blockerID{nodeNeedsPerson, node.Name}, fmt.Sprintf("%s (%s): %s", node.Name, node.Reason, node.Message)})
		}
		s.pending = append(s.pending, node.Name)
	}
	if status.State == protocol.StateHalted && len(s.pending) > 0 && len(s.blockers) == 0 && !a.goOnBesideARepair(status, s.pending) {
		s.blockers = []blocker{{blockerID{kind: rollHalted}, "the roll is halted: " + status.Summary}}
	}
	return s
}

// goOnBesideARepair reports whether the pending nodes can get on although the state is Halted. A repair has that
// state for as long as it lasts, and yet stands in the way only of nodes that are queued with no other turn running.
func (a awaitedNodes) goOnBesideARepair(status protocol.Status, pending []string) bool {
	var repairing, moving bool
	for _, node := range status.Nodes {
		switch {
		case node.Reason == protocol.InMaintenance:
			repairing = true
		case node.Phase != protocol.Idle && node.NeedsPerson:
			return false
		case node.Phase != protocol.Idle, a[node.Name] != nil && node.Reason != protocol.Queued && slices.Contains(pending, node.Name):
			moving = true
		}
	}
	return repairing && moving && !slices.ContainsFunc(status.Blockers, func(c protocol.Condition) bool { return c.Reason == protocol.RequestFailing })
}

// checkLive adds what the Nodes themselves show. A deleted Node counts as done, unless the goal needs it.
func (a awaitedNodes) checkLive(s *waitState, live map[string]*cluster.Node, g goal) {
	for _, name := range a.names() {
		if node := live[name]; node != nil {
			if done, problem := g.check(a[name], node); !done {
				s.add(name, problem)
			}
		} else if g.needsNode {
			s.add(name, errors.New("its Node has been deleted"))
		}
	}
}

// checkNode reports whether a node is done, given how it was when the wait began.
// It returns a problem if the node will never be done unless a person acts.
func checkNode(began, node *cluster.Node) (done bool, problem error) {
	turn, report := node.Turn, node.Report
	// This is not node.Requested: the wait lasts until the coordinator has removed a request that is served.
	requested := node.UserAnnotation(protocol.KeyRequest).Set
	known := report != nil && report.BootID == node.BootID && node.TurnErr == nil
	switch {
	case turn != nil && turn.Phase != protocol.Done:
		return false, nil
	case !takesTurns(node) && (requested || !known || report.Need != ""):
		return false, errors.New("it was opted out before it was done")
	case requested || !known || node.WantsTurn():
		return false, nil
	case report.Need != "": // Of the nodes that are opted in, only a frozen one has a need and wants no turn.
		return false, fmt.Errorf("it needs a reboot but is frozen; to reboot it: kubectl rota request %s", node.Name)
	case turn != nil && turn.RolledBack() && report.Running().Same(turn.Origin()):
		return false, fmt.Errorf("it rolled back to %s in its last turn; see kubectl rota status %s", turn.From, node.Name)
	case !began.UserAnnotation(protocol.KeyRequest).Set:
		return true, nil
	}
	if wanted, set := began.MinVersion(); set {
		if !node.Runs(wanted) {
			return false, fmt.Errorf("its request for %s was withdrawn, and it runs %s", wanted, report.Version)
		}
	} else if node.BootID == began.BootID && (began.Turn == nil || began.Turn.Phase == protocol.Done || began.Turn.BootID == began.BootID) {
		// The node has not rebooted during the wait, nor just before it in a turn that was still running.
		return false, errors.New("its request was withdrawn before it rebooted")
	}
	return true, nil
}
