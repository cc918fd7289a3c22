package cli

import (
	"strings"

	"github.com/spf13/cobra"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func newCancelCommand(connection connection) *cobra.Command {
	return connection.undoCommand(&cobra.Command{
		Use:        "cancel (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"withdraw", "abort"},
		Short:      "Withdraw the requests for nodes to be rebooted",
		Long: `Withdraw the requests for nodes to be rebooted, with everything that was set
for their next turn: urgent, min-version, skip-drain, skip-pods, keep-cordoned.

A turn under way is backed out, unless the host has accepted its reboot. A node
with an update staged still gets a turn; hold is what stops that.`,
		Example: `  kubectl rota cancel worker-1
  kubectl rota cancel --all`,
	}, "has a request", cancel)
}

// undoCommand removes something from nodes. Those that lack it get a line only if they were named.
func (c connection) undoCommand(cmd *cobra.Command, has string, undo func(*state.Node) (clauses []string)) *cobra.Command {
	var t targets
	t.bind(cmd, c)
	return c.errandCommand(cmd, func(e *errand) error {
		nodes, err := e.find(cmd.Context(), t)
		if err != nil {
			return err
		}
		err = e.editNodes(nodes, func(node *state.Node) ([]string, error) {
			before := node.Edit()
			if clauses := undo(node); len(t.names) > 0 || differs(before, node) {
				return clauses, nil
			}
			return nil, nil
		})
		if err == nil && len(e.receipt.Nodes) == 0 {
			e.note("None of those nodes %s, so nothing changed.", has)
		} else if err == nil && e.receipt.Changed {
			e.noteIdleness()
		}
		return err
	})
}

func cancel(node *state.Node) []string {
	requested := len(dropWishes(node, protocol.KeyRequest)) > 0
	dropped := dropWishes(node, append(protocol.OneShotKeys(), protocol.KeyMinVersion)...)
	clauses := []string{"has no request"}
	if requested {
		clauses[0] = "request withdrawn"
	}
	if len(dropped) > 0 {
		clauses = append(clauses, "removed "+strings.Join(dropped, ", "))
	}
	switch stride := strideOf(node); {
	case stride.tooLate() != "":
		clauses = append(clauses, stride.tooLate())
	case needsTurn(node) && !node.UserAnnotation(protocol.KeyHold).Set:
		clauses = append(clauses, "its host needs a reboot anyway; to stop that: kubectl rota hold "+node.Name)
	case stride == strideGranted: // an agent looks for a hold as it accepts, but not for a request
		clauses = append(clauses, "its reboot is already granted, so this may be too late; see kubectl rota status "+node.Name)
	case stride == strideEarly:
		clauses = append(clauses, backsOut)
	}
	return clauses
}
