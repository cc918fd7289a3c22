package cli

import (
	"fmt"
	"maps"
	"slices"
	"time"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

const (
	// personGrace outlasts the status's lag, as just after a resume or an opt-in.
	personGrace = 10 * time.Second
	// coordinatorGrace outlasts a change of leader, which a drain can cause.
	coordinatorGrace = 30 * time.Second
)

// A snag is something that ends a wait if it lasts.
type snag struct {
	// subject is a node's name, or a phrase that cannot be one.
	subject, why string
	grace        time.Duration
}

// A tally is what stands between one look and the end of a wait.
type tally struct {
	pending []string
	snags   []snag
}

func (t *tally) add(node, why string) {
	if !slices.Contains(t.pending, node) {
		t.pending = append(t.pending, node)
	}
	if why != "" && !slices.ContainsFunc(t.snags, func(s snag) bool { return s.subject == node }) {
		t.snags = append(t.snags, snag{node, node + ": " + why, personGrace})
	}
}

// awaited is the Nodes as they were when the wait began.
type awaited map[string]*state.Node

func (a awaited) names() []string { return slices.Sorted(maps.Keys(a)) }

func (a awaited) among(nodes []protocol.NodeStatus) []protocol.NodeStatus {
	return slices.DeleteFunc(slices.Clone(nodes), func(node protocol.NodeStatus) bool { return a[node.Name] == nil })
}

// tallyStatus goes by the coordinator's word, which can prove a node busy but never done.
func (a awaited) tallyStatus(status protocol.Status) (t tally) {
	for _, node := range a.among(status.Nodes) {
		if node.NeedsPerson {
			t.snags = append(t.snags, snag{node.Name, fmt.Sprintf("%s (%s): %s", node.Name, node.Reason, node.Message), personGrace})
		}
		if node.NeedsPerson || node.WantsTurn {
			t.pending = append(t.pending, node.Name)
		}
	}
	if status.State == protocol.StateHalted && len(t.pending) > 0 && len(t.snags) == 0 {
		t.snags = []snag{{"the roll", "the roll is halted: " + status.Summary, personGrace}}
	}
	return t
}

// tallyLive adds what the Nodes themselves show. One that is gone needs no reboot.
func (a awaited) tallyLive(t *tally, live map[string]*state.Node) {
	for _, name := range a.names() {
		if node := live[name]; node != nil {
			if done, why := judgeNode(a[name], node); !done {
				t.add(name, why)
			}
		}
	}
}

// judgeNode gives a reason for a node that is not done and will not be without a person.
func judgeNode(began, node *state.Node) (done bool, why string) {
	mode, _ := node.Mode()
	turn, report := node.Turn, node.Report
	requested := node.UserAnnotation(protocol.KeyRequest).Set
	known := report != nil && report.BootID == node.BootID && node.TurnErr == nil
	switch {
	case turn != nil && turn.Phase != protocol.Done:
		return false, ""
	case !mode.TakesTurns() && (requested || !known || report.Need != ""):
		return false, "it was opted out before it was done."
	case requested || !known:
		return false, ""
	case report.Need != "" && mode == protocol.ModeFrozen:
		return false, fmt.Sprintf("it needs a reboot but is frozen; to give it one: kubectl rota request %s", node.Name)
	case report.Need != "":
		return false, ""
	case turn != nil && turn.RolledBack() && report.Running().Same(turn.Origin()):
		return false, fmt.Sprintf("it rolled back to %s in its last turn; see kubectl rota status %s", turn.From, node.Name)
	case !began.UserAnnotation(protocol.KeyRequest).Set:
		return true, ""
	}
	if wanted, set := began.MinVersion(); set {
		if !node.Runs(wanted) {
			return false, fmt.Sprintf("its request for %s was withdrawn, and it runs %s.", wanted, report.Version)
		}
	} else if node.BootID == began.BootID && (began.Turn == nil || began.Turn.Phase == protocol.Done || began.Turn.BootID == began.BootID) {
		// The second clause spares a wait that began between a turn's reboot and its end.
		return false, "its request was withdrawn before it rebooted."
	}
	return true, ""
}

// snagClock remembers since when each snag has been there without a break.
type snagClock map[string]time.Time

// lasting returns the snags that have outlasted their grace.
func (c *snagClock) lasting(snags []snag, now time.Time) (lasting []string) {
	since := snagClock{}
	for _, snag := range snags {
		first, seen := (*c)[snag.subject]
		if !seen {
			first = now
		}
		if since[snag.subject] = first; now.Sub(first) >= snag.grace {
			lasting = append(lasting, snag.why)
		}
	}
	*c = since
	return lasting
}
