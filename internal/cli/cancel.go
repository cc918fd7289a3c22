package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func newCancelCommand(connection connection) *cobra.Command {
	return connection.undoCommand(&cobra.Command{
		Use:        "cancel (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"withdraw", "abort"},
		Short:      "Withdraw the reboot requests of nodes",
		Long: `Withdraw the reboot requests of nodes.

This also removes the annotations that were set for their next turn: rota/urgent,
rota/min-version, rota/skip-drain, rota/skip-pods and rota/keep-cordoned.

A turn under way is backed out, unless the host has accepted its reboot. A node
with an update staged still gets a turn. To prevent that, use hold.`,
		Example: `  kubectl rota cancel worker-1
  kubectl rota cancel --all`,
	}, "has a request", cancel)
}

func cancel(node *cluster.Node) []string {
	requested := len(removeUserAnnotations(node, protocol.KeyRequest)) > 0
	dropped := removeUserAnnotations(node, append(protocol.OneShotKeys(), protocol.KeyMinVersion)...)
	clauses := []string{"has no request"}
	if requested {
		clauses[0] = "request withdrawn"
	}
	if len(dropped) > 0 {
		clauses = append(clauses, "removed "+strings.Join(dropped, ", "))
	}
	switch progress := progressOf(node); {
	case progress.tooLate():
		clauses = append(clauses, progress.stopClause())
	case getsTurn(node) && !node.UserAnnotation(protocol.KeyHold).Set:
		clauses = append(clauses, "its host needs a reboot anyway; to stop that: kubectl rota hold "+node.Name)
	case progress == granted: // The agent checks for a hold before it accepts, but not whether the request is still there.
		clauses = append(clauses, "its reboot is already granted, so this may be too late; see kubectl rota status "+node.Name)
	case progress == beforeGrant:
		clauses = append(clauses, progress.stopClause())
	}
	return clauses
}
