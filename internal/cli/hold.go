package cli

import (
	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/optout"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func newHoldCommand(connection connection) *cobra.Command {
	var t targets
	var limit limitFlag
	cmd := connection.mutatingCommand(&cobra.Command{
		Use:        "hold (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"skip", "exclude"},
		Short:      "Stop Rota from rebooting nodes until you run unhold",
		Long: `Stop Rota from rebooting nodes until you run unhold, even on an urgent request.

A turn under way is backed out, unless the host has accepted its reboot.
If the node is already held, both reasons are kept.
Updates are still staged. To stop the whole cluster, use pause.`,
		Example: `  kubectl rota hold db-1 --reason "restore in progress"
  kubectl rota hold -l pool=gpu --for 3d`,
	}, func(m *mutation) error {
		nodes, err := t.find(m.cmd.Context(), m.Client)
		if err != nil {
			return err
		}
		restriction := m.restriction(limit)
		if _, err := m.editNodes(nodes, func(node *cluster.Node) ([]string, error) { return hold(node, restriction), nil }); err != nil {
			return err
		}
		m.note("A held node gets no turn. To undo: kubectl rota unhold NODE")
		return nil
	})
	t.addFlags(cmd, connection)
	addLimitFlag(cmd, &limit, "hold")
	describeReason(cmd, "Why the nodes are held; shown in status")
	return cmd
}

func hold(node *cluster.Node, added protocol.Restriction) []string {
	earlier, stored := protocol.Parenthesize(node.UserAnnotation(protocol.KeyHold).Text), node.Holds()
	if optout.OwnsHold(node) { // That hold is replaced, because opt-in would remove it.
		stored = nil
	}
	holds := addRestriction(stored, added, "held with kubectl rota")
	clauses := []string{"held" + describeRestriction(added)}
	switch {
	case holds.String() == stored.String():
		clauses[0] = "already held" + earlier + ", so nothing changed"
	case len(stored) > 0 && len(holds) > len(stored):
		clauses[0] += ", and was already held" + earlier + "; both reasons are kept"
		fallthrough
	default:
		node.SetHolds(holds)
	}
	switch progress := progressOf(node); {
	case progress != noTurn:
		clauses = append(clauses, progress.stopClause())
	case !takesTurns(node):
		clauses = append(clauses, "Rota does not manage it, so this does not keep the host from rebooting itself")
	}
	return clauses
}

func newUnholdCommand(connection connection) *cobra.Command {
	var only reasonFlag
	cmd := connection.undoCommand(&cobra.Command{
		Use:   "unhold (NODE... | -l SELECTOR | --all)",
		Short: "Remove the hold from nodes, so that Rota may reboot them again",
		Example: `  kubectl rota unhold db-1
  kubectl rota unhold db-1 --only "restore in progress"
  kubectl rota unhold --all --dry-run`,
	}, "is held", func(node *cluster.Node) []string { return unhold(node, only) })
	cmd.Flags().Var(&only, "only", "Remove only this reason, and keep the hold if it has others")
	return cmd
}

func unhold(node *cluster.Node, only reasonFlag) []string {
	if node.WantsMaintenance() && node.Holds().Index(maintenanceHold) >= 0 { // Only undrain removes that reason.
		defer func() { node.SetHolds(addRestriction(node.Holds(), protocol.Restriction{Reason: maintenanceHold}, "")) }()
	}
	earlier := node.UserAnnotation(protocol.KeyHold)
	if only != "" && earlier.Set {
		if left, err := dropRestriction(node.Holds(), only); err != nil {
			return []string{"still held, because " + err.Error()}
		} else if len(left) > 0 {
			node.SetHolds(left)
			return []string{"still held" + protocol.Parenthesize(protocol.Clean(left.String()))}
		}
	}
	if node.RemoveKey(protocol.KeyHold); !earlier.Set {
		return []string{"is not held"}
	}
	clauses := []string{"no longer held" + protocol.Parenthesize(earlier.Text)}
	if node.WantsMaintenance() {
		clauses = append(clauses, "it stays drained for its repair; to end that: kubectl rota undrain "+node.Name)
	} else if getsTurn(node) {
		clauses = append(clauses, "it wants a reboot, and gets it in its turn")
	}
	return clauses
}
