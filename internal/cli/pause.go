package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func newPauseCommand(connection connection) *cobra.Command {
	var why reason
	cmd := connection.errandCommand(&cobra.Command{
		Use:        "pause",
		SuggestFor: []string{"stop", "halt", "suspend"},
		Short:      "Start no turn anywhere until resume",
		Long: `Start no turn anywhere until resume.

Turns under way are backed out, unless the host has accepted its reboot.`,
		Example: `  kubectl rota pause --reason "incident 4711"`,
		Args:    wholeCluster("hold"),
	}, func(e *errand) error {
		err := e.editLease(protocol.KeyPaused, func(lease *coordinationv1.Lease) (leaseEdit, error) { return pause(state.LeaseOf(lease), why), nil })
		if err == nil {
			e.warnIfUnattended()
		}
		return err
	})
	cmd.Flags().Var(&why, "reason", "Why; shown in status")
	return cmd
}

func wholeCluster(forNodes string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s is for the whole cluster and takes no arguments; for one node: kubectl rota %s NODE", cmd.Name(), forNodes)
		}
		return nil
	}
}

func pause(lease *state.Lease, why reason) leaseEdit {
	const fallback = "paused with kubectl rota"
	earlier := lease.UserAnnotation(protocol.KeyPaused)
	edit := leaseEdit{cmp.Or(lease.Annotations[protocol.KeyPaused], fallback), []string{"Already paused" + protocol.Parenthesize(earlier.Text) + "."}}
	if why.replaces(earlier) {
		edit = leaseEdit{why.or(fallback), []string{"Paused" + protocol.Parenthesize(string(why)) + "."}}
	}
	var early, committed []string
	for _, slot := range lease.Slots {
		if slot.Committed {
			committed = append(committed, slot.Node)
		} else {
			early = append(early, slot.Node)
		}
	}
	if len(early) > 0 {
		edit.lines = append(edit.lines, "Being backed out: "+firstFew(early, fewNodes)+".")
	}
	if len(committed) > 0 {
		edit.lines = append(edit.lines, "May be too late for "+firstFew(committed, fewNodes)+": a reboot that a host has accepted goes ahead.")
	}
	edit.lines = append(edit.lines, "No turn starts until: kubectl rota resume")
	return edit
}

func newResumeCommand(connection connection) *cobra.Command {
	return connection.errandCommand(&cobra.Command{
		Use:        "resume",
		SuggestFor: []string{"unpause", "continue", "start"},
		Short:      "Lift a pause",
		Long: `Lift a pause that a person set, or that Rota set for a person to look.

A policy that says paused: true is changed only in the policy.`,
		Example: "  kubectl rota plan && kubectl rota resume",
		Args:    wholeCluster("unhold"),
	}, func(e *errand) error {
		err := e.editLease(protocol.KeyPaused, func(lease *coordinationv1.Lease) (leaseEdit, error) {
			if earlier := state.LeaseOf(lease).UserAnnotation(protocol.KeyPaused); earlier.Set {
				return leaseEdit{lines: []string{"Lifted the pause" + protocol.Parenthesize(earlier.Text) + "."}}, nil
			}
			return leaseEdit{lines: []string{"There was no pause to lift."}}, nil
		})
		if err != nil {
			return err
		}
		switch stored, err := e.storedPolicy(e.cmd.Context()); {
		case err != nil:
			e.note("The policy may still keep turns from starting: %v", err)
		case stored.Paused:
			e.note("Rota is still paused, since the policy says paused: true. Change that in ConfigMap %s/%s, or in its source.", e.namespace, protocol.ConfigMapName)
		default:
			e.note("Nodes that want a reboot get their turns. To follow: kubectl rota status --watch")
		}
		e.warnIfUnattended()
		return nil
	})
}
