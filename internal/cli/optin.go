package cli

import (
	"github.com/spf13/cobra"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func newOptInCommand(connection connection) *cobra.Command {
	var t targets
	var frozen bool
	cmd := connection.errandCommand(&cobra.Command{
		Use:        "opt-in (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"manage", "enable", "freeze", "unfreeze"},
		Short:      "Have Rota manage the reboots of nodes",
		Long: `Have Rota manage the reboots of nodes, by setting the label rota/managed.

The agent starts on each, and stops the host from rebooting itself. A host with
an update already staged gets its turn at once; to look first, pause and plan.
Without --frozen, a frozen node gets its automatic updates back.`,
		Example: `  kubectl rota opt-in worker-1 worker-2
  kubectl rota opt-in -l kubernetes.io/os=linux
  kubectl rota opt-in db-1 --frozen`,
	}, func(e *errand) error {
		mode := protocol.ModeManaged
		if frozen {
			mode = protocol.ModeFrozen
		}
		nodes, err := e.find(e.cmd.Context(), t)
		if err != nil {
			return err
		}
		if err := e.editNodes(nodes, func(node *state.Node) ([]string, error) { return optIn(node, mode), nil }); err != nil {
			return err
		}
		if frozen {
			e.note("Each agent switches its host's updates off once that is safe. A frozen node is rebooted only on request.")
		} else {
			e.note("Each agent stops its host from rebooting itself. A node that needs a reboot gets it in its turn.")
		}
		e.note("To follow: kubectl rota status")
		e.noteIdleness()
		return nil
	})
	t.bind(cmd, connection)
	cmd.Flags().BoolVar(&frozen, "frozen", false, "Switch automatic updates off as well, and reboot only on request")
	return cmd
}

func optIn(node *state.Node, mode protocol.Mode) []string {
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
	if node.UserAnnotation(protocol.KeyHold).Text == optingOut {
		node.RemoveKey(protocol.KeyHold)
		clauses = append(clauses, "its opt-out is called off")
	}
	if earlier != mode && node.UserAnnotation(protocol.KeyRequest).Set {
		clauses = append(clauses, "it has a request for a reboot")
	}
	return append(clauses, mentionHold(node)...)
}
