package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
)

func newWaitCommand(connection connection) *cobra.Command {
	var nodes scope
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait [NODE...]",
		Short: "Wait until nodes have had their reboots",
		Long: `Wait until nodes have had their reboots: those named, or all that are managed
when it starts. A node is done when it has no request, needs no reboot, has no
unfinished turn, and has not rolled back.

Exit codes:
  0  done
  1  an error, such as an unknown node
  2  a person is needed, or no coordinator is running
  3  timed out`,
		Example: `  kubectl rota wait --timeout 2h
  kubectl rota wait worker-1 worker-2
  kubectl rota wait -l topology.kubernetes.io/zone=a`,
		Args:              nodes.parse,
		ValidArgsFunction: connection.completeNodes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkTimeout(timeout); err != nil {
				return err
			}
			c, err := connection.open()
			if err != nil {
				return err
			}
			return waitFor(cmd.Context(), c, cmd.OutOrStdout(), nodes, timeout, rebootsDone)
		},
	}
	nodes.addFlag(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "How long to wait, such as 2h; 0 is no limit")
	return cmd
}

// A goal is what a wait is for.
type goal struct {
	// done is the last line. Its verb takes the number of nodes.
	done string
	// needsNode means that a deleted Node has not got there.
	needsNode bool
	// reached says whether the status shows nothing outstanding for a node, given how it was when the wait began.
	reached func(began *cluster.Node, status protocol.NodeStatus) bool
	// check reports whether a Node has got there, given how it was when the wait began. It returns a problem if it never will unless a person acts.
	check func(began, node *cluster.Node) (done bool, problem error)
	// justAsked means that the command has only now changed the nodes. The first status is from before that, so its nodes are not printed.
	justAsked bool
}

var rebootsDone = goal{
	done: "no reboot is outstanding on %s.",
	reached: func(_ *cluster.Node, status protocol.NodeStatus) bool {
		return !status.WantsTurn && (!status.NeedsPerson || status.Reason == protocol.NodeNotReady)
	},
	check: checkNode,
}

// waitFor is a command's --wait. With JSON or YAML, the progress goes to standard error.
func (m *mutation) waitFor(names []string, timeout time.Duration, g goal) error {
	if len(names) == 0 { // Every Node was deleted, and an empty scope would wait for all the others.
		return nil
	}
	progress := m.cmd.OutOrStdout()
	if m.format.MachineReadable() {
		progress = m.cmd.ErrOrStderr()
	}
	g.justAsked = true
	return waitFor(m.cmd.Context(), m.Client, progress, scope{client.Scope{Names: names}}, timeout, g)
}

// waitFor prints the nodes' progress until they are done. A timeout of 0 means no
// limit. If it times out or a person is needed, its error carries the exit code.
func waitFor(ctx context.Context, c client.Client, out io.Writer, s scope, timeout time.Duration, g goal) error {
	check, err := c.NewLeaderCheck(ctx)
	if err != nil {
		return err
	}
	nodes, err := s.managedNodes(ctx, c)
	if err != nil {
		return err
	}
	w := waiter{client: c, check: check, nodes: nodes, goal: g, log: render.NewChangeLog(out, render.Options{})}
	// Only an error in the first poll ends the wait, because the API server itself reboots during a roll.
	began := time.Now()
	last, err := w.poll(ctx)
	if err != nil {
		return err
	}
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, began.Add(timeout))
		defer cancel()
	}
	var timer blockerTimer
	for len(last.pending) > 0 {
		if expired := timer.expired(last.blockers, time.Now()); len(expired) > 0 {
			return needsPersonError(expired)
		}
		if !program.Sleep(limited, slowPoll) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return timeoutError(timeout, last)
		}
		next, err := w.poll(limited)
		if err != nil {
			next = waitState{pending: last.pending}
			if limited.Err() == nil {
				w.log.Unknown(check.Now(), err.Error()+"; still trying")
			}
		}
		last = next
	}
	render.Line(out, "Done: "+fmt.Sprintf(g.done, phrase.Count(len(nodes), "node")))
	return nil
}

func timeoutError(timeout time.Duration, last waitState) error {
	lines := multiError{fmt.Errorf("timed out after %s with %s not done: %s; nothing was cancelled, see kubectl rota status",
		timeout, phrase.Count(len(last.pending), "node"), phrase.FirstFew(last.pending, render.MaxListed))}
	for _, blocker := range last.blockers[:min(len(last.blockers), render.MaxListed)] {
		lines = append(lines, errors.New(blocker.why))
	}
	return exitError{exitTimedOut, lines}
}

func needsPersonError(expired []string) error {
	var lines multiError
	for _, why := range expired[:min(len(expired), render.MaxListed)] {
		lines = append(lines, errors.New("a person is needed: "+why))
	}
	if more := len(expired) - len(lines); more > 0 {
		lines = append(lines, fmt.Errorf("and %d more; see kubectl rota status", more))
	}
	return exitError{exitNeedsPerson, lines}
}

type waiter struct {
	client client.Client
	check  *client.LeaderCheck
	nodes  awaitedNodes
	goal   goal
	log    *render.ChangeLog
}

// poll logs what has changed, and returns what is still outstanding.
func (w *waiter) poll(ctx context.Context) (waitState, error) {
	checked, err := w.check.Status(ctx)
	if err != nil {
		return waitState{}, err
	}
	if w.log.SetZone(checked.Status.Zone()); checked.Stale != nil {
		w.log.Unknown(w.check.Now(), checked.Stale.Error())
		//nolint:nilerr // A missing coordinator is a blocker with a grace period, not a failed poll.
		return waitState{w.nodes.names(), []blocker{{blockerID{kind: noCoordinator}, checked.Stale.Error()}}}, nil
	}
	if !w.goal.justAsked {
		w.log.Nodes(w.check.Now(), w.nodes.among(checked.Status.Nodes))
	}
	w.goal.justAsked = false
	state := w.nodes.checkStatus(checked.Status, w.goal)
	// While some node is still making progress, the status is enough. This keeps a long roll from listing every Node every second.
	if len(state.pending) > len(state.blockers) {
		return state, nil
	}
	live, err := w.client.Nodes(ctx, client.Scope{Names: w.nodes.names()})
	w.nodes.checkLive(&state, live, w.goal)
	return state, err
}
