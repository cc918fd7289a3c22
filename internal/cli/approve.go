package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/protocol"
)

func newApproveCommand(connection connection) *cobra.Command {
	return connection.mutatingCommand(&cobra.Command{
		Use:   "approve",
		Short: "Approve the checkpoint at which the roll is waiting",
		Long: `Approve the checkpoint at which the roll is waiting.

The "approval" key of the policy sets the checkpoints. A checkpoint cannot be
approved before the roll has reached it.`,
		Example: "  kubectl rota status && kubectl rota approve",
		Args:    cobra.NoArgs,
	}, func(m *mutation) error {
		var seen *protocol.Checkpoint
		err := m.editLease(protocol.KeyApprove, func(lease *coordinationv1.Lease) (leaseEdit, error) {
			annotations := lease.Annotations
			checkpoint, err := awaitedCheckpoint(annotations)
			if err != nil {
				return leaseEdit{}, err
			}
			// After a conflict the roll may be at a later checkpoint, which the user has not seen and must not approve by accident.
			if seen != nil && *seen != checkpoint {
				return leaseEdit{}, fmt.Errorf("nothing was approved, because the roll has meanwhile reached %s; check that node, then run this again", render.Checkpoint(checkpoint))
			}
			seen, m.Action.Target = &checkpoint, render.Checkpoint(checkpoint)
			done := "Approved " + render.Checkpoint(checkpoint) + "."
			if annotations[protocol.KeyApprove] == checkpoint.Name {
				done = "Already approved: " + render.Checkpoint(checkpoint) + ". Nothing changed."
			}
			return leaseEdit{checkpoint.Name, []string{done, "The roll continues, unless something else blocks it. To follow: kubectl rota status"}}, nil
		})
		if err == nil {
			m.noteIfNotActedOn()
		}
		return err
	})
}

func awaitedCheckpoint(annotations map[string]string) (protocol.Checkpoint, error) {
	if stored, ok := annotations[protocol.KeyRoll]; ok {
		roll, err := protocol.DecodeRoll(stored)
		if err != nil {
			return protocol.Checkpoint{}, fmt.Errorf("cannot read %s on the reboot Lease: %w", protocol.KeyRoll, err)
		}
		if roll.Checkpoint != nil {
			return *roll.Checkpoint, nil
		}
	}
	return protocol.Checkpoint{}, errors.New("no checkpoint awaits approval, so nothing changed; see kubectl rota status")
}
