package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/optout"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func newHoldCommand(connection connection) *cobra.Command {
	var t targets
	var why reasonFlag
	cmd := connection.mutatingCommand(&cobra.Command{
		Use:        "hold (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"skip", "exclude"},
		Short:      "Stop Rota from rebooting nodes until you run unhold",
		Long: `Stop Rota from rebooting nodes until you run unhold, even on an urgent request.

A turn under way is backed out, unless the host has accepted its reboot.
If the node is already held, both reasons are kept.
Updates are still staged. To stop the whole cluster, use pause.`,
		Example: `  kubectl rota hold db-1 --reason "restore in progress"
  kubectl rota hold -l pool=gpu`,
	}, func(m *mutation) error {
		nodes, err := t.find(m.cmd.Context(), m.Client)
		if err != nil {
			return err
		}
		if _, err := m.editNodes(nodes, func(node *cluster.Node) ([]string, error) { return hold(node, why), nil }); err != nil {
			return err
		}
		m.note("A held node gets no turn. To undo: kubectl rota unhold NODE")
		return nil
	})
	t.addFlags(cmd, connection)
	cmd.Flags().Var(&why, "reason", "Why the nodes are held; shown in status")
	return cmd
}

func hold(node *cluster.Node, why reasonFlag) []string {
	earlier := node.UserAnnotation(protocol.KeyHold)
	clauses := []string{"already held" + protocol.Parenthesize(earlier.Text) + ", so nothing changed"}
	// An opt-out's hold is replaced, because opt-in would remove that one.
	if stored := storedHold(node); !earlier.Set || optout.OwnsHold(node) {
		setUserAnnotation(node, protocol.KeyHold, why.or("held with kubectl rota"))
		clauses[0] = "held" + protocol.Parenthesize(string(why))
	} else if both := addReason(stored, why); both != stored {
		setUserAnnotation(node, protocol.KeyHold, both)
		clauses[0] = "held" + protocol.Parenthesize(string(why)) + ", and was already held" + protocol.Parenthesize(earlier.Text) + "; both reasons are kept"
	}
	switch progress := progressOf(node); {
	case progress != noTurn:
		clauses = append(clauses, progress.stopClause())
	case !takesTurns(node):
		clauses = append(clauses, "Rota does not manage it, so this does not keep the host from rebooting itself")
	}
	return clauses
}

// storedHold is the whole value of the node's hold, which UserAnnotation cuts short for display.
func storedHold(node *cluster.Node) string {
	return cmp.Or(node.Annotations[protocol.KeyHold], node.Labels[protocol.KeyHold], "true")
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
	earlier := node.UserAnnotation(protocol.KeyHold)
	if only != "" && earlier.Set {
		if left, err := dropReason(storedHold(node), only); err != nil {
			return []string{"still held, because " + err.Error()}
		} else if left != "" {
			setUserAnnotation(node, protocol.KeyHold, left)
			return []string{"still held" + protocol.Parenthesize(protocol.Clean(left))}
		}
	}
	if node.RemoveKey(protocol.KeyHold); !earlier.Set {
		return []string{"is not held"}
	}
	clauses := []string{"no longer held" + protocol.Parenthesize(earlier.Text)}
	if getsTurn(node) {
		clauses = append(clauses, "it wants a reboot, and gets it in its turn")
	}
	return clauses
}
