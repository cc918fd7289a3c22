package main

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/program"
)

// pollInterval is how often the host lock and the kubeconfig are checked. Both are local files, so
// checking is cheap.
const pollInterval = time.Second

// runAsPod runs the agent in a pod. While a host unit manages the host, the pod stands by and still
// reports ready.
func (o *options) runAsPod(ctx context.Context) error {
	cluster, err := o.cluster()
	if err != nil {
		return err
	}
	a, err := o.newAgent(cluster, nil)
	if err != nil {
		return err
	}
	var working atomic.Pointer[agent.Agent]
	working.Store(a)
	if err := o.serveProbes(ctx, &working); err != nil {
		return err
	}
	lock, err := openHostLock(o.hostRoot)
	if err != nil {
		slog.Warn("Cannot open the lock files in the host's /var/lib/rota; running without checking for a host unit", "error", err)
		return a.Run(ctx)
	}
	for ctx.Err() == nil {
		if !lock.takeForPod() {
			slog.Info("Standing by while the host unit runs")
			working.Store(nil)
			if err := await(ctx, lock.takeForPod); err != nil {
				return err
			}
			slog.Info("The host unit has stopped; taking over")
		}
		// Start with a new agent each time, because what the last one remembered is out of date
		// after standing by.
		if a, err = o.newAgent(cluster, nil); err != nil {
			return err
		}
		working.Store(a)
		if err := runUntil(ctx, lock.claimed, a.Run); err != nil {
			return err
		}
		lock.release()
	}
	return nil
}

// serveProbes serves the health probes of the running agent. While no agent is running, as when
// standing by, the process counts as ready.
func (o *options) serveProbes(ctx context.Context, working *atomic.Pointer[agent.Agent]) error {
	return program.Serve(ctx, "listen", o.listen, program.Probes(func() error {
		if a := working.Load(); a != nil {
			return a.Ready()
		}
		return nil
	}))
}

// await polls until the condition is true. It fails only if ctx ends first.
func await(ctx context.Context, condition func() bool) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) { return condition(), nil })
}

// runUntil calls run, and cancels it once the condition is true. Being cancelled is not an error.
func runUntil(ctx context.Context, condition func() bool, run func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_ = await(ctx, condition) // fails only once ctx has ended
		stop()
	}()
	if err := run(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}
