package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/spf13/cobra"

	state "github.com/rota/rota/internal/cluster"
)

// The exit codes of a wait, beside 0 for done and 1 for an error.
const (
	exitNeedsPerson = 2
	exitTimedOut    = 3
)

// An exitError ends the program with a code of its own.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

func newWaitCommand(connection connection) *cobra.Command {
	var nodes scope
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait [NODE...]",
		Short: "Wait until nodes have had their reboots",
		Long: `Wait until nodes have had their reboots: those named, or all that are managed
when it starts. A node is done when it has no request, no need and no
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
			cluster, err := connection.open()
			if err != nil {
				return err
			}
			return waitFor(cmd.Context(), cluster, cmd.OutOrStdout(), nodes, timeout)
		},
	}
	nodes.addFlag(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "How long to wait, such as 2h; 0 is no limit")
	return cmd
}

func checkTimeout(timeout time.Duration) error {
	if timeout < 0 {
		return errors.New("--timeout is negative; give a duration such as 2h, or 0 for no limit")
	}
	return nil
}

// waitFor prints the nodes' progress until they are done. A timeout of 0 is no
// limit. Its error carries the exit code.
func waitFor(ctx context.Context, c cluster, out io.Writer, s scope, timeout time.Duration) error {
	pulse, err := c.newPulse(ctx)
	if err != nil {
		return err
	}
	nodes, err := c.awaitedNodes(ctx, s)
	if err != nil {
		return err
	}
	w := waiter{pulse: pulse, nodes: nodes, log: changeLog{out: out}}
	// Only the first look may fail: the API server itself reboots in a roll.
	began := time.Now()
	last, err := w.look(ctx)
	if err != nil {
		return err
	}
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, began.Add(timeout))
		defer cancel()
	}
	var clock snagClock
	for len(last.pending) > 0 {
		if lasting := clock.lasting(last.snags, time.Now()); len(lasting) > 0 {
			return needsPerson(lasting)
		}
		if !untilNextLook(limited) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return timedOut(timeout, last)
		}
		next, err := w.look(limited)
		if err != nil {
			next = tally{pending: last.pending}
			if limited.Err() == nil {
				w.log.tellUnknown(pulse.now(), err.Error()+"; still trying")
			}
		}
		last = next
	}
	say(out, "Done: no reboot is outstanding on %s.", counted(len(nodes), "node"))
	return nil
}

func timedOut(timeout time.Duration, last tally) error {
	lines := refusalsError{fmt.Errorf("timed out after %s with %s not done: %s; nothing was cancelled, see kubectl rota status",
		timeout, counted(len(last.pending), "node"), firstFew(last.pending, foldAbove))}
	for _, snag := range last.snags[:min(len(last.snags), foldAbove)] {
		lines = append(lines, errors.New(snag.why))
	}
	return exitError{exitTimedOut, lines}
}

func needsPerson(lasting []string) error {
	var lines refusalsError
	for _, why := range lasting[:min(len(lasting), foldAbove)] {
		lines = append(lines, errors.New("a person is needed: "+why))
	}
	if more := len(lasting) - len(lines); more > 0 {
		lines = append(lines, fmt.Errorf("and %d more; see kubectl rota status", more))
	}
	return exitError{exitNeedsPerson, lines}
}

func (c cluster) awaitedNodes(ctx context.Context, s scope) (awaited, error) {
	nodes, err := c.liveNodes(ctx, s)
	if err != nil {
		return nil, err
	}
	unmanaged := func(_ string, node *state.Node) bool { mode, _ := node.Mode(); return !mode.TakesTurns() }
	for _, name := range s.names {
		if nodes[name] == nil {
			return nil, noSuchNode(name)
		}
		if unmanaged(name, nodes[name]) {
			return nil, notOptedIn(name)
		}
	}
	if maps.DeleteFunc(nodes, unmanaged); len(nodes) == 0 {
		return nil, s.matchesNothing()
	}
	return nodes, nil
}

type waiter struct {
	pulse *pulse
	nodes awaited
	log   changeLog
}

func (w *waiter) look(ctx context.Context) (tally, error) {
	reading, err := w.pulse.read(ctx)
	if err != nil {
		return tally{}, err
	}
	if reading.stale != "" {
		w.log.tellUnknown(w.pulse.now(), reading.stale)
		return tally{w.nodes.names(), []snag{{"the coordinator", reading.stale, coordinatorGrace}}}, nil
	}
	w.log.verdict = ""
	w.log.tellNodes(w.pulse.now(), w.nodes.among(reading.status.Nodes))
	t := w.nodes.tallyStatus(reading.status)
	if len(t.pending) > len(t.snags) { // so a long roll does not list every Node every second
		return t, nil
	}
	live, err := w.pulse.cluster.liveNodes(ctx, scope{names: w.nodes.names()})
	w.nodes.tallyLive(&t, live)
	return t, err
}
