package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// maintenanceHold is the reason of the hold that drain sets, so that a coordinator of a release that knows no repairs
// cannot reboot the node. It is stored on Nodes, and undrain finds its own hold by it, so it must never be reworded.
const maintenanceHold = "drained for a repair"

func newDrainCommand(connection connection) *cobra.Command {
	var t targets
	var urgent bool
	var wait waitFlags
	cmd := connection.mutatingCommand(&cobra.Command{
		Use:        "drain (NODE... | -l SELECTOR) --reason REASON",
		SuggestFor: []string{"repair", "maintenance", "cordon"},
		Short:      "Drain nodes for a repair, each in its turn, and keep them empty until undrain",
		Long: `Drain nodes for a repair, each in its turn, and keep them empty until undrain.

The turn waits for a slot, a window and a healthy cluster as any other does, and
keeps its slot, so Rota takes no node down beside it unless maxUnavailable allows
that. Rota does not reboot the host. You may, or switch it off.

With --wait, it returns when the repair may begin. The exit codes are then those
of kubectl rota wait.`,
		Example: `  kubectl rota drain worker-3 --reason "swap a disk" --wait
  kubectl rota drain worker-3 --reason "fan failure" --urgent`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Lookup("reason").Value.String() == "" {
				return errors.New(`say what the repair is, as in: kubectl rota drain worker-3 --reason "swap a disk"`)
			}
			return wait.check()
		},
	}, func(m *mutation) error {
		nodes, err := t.find(m.cmd.Context(), m.Client)
		if err != nil {
			return err
		}
		names, err := m.editNodes(nodes, func(node *cluster.Node) ([]string, error) { return drain(node, m.reason, urgent) })
		if err != nil {
			return err
		}
		if m.noteIfNotActedOn(); !wait.wait || m.result.DryRun {
			m.note("Do not begin until status shows InMaintenance. When the repair is over: kubectl rota undrain NODE")
			return nil
		}
		return m.waitFor(names, wait.timeout, drained)
	})
	t.addFlags(cmd, connection)
	describeReason(cmd, "What the repair is; required, and shown in status")
	cmd.Flags().BoolVar(&urgent, "urgent", false, "Go first, ignoring windows, blackouts, back-off and the pods that ask to finish")
	wait.add(cmd, "Wait until the nodes are drained, and the repair may begin")
	return cmd
}

func drain(node *cluster.Node, why reasonFlag, urgent bool) ([]string, error) {
	if !takesTurns(node) {
		return nil, notManagedError(node.Name)
	}
	before, progress := node.Edit(), progressOf(node)
	setUserAnnotation(node, protocol.KeyMaintenance, string(why))
	node.SetHolds(addRestriction(node.Holds(), protocol.Restriction{Reason: maintenanceHold}, ""))
	if urgent && !node.Urgent() {
		setUserAnnotation(node, protocol.KeyUrgent, protocol.UrgentForRepair)
	}
	clauses := []string{"to be drained for a repair" + protocol.Parenthesize(string(why))}
	switch {
	case !client.Differs(before, node):
		clauses[0] = "already " + clauses[0] + ", so nothing changed"
	case progress.tooLate():
		clauses = append(clauses, "its host has accepted a reboot, which comes first")
	case progress != noTurn:
		clauses = append(clauses, "its turn for a reboot is being backed out")
	}
	return clauses, nil
}

// drained is the goal of drain --wait.
var drained = goal{
	needsNode: true,
	done:      "%s drained. The repair may begin; when it is over, run kubectl rota undrain.",
	reached:   func(_ *cluster.Node, status protocol.NodeStatus) bool { return status.Reason == protocol.InMaintenance },
	check: func(_, node *cluster.Node) (bool, error) {
		if !node.WantsMaintenance() {
			return false, errors.New("its repair was called off")
		}
		return node.Turn != nil && node.Turn.HandedOver() && node.Cordoned && slices.Contains([]protocol.Phase{protocol.Draining, protocol.Released}, node.Turn.Phase), nil
	},
}

func newUndrainCommand(connection connection) *cobra.Command {
	var t targets
	var wait waitFlags
	cmd := connection.mutatingCommand(&cobra.Command{
		Use:        "undrain (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"uncordon"},
		Short:      "End the repair of nodes, so that they are checked and uncordoned",
		Long: `End the repair of nodes, or call off one that has not begun.

Each node then passes the checks that follow a reboot, and is uncordoned. Its slot
is freed once its workloads have recovered, and settleTime has passed.`,
		Example: "  kubectl rota undrain worker-3 --wait",
		PreRunE: func(*cobra.Command, []string) error { return wait.check() },
	}, func(m *mutation) error {
		nodes, err := t.find(m.cmd.Context(), m.Client)
		if err != nil {
			return err
		}
		if len(t.Names) == 0 {
			nodes = slices.DeleteFunc(nodes, func(node *cluster.Node) bool { return !node.UserAnnotation(protocol.KeyMaintenance).Set })
		}
		names, err := m.editNodes(nodes, func(node *cluster.Node) ([]string, error) { return undrain(node), nil })
		switch {
		case err != nil:
			return err
		case len(names) == 0:
			m.note("None of those nodes is drained for a repair, so nothing changed.")
		case wait.wait && !m.result.DryRun:
			return m.waitFor(names, wait.timeout, backInService)
		default:
			m.warnIfNoCoordinator(notActedOn)
		}
		return nil
	})
	t.addFlags(cmd, connection)
	wait.add(cmd, "Wait until the nodes are back in service")
	return cmd
}

func undrain(node *cluster.Node) []string {
	earlier := node.UserAnnotation(protocol.KeyMaintenance)
	if left, err := dropRestriction(node.Holds(), maintenanceHold); err == nil {
		node.SetHolds(left)
	}
	if node.RemoveKey(protocol.KeyMaintenance); node.UrgentForRepair() {
		node.RemoveKey(protocol.KeyUrgent)
	}
	switch {
	case !earlier.Set:
		return []string{"is not drained for a repair"}
	case node.Turn == nil || !node.Turn.HandedOver() || node.Turn.Phase == protocol.Done:
		return append([]string{"its repair is called off" + protocol.Parenthesize(earlier.Text)}, holdClauses(node)...)
	}
	return append([]string{"its repair is over" + protocol.Parenthesize(earlier.Text), "it is uncordoned once it has passed its checks"}, holdClauses(node)...)
}

// backInService is the goal of undrain --wait. The node may go on to want a reboot, which this does not wait for.
var backInService = goal{
	done: "%s back in service.",
	reached: func(began *cluster.Node, status protocol.NodeStatus) bool {
		return status.Phase == protocol.Idle || began.Turn == nil || began.Turn.Maintenance == nil || status.Turn != began.Turn.ID
	},
	check: func(_, node *cluster.Node) (bool, error) {
		return node.Turn == nil || node.Turn.Maintenance == nil || node.Turn.Phase == protocol.Done, nil
	},
}
