package cli

import (
	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/optout"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func newOptInCommand(connection connection) *cobra.Command {
	var t targets
	var frozen bool
	cmd := connection.mutatingCommand(&cobra.Command{
		Use:        "opt-in (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"manage", "enable", "freeze", "unfreeze"},
		Short:      "Have Rota manage the reboots of nodes",
		Long: `Have Rota manage the reboots of nodes, by setting the label rota/managed.

The agent starts on each node, and stops the host from rebooting itself. A host
that already has an update staged may be rebooted at once. To see first what
would happen, run pause before opt-in, and plan after it.

Opting in a frozen node without --frozen switches its automatic updates back on.`,
		Example: `  kubectl rota opt-in worker-1 worker-2
  kubectl rota opt-in -l kubernetes.io/os=linux
  kubectl rota opt-in db-1 --frozen`,
	}, func(m *mutation) error {
		mode := protocol.ModeManaged
		if frozen {
			mode = protocol.ModeFrozen
		}
		nodes, err := t.find(m.cmd.Context(), m.Client)
		if err != nil {
			return err
		}
		if _, err := m.editNodes(nodes, func(node *cluster.Node) ([]string, error) { return optIn(node, mode), nil }); err != nil {
			return err
		}
		if frozen {
			m.note("Each agent switches its host's updates off once that is safe. A frozen node is rebooted only on request.")
		} else {
			m.note("Each agent stops its host from rebooting itself. A node that needs a reboot gets it in its turn.")
		}
		m.note("To follow: kubectl rota status")
		m.noteIfNotActedOn()
		return nil
	})
	t.addFlags(cmd, connection)
	cmd.Flags().BoolVar(&frozen, "frozen", false, "Switch automatic updates off as well, and reboot only on request")
	return cmd
}

func optIn(node *cluster.Node, mode protocol.Mode) []string {
	earlier, _ := node.Mode()
	node.Labels[protocol.KeyManaged] = string(mode)
	done := "opted in"
	if mode == protocol.ModeFrozen {
		done = "opted in and frozen"
	}
	clauses := []string{done}
	switch earlier {
	case mode:
		clauses[0] = "already " + done
	case protocol.ModeFrozen:
		clauses[0] = "no longer frozen, so its automatic updates come back on"
	default:
	}
	if optout.OwnsHold(node) {
		node.RemoveKey(protocol.KeyHold)
		clauses = append(clauses, "its unfinished opt-out is cancelled")
	}
	if earlier != mode && node.Requested() {
		clauses = append(clauses, "it has a request for a reboot")
	}
	return append(clauses, holdClauses(node)...)
}
