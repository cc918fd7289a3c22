package cli

import (
	"github.com/spf13/cobra"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func newHoldCommand(connection connection) *cobra.Command {
	var t targets
	var why reason
	cmd := connection.errandCommand(&cobra.Command{
		Use:        "hold (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"skip", "exclude"},
		Short:      "Give nodes no turn until they are unheld",
		Long: `Give nodes no turn until they are unheld, not even on an urgent request.

A turn under way is backed out, unless the host has accepted its reboot.
Updates are still staged. To stop the whole cluster, use pause.`,
		Example: `  kubectl rota hold db-1 --reason "restore in progress"
  kubectl rota hold -l pool=gpu`,
	}, func(e *errand) error {
		nodes, err := e.find(e.cmd.Context(), t)
		if err != nil {
			return err
		}
		if err := e.editNodes(nodes, func(node *state.Node) ([]string, error) { return hold(node, why), nil }); err != nil {
			return err
		}
		e.note("A held node gets no turn. To undo: kubectl rota unhold NODE")
		return nil
	})
	t.bind(cmd, connection)
	cmd.Flags().Var(&why, "reason", "Why; shown in status")
	return cmd
}

func hold(node *state.Node, why reason) []string {
	earlier := node.UserAnnotation(protocol.KeyHold)
	clauses := []string{"already held" + protocol.Parenthesize(earlier.Text) + ", so nothing changed"}
	if why.replaces(earlier) || earlier.Text == optingOut { // which opt-in would lift
		setWish(node, protocol.KeyHold, why.or("held with kubectl rota"))
		clauses[0] = "held" + protocol.Parenthesize(string(why))
	}
	switch stride := strideOf(node); {
	case stride.tooLate() != "":
		clauses = append(clauses, stride.tooLate())
	case stride != strideNone:
		clauses = append(clauses, backsOut)
	case !takesTurns(node):
		clauses = append(clauses, "Rota does not manage it, so this does not keep the host from rebooting itself")
	}
	return clauses
}

func newUnholdCommand(connection connection) *cobra.Command {
	return connection.undoCommand(&cobra.Command{
		Use:   "unhold (NODE... | -l SELECTOR | --all)",
		Short: "Let held nodes have their turns again",
		Example: `  kubectl rota unhold db-1
  kubectl rota unhold --all --dry-run`,
	}, "is held", unhold)
}

func unhold(node *state.Node) []string {
	earlier := node.UserAnnotation(protocol.KeyHold)
	if node.RemoveKey(protocol.KeyHold); !earlier.Set {
		return []string{"is not held"}
	}
	clauses := []string{"no longer held" + protocol.Parenthesize(earlier.Text)}
	if needsTurn(node) || takesTurns(node) && node.UserAnnotation(protocol.KeyRequest).Set {
		clauses = append(clauses, "it wants a reboot, and gets it in its turn")
	}
	return clauses
}
