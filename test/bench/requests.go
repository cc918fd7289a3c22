package main

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

const (
	// afterglow outlasts the Events and the status that follow a step.
	afterglow = time.Second
	// vigil is how long requests are counted while nothing happens.
	vigil = time.Minute
	// lastReleaseRequests is what a turn cost the last release in this scenario, Events apart.
	lastReleaseRequests = 40
)

func measureRequests(ctx context.Context, b *bench) error {
	return b.onRig(ctx, setup{Options: lab.Options{Nodes: 3, Downtime: downtime}}, func(r *rig) error {
		if err := r.countTurns(ctx, b); err != nil {
			return err
		}
		idle, err := r.keepVigil(ctx)
		if err != nil {
			return err
		}
		b.report.figure("Requests in an idle minute, bar watches and the lease", number, float64(len(idle.withoutWatches())), 0)
		idle.printByKind()
		return r.countBlocked(ctx, b)
	})
}

func (r *rig) keepVigil(ctx context.Context) (requests, error) {
	start := time.Now().Add(afterglow)
	if err := pause(ctx, afterglow+vigil); err != nil {
		return nil, err
	}
	return r.audit.between(start, start.Add(vigil))
}

// countTurns counts all from the staging of an update to the end of its roll.
func (r *rig) countTurns(ctx context.Context, b *bench) error {
	gather, err := r.crowd(ctx, 5, 2)
	if err != nil {
		return err
	}
	var counts, withoutEvents samples
	var last requests
	for range 2*b.rounds + 1 {
		if err := gather(); err != nil {
			return err
		}
		if err := pause(ctx, afterglow); err != nil {
			return err
		}
		start := time.Now()
		if err := r.rollByRota(ctx, r.Nodes[:1]); err != nil {
			return err
		}
		if err := pause(ctx, afterglow); err != nil {
			return err
		}
		if last, err = r.audit.between(start, time.Now()); err != nil {
			return err
		}
		counts, withoutEvents = append(counts, float64(len(last))), append(withoutEvents, float64(len(last.withoutEvents())))
	}
	b.report.spread("Requests per turn with 10 pods", number, counts, noTarget)
	b.report.spread("The same, Events apart", number, withoutEvents, lastReleaseRequests+2)
	last.printByKind()
	return r.awaitIdle(ctx)
}

// countBlocked has a budget block one pod, which gets no share of any request with others.
func (r *rig) countBlocked(ctx context.Context, b *bench) error {
	node := r.Nodes[0]
	apps, err := r.deploy(ctx, 1, workload.App{Name: "db", Replicas: 1, MinAvailable: 1, Prefers: []string{node.Name}})
	if err != nil {
		return err
	}
	if err := lab.Await(ctx, func() error { return apps[0].CheckReady(ctx, r.Client) }); err != nil {
		return err
	}
	start := time.Now()
	if err := r.stage(node); err != nil {
		return err
	}
	if _, err := r.watch.next(ctx, cordoned, node.Name, start); err != nil {
		return err
	}
	blocked, err := r.keepVigil(ctx)
	if err != nil {
		return err
	}
	b.report.figure("Requests while a budget blocks one pod", perSecond, float64(len(blocked.withoutWatches()))/vigil.Seconds(), 0.2)
	blocked.printByKind()

	opened := time.Now()
	if _, err := r.Client.PolicyV1().PodDisruptionBudgets(r.Namespace).Patch(ctx, apps[0].Name, types.MergePatchType,
		[]byte(`{"spec": {"minAvailable": 0}}`), metav1.PatchOptions{}); err != nil {
		return err
	}
	eviction, err := r.watch.next(ctx, evicting, node.Name, opened)
	if err != nil {
		return err
	}
	b.report.figure("Budget opened to pod evicted", seconds, eviction.at.Sub(opened).Seconds(), 1)
	return nil
}
