package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

func newPauseCommand(connection connection) *cobra.Command {
	var limit limitFlag
	cmd := connection.mutatingCommand(&cobra.Command{
		Use:        "pause",
		SuggestFor: []string{"stop", "halt", "suspend"},
		Short:      "Stop Rota from rebooting any node until you run resume",
		Long: `Stop Rota from rebooting any node until you run resume.

Turns under way are backed out, unless the host has accepted its reboot, or
the node has been drained for a repair.
If Rota is already paused, both reasons are kept.`,
		Example: `  kubectl rota pause --reason "incident 4711"
  kubectl rota pause --for 2h`,
		Args: noNodeArgs("hold"),
	}, func(m *mutation) error {
		restriction := m.restriction(limit)
		var slots protocol.Slots
		err := m.editLease(protocol.KeyPaused, func(object *coordinationv1.Lease) (leaseEdit, error) {
			lease := cluster.LeaseOf(object)
			slots = lease.Slots
			return pause(lease, restriction), nil
		})
		if err != nil {
			return err
		}
		m.notePausedRepairs(slots)
		m.note("No turn starts while Rota is paused. To continue: kubectl rota resume")
		m.warnIfNoCoordinator(notActedOn)
		return nil
	})
	addLimitFlag(cmd, &limit, "pause")
	describeReason(cmd, "Why Rota is paused; shown in status")
	return cmd
}

// noNodeArgs refuses arguments, and points to the command that does the same for single nodes.
func noNodeArgs(forNodes string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s is for the whole cluster and takes no arguments; for one node: kubectl rota %s NODE", cmd.Name(), forNodes)
		}
		return nil
	}
}

func pause(lease *cluster.Lease, added protocol.Restriction) leaseEdit {
	earlier, stored := protocol.Parenthesize(lease.UserAnnotation(protocol.KeyPaused).Text), lease.Pauses()
	pauses := addRestriction(stored, added, "paused with kubectl rota")
	edit := leaseEdit{pauses.String(), []string{"Paused" + describeRestriction(added) + "."}}
	if pauses.String() == stored.String() {
		edit.lines[0] = "Already paused" + earlier + "."
	} else if len(stored) > 0 && len(pauses) > len(stored) {
		edit.lines[0] += " Rota was already paused" + earlier + "; both reasons are kept."
	}
	var early, committed []string
	for _, slot := range lease.Slots {
		if slot.Committed {
			committed = append(committed, slot.Node)
		} else if !slot.Maintenance {
			early = append(early, slot.Node)
		}
	}
	if len(early) > 0 {
		edit.lines = append(edit.lines, "Being backed out: "+phrase.FirstFew(early, maxNamed)+".")
	}
	if len(committed) > 0 {
		edit.lines = append(edit.lines, "May be too late for "+phrase.FirstFew(committed, maxNamed)+": a reboot that a host has accepted goes ahead.")
	}
	return edit
}

// notePausedRepairs names the repairs that a pause backs out, which are those whose nodes have not been handed
// over. Only the Nodes show that. They are read after the pause is written, so that they cannot hold it up.
func (m *mutation) notePausedRepairs(slots protocol.Slots) {
	var names, early []string
	turns := map[string]protocol.TurnID{}
	for _, slot := range slots {
		if slot.Maintenance {
			names, turns[slot.Node] = append(names, slot.Node), slot.Turn
		}
	}
	if len(names) == 0 {
		return
	}
	nodes, err := m.Nodes(m.cmd.Context(), client.Scope{Names: names})
	if err != nil {
		m.note("Repairs that are backed out unless their drains have ended: " + phrase.FirstFew(names, maxNamed) + ".")
		return
	}
	for _, name := range names {
		if node := nodes[name]; node != nil && (node.Turn == nil || node.Turn.ID != turns[name] || !node.Turn.HandedOver()) {
			early = append(early, name)
		}
	}
	if len(early) > 0 {
		m.note("Repairs being backed out: " + phrase.FirstFew(early, maxNamed) + ". Each starts again after the pause.")
	}
}

func newResumeCommand(connection connection) *cobra.Command {
	var only reasonFlag
	cmd := connection.mutatingCommand(&cobra.Command{
		Use:        "resume",
		SuggestFor: []string{"unpause", "continue", "start"},
		Short:      "Lift a pause",
		Long: `Lift a pause, whether a person set it, or Rota paused itself after a problem.

This does not override "paused: true" in the policy. Edit the policy for that.`,
		Example: "  kubectl rota plan && kubectl rota resume",
		Args:    noNodeArgs("unhold"),
	}, func(m *mutation) error {
		var edit leaseEdit
		err := m.editLease(protocol.KeyPaused, func(lease *coordinationv1.Lease) (_ leaseEdit, err error) {
			edit, err = resume(cluster.LeaseOf(lease), only)
			return edit, err
		})
		if stillPaused := edit.value != ""; err != nil || stillPaused {
			return err
		}
		switch stored, err := m.Policy(m.cmd.Context()); {
		case err != nil:
			m.note(fmt.Sprintf("Turns may still not start, because there is a problem with the policy: %v", err))
		case stored.Paused:
			m.note(fmt.Sprintf("Rota is still paused, since the policy says paused: true. Change that in ConfigMap %s/%s, or in its source.", m.Namespace, protocol.ConfigMapName))
		default:
			m.note("Nodes that want a reboot get their turns. To follow: kubectl rota status --watch")
		}
		m.warnIfNoCoordinator(notActedOn)
		return nil
	})
	cmd.Flags().Var(&only, "only", "Remove only this reason, and keep the pause if it has others")
	return cmd
}

func resume(lease *cluster.Lease, only reasonFlag) (leaseEdit, error) {
	earlier := lease.UserAnnotation(protocol.KeyPaused)
	if !earlier.Set {
		return leaseEdit{lines: []string{"There was no pause to lift."}}, nil
	}
	if only != "" {
		if left, err := dropRestriction(lease.Pauses(), only); err != nil || len(left) > 0 {
			return leaseEdit{left.String(), []string{"Rota is still paused" + protocol.Parenthesize(protocol.Clean(left.String())) + "."}}, err
		}
	}
	return leaseEdit{lines: []string{"Lifted the pause" + protocol.Parenthesize(earlier.Text) + "."}}, nil
}
