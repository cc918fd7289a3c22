package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// releaseTimeout is how long release waits for the coordinator, which normally takes less than a second.
const releaseTimeout = 20 * time.Second

func newReleaseCommand(connection connection) *cobra.Command {
	var typed string
	return connection.mutatingCommand(&cobra.Command{
		Use:        "release (NODE | TURN)",
		SuggestFor: []string{"unlock", "free"},
		Short:      "Give up on a turn, so that the roll goes on without its node",
		Long: `Give up on a turn, so that the roll goes on without its node.

A slot is never freed by a timeout, so use this when a node that is overdue, lost
or deleted has halted the roll. The next node may then go down while this one is
still down. If the node is overdue, or came back broken, from a reboot into
a version that no other node has proven, Rota blocks that version. To see the
risks first, use --dry-run.

For a node that has failed since its turn, this ends the suspicion on its update.

In a script, give the turn's id. A node's name selects whichever turn the node
has at that moment, which may be a later one.`,
		Example: `  kubectl rota release worker-3 --dry-run
  kubectl rota release worker-3`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one node or one turn, as in: kubectl rota release worker-3")
			}
			typed = nodeNames(args)[0]
			return nil
		},
		ValidArgsFunction: connection.completeHolders,
	}, func(m *mutation) error { return m.release(typed) })
}

// An openTurn is a turn that can be released: it has a slot, an unfinished record on its Node, or both.
type openTurn struct {
	protocol.Slot
	node *cluster.Node // It is nil if the Node has been deleted.
	// ended means that it has neither, but that its node's failure since has made an update suspect.
	ended bool
}

// release asks the coordinator to give up on the turn that typed names, by its id or by its node.
func (m *mutation) release(typed string) error {
	ctx := m.cmd.Context()
	var turn *openTurn
	var before *cluster.Lease
	stored, _ := m.Policy(ctx) // If the policy cannot be read, the turn is released under the default one.
	err := m.editLease(protocol.KeyRelease, func(lease *coordinationv1.Lease) (edit leaseEdit, err error) {
		if before, err = client.DecodeLease(lease); err != nil {
			return edit, err
		}
		if turn, err = findTurn(ctx, m.Client, before, typed); err != nil {
			return edit, err
		} else if turn == nil {
			return leaseEdit{before.Annotations[protocol.KeyRelease], []string{typed + " has no slot to release, so nothing changed."}}, nil
		}
		typed = string(turn.Turn) // After a conflict the node may have a later turn, which must not be released.
		// rota/release holds only one id, so do not overwrite one that the coordinator has yet to act on.
		pending := protocol.TurnID(protocol.Unquote(before.UserAnnotation(protocol.KeyRelease).Text))
		if pending != turn.Turn && hasSlot(before, pending) {
			return edit, fmt.Errorf("the release of turn %s is still pending; run this again once a coordinator has released that turn", pending)
		}
		return leaseEdit{typed, append([]string{fmt.Sprintf("Releasing turn %s of %s.", turn.Turn, turn.Node)}, turn.risks(before.Roll, stored.Identity)...)}, nil
	})
	if err != nil || turn == nil {
		return err
	}
	if !m.result.DryRun && m.CheckCoordinator(ctx) == nil {
		m.awaitRelease(ctx, before)
	}
	m.noteIfNotActedOn()
	return nil
}

func hasSlot(lease *cluster.Lease, turn protocol.TurnID) bool {
	return slices.ContainsFunc(lease.Slots, func(slot protocol.Slot) bool { return slot.Turn == turn })
}

// findTurn looks up a turn by its id or by its node. It returns nil if that is known, but has nothing to release.
func findTurn(ctx context.Context, c client.Client, lease *cluster.Lease, typed string) (turn *openTurn, err error) {
	var among client.Scope
	if i := slices.IndexFunc(lease.Slots, func(slot protocol.Slot) bool { return slot.Node == typed || string(slot.Turn) == typed }); i >= 0 {
		turn, among.Names = &openTurn{Slot: lease.Slots[i]}, []string{lease.Slots[i].Node}
	}
	failed := func(w protocol.Watch) bool { return w.Failed() && (w.Node == typed || string(w.Turn) == typed) }
	if i := slices.IndexFunc(lease.Roll.Watches, failed); i >= 0 && turn == nil {
		return &openTurn{Slot: protocol.Slot{Turn: lease.Roll.Watches[i].Turn, Node: lease.Roll.Watches[i].Node}, ended: true}, nil
	}
	nodes, err := c.Nodes(ctx, among)
	if err != nil {
		return nil, err
	}
	if turn != nil {
		if node := nodes[turn.Node]; node != nil && string(node.UID) == turn.UID {
			turn.node = node
		}
		return turn, nil
	}
	for _, node := range nodes {
		if record := node.Turn; node.Name == typed || record != nil && string(record.ID) == typed {
			if record != nil && (!record.Phase.Ended() || node.SuspectingMoveBack() != nil) {
				turn = &openTurn{Slot: protocol.Slot{Turn: record.ID, Node: node.Name}, node: node, ended: record.Phase.Ended()}
			}
			return turn, nil
		}
	}
	if len(lease.Slots) == 0 {
		return nil, fmt.Errorf("there is no node or turn %q, and no turn has a slot", typed)
	}
	return nil, fmt.Errorf("there is no node or turn %q; did you mean %s?", typed, phrase.FirstFew(slotHolders(lease), maxNamed))
}

func slotHolders(lease *cluster.Lease) (names []string) {
	for _, slot := range lease.Slots {
		names = append(names, slot.Node)
	}
	return names
}

// risks tells the user what may go wrong if the turn is released.
func (t openTurn) risks(roll protocol.Roll, identity policy.Identity) []string {
	if t.ended {
		return []string{"Risk: the node has failed since that turn. If its update was the cause, the next node may fail too; to prevent that: kubectl rota block VERSION"}
	}
	if t.node == nil {
		return []string{"Risk: its Node is gone. If the update broke it, the next node may break too; to prevent that: kubectl rota block VERSION"}
	}
	record := t.node.Turn
	if record == nil || record.ID != t.Turn {
		return []string{"Risk: the Node has no record of this turn, so Rota cannot tell whether the host is going down, and does not uncordon it."}
	}
	if record.HandedOver() {
		return []string{"Risk: the next node may go down while this one is being repaired.", "It stays cordoned until kubectl rota undrain, and until it is healthy."}
	}
	progress := progressOf(t.node)
	if !progress.tooLate() {
		return []string{"The host has not accepted a reboot, so Rota removes the cordon that it set. Risk: the next turn does not wait for the pods that this one evicted."}
	}
	risks := []string{"Risk: the next node may go down while this one is still down."}
	switch keepsCordon := t.node.KeepsCordonOnRelease() && !t.node.ReplacedSince(&t.Slot, identity); {
	case keepsCordon && progress == accepted:
		risks = append(risks, "It stays cordoned until it is back and healthy, because it may still reboot.")
	case keepsCordon:
		risks = append(risks, "If it is still cordoned, it stays cordoned until it is healthy.")
	}
	switch target := record.Goal(); {
	case roll.Unproven(target) && progress == accepted:
		risks = append(risks, fmt.Sprintf("No node has rebooted into %s successfully yet, so if this one is overdue, Rota blocks that version. Otherwise, to block it: kubectl rota block %[1]s", target))
	case roll.Unproven(target):
		risks = append(risks, fmt.Sprintf("No node has rebooted into %s successfully yet, so if this one came back broken, Rota blocks that version.", target))
	}
	return risks
}

// awaitRelease waits for the coordinator, and reports any version that it blocked. The plugin cannot predict that.
func (m *mutation) awaitRelease(ctx context.Context, before *cluster.Lease) {
	var after *cluster.Lease
	err := wait.PollUntilContextTimeout(ctx, fastPoll, releaseTimeout, true, func(ctx context.Context) (bool, error) {
		lease, err := m.RebootLease(ctx)
		if err != nil {
			return false, err
		}
		after = cluster.LeaseOf(lease)
		return !after.UserAnnotation(protocol.KeyRelease).Set, nil
	})
	if err != nil {
		m.note("The coordinator has not confirmed the release yet; see kubectl rota status")
		return
	}
	for _, release := range after.Blocked() {
		if !before.Blocked().Has(release) {
			m.note(fmt.Sprintf("Blocked %s. If the version is not to blame: kubectl rota unblock %[1]s", release))
		}
	}
	m.note("The turn is released. To follow: kubectl rota status --watch")
}
