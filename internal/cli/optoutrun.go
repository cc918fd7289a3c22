package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/optout"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

// An optOutRun polls the nodes that are being opted out, and performs the steps that package optout decides on.
type optOutRun struct {
	*mutation
	installed bool
	// pending are the nodes that are not finished yet, by name.
	pending map[string]*optOutNode
	// failures are the nodes that cannot be opted out without a person.
	failures multiError
	// labelManagers are the programs that had set rota/managed, and so may set it again.
	labelManagers []fieldManager
}

type optOutNode struct {
	state   optout.State
	changed bool
	// wait is what the node is waiting for, if anything. printedWait is the last one that the user was told of.
	wait, printedWait optout.Wait
}

func (o *optOutRun) run(t targets, timeout time.Duration) error {
	ctx, began := o.cmd.Context(), time.Now()
	nodes, err := t.find(ctx, o.Client)
	if err != nil {
		return err
	}
	if o.installed, err = o.IsInstalled(ctx); err != nil {
		return err
	}
	if o.installed {
		o.warnIfNoCoordinator("a turn under way cannot end until a coordinator is running")
	} else {
		o.note("Rota is not installed, so only the Nodes are cleaned up. No agent is left to restore the hosts.")
	}
	for _, node := range nodes {
		if len(t.Names) > 0 || optout.HasTraces(node) {
			o.pending[node.Name] = &optOutNode{}
		}
	}
	if len(o.pending) == 0 {
		o.note("None of those nodes has a trace of Rota, so nothing changed.")
	}
	if err = o.poll(ctx); err == nil && !o.result.DryRun {
		err = o.pollUntilFinished(ctx, began, timeout)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	o.noteNextSteps()
	if len(o.failures) == 0 {
		return err
	} else if err != nil {
		o.failures = append(o.failures, err)
	}
	return exitError{exitNeedsPerson, o.failures}
}

// pollUntilFinished retries after most errors, because the API server itself may reboot in a turn.
func (o *optOutRun) pollUntilFinished(ctx context.Context, began time.Time, timeout time.Duration) error {
	timedOut := func() bool { return timeout > 0 && time.Since(began) > timeout }
	var lastPrinted string
	for len(o.pending) > 0 {
		// A node that is not waiting finishes within seconds, so the timeout does not cut it short.
		if waiting := o.describeWaiting(); timedOut() && len(waiting) == len(o.pending) {
			return exitError{exitTimedOut, fmt.Errorf("timed out after %s: %s; run this again to finish, or run opt-in to cancel the opt-out",
				timeout, phrase.FirstFew(waiting, render.MaxListed))}
		}
		// Poll a large cluster less often, since each poll lists all of its Nodes.
		if !program.Sleep(ctx, fastPoll+time.Duration(len(o.pending))*time.Millisecond) {
			return ctx.Err()
		}
		switch err := o.poll(ctx); {
		case err == nil:
		case apierrors.IsForbidden(err) || timedOut():
			return fmt.Errorf("%w; run this again to finish", err)
		case err.Error() != lastPrinted: // Do not repeat the same line four times a second.
			lastPrinted = err.Error()
			render.Line(o.cmd.ErrOrStderr(), lastPrinted+"; still trying")
		}
	}
	return nil
}

func (o *optOutRun) describeWaiting() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(o.pending)) {
		if wait := o.pending[name].wait; wait != (optout.Wait{}) {
			lines = append(lines, fmt.Sprintf("%s waits for %s", name, wait))
		}
	}
	return lines
}

// poll reads the pending nodes, and takes one step for each.
func (o *optOutRun) poll(ctx context.Context) error {
	names := slices.Sorted(maps.Keys(o.pending))
	if len(names) == 0 {
		return nil
	}
	read := time.Now()
	live, err := o.Nodes(ctx, client.Scope{Names: names})
	if err != nil {
		return err
	}
	var lease *cluster.Lease
	if o.installed {
		stored, err := o.RebootLease(ctx)
		if err != nil {
			return err
		}
		if lease, err = client.DecodeLease(stored); err != nil {
			return err
		}
	}
	var nodes []*cluster.Node
	for _, name := range names {
		if live[name] == nil {
			o.finish(name, client.ErrNodeDeleted.Error())
		} else {
			nodes = append(nodes, live[name])
		}
	}
	for batch := range slices.Chunk(nodes, client.BatchSize) {
		applied := make([]*appliedStep, len(batch))
		err := client.ForEach(batch, func(i int, node *cluster.Node) (err error) {
			applied[i], err = o.apply(ctx, node, o.pending[node.Name].state.Step(node, lease, read))
			return err
		})
		for i, step := range applied {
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

type appliedStep struct {
	optout.Step
	// labelManager is set if the step changed rota/managed, or found it put back.
	labelManager fieldManager
}

// apply writes a step. It returns nil if the Node has changed since it was read, which leaves it to the next poll.
func (o *optOutRun) apply(ctx context.Context, node *cluster.Node, step optout.Step) (*appliedStep, error) {
	applied := &appliedStep{Step: step}
	// The label's manager must be read first, because the write makes the plugin its manager.
	if mode, labelled := node.Mode(); labelled && (step.Outcome == optout.LabelPutBack || string(mode) != step.After.Labels[protocol.KeyManaged]) {
		applied.labelManager = fieldManager(o.LabelManager(ctx, node.Name))
	}
	if !client.Differs(node, step.After) {
		return applied, nil
	}
	if mode, _ := node.Mode(); mode != protocol.ModeRestore && step.After.Labels[protocol.KeyManaged] == string(protocol.ModeRestore) {
		o.NoteAction(step.After.Annotations)
	}
	var err error
	// The record is the only sign that a pod may be surged, so it goes only once none is.
	if node.Turn != nil && len(node.Turn.Baseline.Surges) > 0 && step.After.Turn == nil {
		err = o.EndSurges(ctx, node.Name)
	}
	if err == nil {
		err = o.PatchNode(ctx, node, step.After)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil, nil //nolint:nilnil // No step was applied, and nothing failed.
	} else if err != nil {
		return nil, err
	}
	return applied, nil
}

// record stores the state after a step, and tells the user of its outcome. A dry run ends after the first step.
func (o *optOutRun) record(node *cluster.Node, step appliedStep) {
	n, manager := o.pending[node.Name], step.labelManager
	n.state, n.wait = n.state.Advance(step.Step, time.Now()), step.Wait
	n.changed = n.changed || client.Differs(node, step.After)
	if step.Outcome != optout.LabelPutBack && !manager.isManual() && !slices.Contains(o.labelManagers, manager) {
		o.labelManagers = append(o.labelManagers, manager)
	}
	switch step.Outcome {
	case optout.LabelPutBack:
		mode, _ := node.Mode()
		o.failures = append(o.failures, fmt.Errorf("%s put %s=%s back on %s; %s, then run this again",
			cmp.Or(manager, "something"), protocol.KeyManaged, mode, node.Name, manager.howToRemoveLabel()))
		o.finish(node.Name, "not opted out, because its label was put back; it is held, so that Rota does not reboot it")
	case optout.Refused:
		o.failures = append(o.failures, step.Err)
		o.finish(node.Name, "not opted out")
	case optout.Done:
		o.finish(node.Name, step.Summary)
	case optout.Erased:
		if o.result.DryRun {
			o.finish(node.Name, step.Summary)
		}
	case optout.Waiting:
		if o.result.DryRun {
			o.finish(node.Name, fmt.Sprintf("opted out, after waiting for %s", step.Wait))
		} else if step.Wait != n.printedWait {
			n.printedWait = step.Wait
			render.Line(o.cmd.ErrOrStderr(), fmt.Sprintf("%s: waiting for %s", node.Name, step.Wait))
		}
	}
}

func (o *optOutRun) finish(name, message string) {
	o.noteNode(name, o.pending[name].changed, message)
	delete(o.pending, name)
}

// maskRecordPath is the file on each host that lists the units that Rota has masked.
const maskRecordPath = "/var/lib/rota/masked.json"

// noteNextSteps tells the user what is left for them to do.
func (o *optOutRun) noteNextSteps() {
	if len(o.failures) == 0 {
		for _, manager := range o.labelManagers {
			o.note(fmt.Sprintf("The label had been set by %s, which may put it back later; %s.", manager, manager.howToRemoveLabel()))
		}
	}
	if o.installed {
		return
	}
	// The unit names are constants, and are not taken from the nodes' reports: a node
	// writes its own report, and these commands will be pasted into a root shell.
	o.note(fmt.Sprintf("To restore a host, run these on it as root, each only if %s lists its unit:", maskRecordPath))
	o.note(fmt.Sprintf("systemctl unmask %[1]s && systemctl start %[1]s", protocol.UpdateEngine))
	o.note(fmt.Sprintf("systemctl unmask %[1]s && systemctl start %[1]s  # reboots at once, undrained, if an update is staged", protocol.Locksmithd))
	o.note(`For any other unit under "units": systemctl unmask UNIT && systemctl start UNIT`)
	o.note(`For a unit under "dropIns": rm /etc/systemd/system/UNIT.d/50-rota.conf && systemctl daemon-reload`)
	o.note(fmt.Sprintf("And then: rm %s", maskRecordPath))
}
