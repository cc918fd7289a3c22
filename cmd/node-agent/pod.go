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

// pollInterval paces the checks of the lock and the kubeconfig, which are local.
const pollInterval = time.Second

// runAsPod works whenever no host unit does, and is ready while it stands by.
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
		slog.Warn("Cannot tell whether a host unit runs here; working regardless", "error", err)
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
		// A new one each time: what the last one meant to do next is out of date.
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

// serveProbes answers for the agent at work, and says ready while there is none.
func (o *options) serveProbes(ctx context.Context, working *atomic.Pointer[agent.Agent]) error {
	return program.Serve(ctx, o.listen, program.Probes(func() error {
		if a := working.Load(); a != nil {
			return a.Ready()
		}
		return nil
	}))
}

func await(ctx context.Context, condition func() bool) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) { return condition(), nil })
}

// runUntil ends run once a condition holds, which is no error.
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
