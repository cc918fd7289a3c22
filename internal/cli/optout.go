package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/turn"
)

func newOptOutCommand(connection connection) *cobra.Command {
	var t targets
	var timeout time.Duration
	cmd := connection.errandCommand(&cobra.Command{
		Use:        "opt-out (NODE... | -l SELECTOR | --all)",
		SuggestFor: []string{"unmanage", "disable", "restore", "uninstall"},
		Short:      "Hand hosts back, and remove every trace of Rota from their Nodes",
		Long: `Hand hosts back, and remove every trace of Rota from their Nodes.

It sets rota/managed=restore, waits for any turn to end and for the agent to
unmask what Rota masked, and then removes the label, the rota/ keys and the
taint. The host then reboots itself again. If it is interrupted, run it again.

With Rota already deleted, it undoes what each Node's turn record claims, and
prints the commands that restore the hosts.

Exit codes: 0 done, 1 an error, 2 a person is needed, 3 timed out.`,
		Example: `  kubectl rota opt-out worker-1
  kubectl rota opt-out --all   # before uninstalling`,
		PreRunE: func(*cobra.Command, []string) error { return checkTimeout(timeout) },
	}, func(e *errand) error {
		o := optOut{errand: e, leaving: map[string]*leaver{}}
		return o.run(t, timeout)
	})
	t.bind(cmd, connection)
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Minute, "How long to wait for turns and agents; 0 is no limit")
	return cmd
}

// optOut performs the steps of departures.
type optOut struct {
	*errand
	installed bool
	leaving   map[string]*leaver
	// stuck are the nodes that do not get out without a person.
	stuck refusalsError
	// labelWriters set the label that the opt-out changed.
	labelWriters []string
}

type leaver struct {
	departure
	changed      bool
	awaits, told string
}

func (o *optOut) run(t targets, timeout time.Duration) error {
	ctx, began := o.cmd.Context(), time.Now()
	nodes, err := o.find(ctx, t)
	if err != nil {
		return err
	}
	if o.installed, err = o.isInstalled(ctx); err != nil {
		return err
	}
	if o.installed {
		o.warnWithoutCoordinator(ctx, o.cmd.ErrOrStderr(), "a turn under way cannot end")
	} else {
		o.note("Rota is not installed, so the Nodes are cleaned from their own records, and no host is restored.")
	}
	for _, node := range nodes {
		if clean, _ := turn.Erase(node); len(t.names) > 0 || differs(node, clean) {
			o.leaving[node.Name] = &leaver{}
		}
	}
	if len(o.leaving) == 0 {
		o.note("None of those nodes has a trace of Rota, so nothing changed.")
	}
	err = o.look(ctx) // only the first look may fail: the API server itself reboots in a turn
	for told := ""; err == nil && len(o.leaving) > 0 && !o.receipt.DryRun; {
		if waiting := o.waiting(); timeout > 0 && time.Since(began) > timeout && len(waiting) == len(o.leaving) {
			err = exitError{exitTimedOut, fmt.Errorf("timed out after %s: %s; run this again to finish, or opt-in to call it off",
				timeout, firstFew(waiting, foldAbove))}
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(quickLook + time.Duration(len(o.leaving))*time.Millisecond):
		}
		if trouble := o.look(ctx); trouble != nil {
			if apierrors.IsForbidden(trouble) || timeout > 0 && time.Since(began) > timeout {
				err = fmt.Errorf("%w; run this again to finish", trouble)
			} else if trouble.Error() != told {
				told = trouble.Error()
				say(o.cmd.ErrOrStderr(), "%s; still trying", told)
			}
		}
	}
	o.noteAfterwards()
	if len(o.stuck) == 0 {
		return err
	} else if err != nil {
		o.stuck = append(o.stuck, err)
	}
	return exitError{exitNeedsPerson, o.stuck}
}

func (o *optOut) waiting() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(o.leaving)) {
		if awaits := o.leaving[name].awaits; awaits != "" {
			lines = append(lines, name+" waits for "+awaits)
		}
	}
	return lines
}

// look moves each departure on by one step.
func (o *optOut) look(ctx context.Context) error {
	names := slices.Sorted(maps.Keys(o.leaving))
	if len(names) == 0 {
		return nil
	}
	read := time.Now()
	live, err := o.liveNodes(ctx, scope{names: names})
	if err != nil {
		return err
	}
	var lease *state.Lease
	if o.installed {
		stored, err := o.rebootLease(ctx)
		if err != nil {
			return err
		}
		if lease = state.LeaseOf(stored); lease.Err != nil {
			return fmt.Errorf("cannot read the reboot Lease: %w", lease.Err)
		}
	}
	var nodes []*state.Node
	for _, name := range names {
		if live[name] == nil {
			o.finish(name, nodeDeleted)
		} else {
			nodes = append(nodes, live[name])
		}
	}
	for batch := range slices.Chunk(nodes, writesAtOnce) {
		taken := make([]*takenStep, len(batch))
		err := forEach(batch, func(i int, node *state.Node) (err error) {
			taken[i], err = o.take(ctx, node, o.leaving[node.Name].step(node, lease, read))
			return err
		})
		for i, step := range taken {
			if step != nil {
				o.record(batch[i], *step)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type takenStep struct {
	departureStep
	labelWriter string
}

// take returns no step if the Node has changed, and so needs another look.
func (o *optOut) take(ctx context.Context, node *state.Node, step departureStep) (*takenStep, error) {
	taken := &takenStep{departureStep: step}
	if mode, labelled := node.Mode(); labelled && (step.putBack || string(mode) != step.after.Labels[protocol.KeyManaged]) {
		taken.labelWriter = o.labelWriter(ctx, node.Name)
	}
	if !differs(node, step.after) {
		return taken, nil
	}
	err := o.patchNode(ctx, node, step.after)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil, nil //nolint:nilnil // neither a step nor a failure
	} else if err != nil {
		return nil, err
	}
	return taken, nil
}

func (o *optOut) record(node *state.Node, step takenStep) {
	l := o.leaving[node.Name]
	if step.next.erased.After(l.erased) { // in a large fleet the write comes long after the reading
		step.next.erased = time.Now()
	}
	l.departure, l.awaits, l.changed = step.next, step.awaits, l.changed || differs(node, step.after)
	if writer := step.labelWriter; !step.putBack && !byHand(writer) && !slices.Contains(o.labelWriters, writer) {
		o.labelWriters = append(o.labelWriters, writer)
	}
	switch mode, _ := node.Mode(); {
	case step.putBack:
		o.stuck = append(o.stuck, fmt.Errorf("%s put %s=%s back on %s; %s, then run this again",
			cmp.Or(step.labelWriter, "something"), protocol.KeyManaged, mode, node.Name, whereToChange(step.labelWriter)))
		o.finish(node.Name, "not opted out, as its label came back; held, so that it gets no turn")
	case step.refusal != nil:
		o.stuck = append(o.stuck, step.refusal)
		o.finish(node.Name, "not opted out")
	case step.done != "":
		o.finish(node.Name, step.done)
	case o.receipt.DryRun && step.awaits != "":
		o.finish(node.Name, "opted out, after waiting for "+step.awaits)
	case o.receipt.DryRun:
		o.finish(node.Name, strings.Join(l.account, "; "))
	case step.awaits != "" && step.awaits != l.told:
		l.told = step.awaits
		say(o.cmd.ErrOrStderr(), "%s: waiting for %s", node.Name, step.awaits)
	}
}

func (o *optOut) finish(name, message string) {
	o.noteNode(nodeReceipt{name, o.leaving[name].changed, message})
	delete(o.leaving, name)
}

func (o *optOut) noteAfterwards() {
	if len(o.stuck) == 0 {
		for _, writer := range o.labelWriters {
			o.note("The label had been set by %s, which may put it back later; %s.", writer, whereToChange(writer))
		}
	}
	if o.installed {
		return
	}
	// The commands are fixed text: a node wrote the names in its report, and they would be pasted into a root shell.
	o.note("To restore a host, run these on it as root, each only if %s lists its unit:", hostRecord)
	o.note("systemctl unmask %[1]s && systemctl start %[1]s", protocol.UpdateEngine)
	o.note("systemctl unmask %[1]s && systemctl start %[1]s  # reboots at once, undrained, if an update is staged", protocol.Locksmithd)
	o.note("And then: rm %s", hostRecord)
}

const hostRecord = "/var/lib/rota/masked.json"
