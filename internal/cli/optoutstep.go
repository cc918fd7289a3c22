package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/turn"
)

const (
	// optingOut is the reason of a hold that is set first and removed last, so
	// that a label put back at any moment of an opt-out leads to no turn.
	optingOut = "kubectl rota opt-out is under way"
	// labelWatch is long enough for a controller that watches Nodes to put the label back.
	labelWatch = 5 * time.Second
)

// A departure is one node's way out of Rota.
type departure struct {
	// relabelled is set once the label is as the opt-out wants it; erased says when the traces went.
	relabelled bool
	erased     time.Time
	// account is what erasing them meant.
	account []string
}

// A departureStep is the next thing to do for one node.
type departureStep struct {
	after *state.Node
	next  departure
	// At most one of these is set.
	awaits, done string
	putBack      bool
	refusal      error
}

// step decides. The Lease, read after the node, is nil if Rota has been deleted.
func (d departure) step(node *state.Node, lease *state.Lease, now time.Time) departureStep {
	mode, labelled := node.Mode()
	clean, goingDown := turn.Erase(node)
	s := departureStep{after: node.Edit(), next: d}
	kept := keepingHold(clean, node)
	switch untouched := !labelled && node.Report == nil && node.ReportErr == nil; {
	case labelled && (!d.erased.IsZero() || d.relabelled && mode != protocol.ModeRestore):
		s.putBack = true
		if hold := node.UserAnnotation(protocol.KeyHold); !hold.Set || hold.Text == optingOut {
			setWish(s.after, protocol.KeyHold, "something put "+protocol.KeyManaged+" back during an opt-out")
		}
	case node.TurnErr != nil:
		s.refusal = fmt.Errorf("cannot read %s on node %s: %w; use a plugin as new as the coordinator, or see to the node's cordon and remove that annotation",
			protocol.KeyTurn, node.Name, node.TurnErr)
	case d.erased.IsZero() && !differs(node, clean):
		s.done = "has no trace of Rota, so nothing changed"
	case lease != nil && !untouched && mode != protocol.ModeRestore:
		s.after = keepingHold(node, node)
		s.after.Labels[protocol.KeyManaged] = string(protocol.ModeRestore)
		s.next = departure{relabelled: true}
		s.awaits = awaitedOf(node, lease)
	case lease != nil && awaitedOf(node, lease) != "" && (!untouched || inTurn(node, lease)):
		s.next.relabelled, s.awaits = labelled, awaitedOf(node, lease)
	case d.erased.IsZero():
		s.after, s.next.erased = kept, now
		s.next.account = accountOf(node, clean, goingDown)
	case now.Sub(d.erased) >= labelWatch:
		s.after, s.done = clean, strings.Join(d.account, "; ")
	default: // a coordinator whose cache was behind may have written once more
		s.after = kept
	}
	return s
}

func keepingHold(edit, node *state.Node) *state.Node {
	after := edit.Edit()
	if hold := node.UserAnnotation(protocol.KeyHold); hold.Set {
		setWish(after, protocol.KeyHold, hold.Text)
	} else {
		setWish(after, protocol.KeyHold, optingOut)
	}
	return after
}

// inTurn counts a slot too: one whose record had been erased would halt the roll.
func inTurn(node *state.Node, lease *state.Lease) bool {
	return node.Turn != nil && node.Turn.Phase != protocol.Done || slices.Contains(holders(lease), node.Name)
}

// awaitedOf finishes the sentence "it waits for ...", or is empty once the host is restored.
func awaitedOf(node *state.Node, lease *state.Lease) string {
	mode, _ := node.Mode()
	switch report := node.Report; {
	case inTurn(node, lease):
		return "its turn to end"
	case node.ReportErr != nil:
		return fmt.Sprintf("a report that can be read (%v)", node.ReportErr)
	case report == nil || report.BootID != node.BootID:
		return "its agent to report"
	case report.Mode == protocol.ModeRestore && mode == protocol.ModeRestore:
		return ""
	case report.Fault != nil:
		return "its host to be mended" + protocol.Parenthesize(report.Fault.Message)
	case report.Awaiting != "" && mode == protocol.ModeRestore:
		return report.Awaiting
	}
	return "its agent to restore the host"
}

func accountOf(node, clean *state.Node, goingDown bool) []string {
	clauses := []string{"opted out, with no trace left on the Node"}
	switch {
	case goingDown && clean.Cordoned:
		clauses = append(clauses, "it stays cordoned, as its host may still be going down; once it is back: kubectl uncordon "+node.Name)
	case goingDown:
		clauses = append(clauses, "its host may still be going down")
	case clean.Cordoned:
		clauses = append(clauses, "it stays cordoned, as a person wanted")
	case node.Cordoned:
		clauses = append(clauses, "uncordoned")
	}
	switch report := node.Report; {
	case report == nil:
	case len(report.Masked) > 0:
		clauses = append(clauses, "still masked on its host: "+joinUnits(report.Masked))
	case report.Mode == protocol.ModeRestore && report.Need == protocol.NeedUpdate:
		clauses = append(clauses, "an update is staged, so locksmithd was not started: the host needs one reboot by hand")
	case report.Mode == protocol.ModeRestore:
		clauses = append(clauses, "its host is restored")
	}
	return clauses
}

func joinUnits(units []protocol.Unit) string {
	names := make([]string, len(units))
	for i, unit := range units {
		names[i] = string(unit)
	}
	return strings.Join(names, " ")
}
