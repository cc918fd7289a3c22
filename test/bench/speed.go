package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

const (
	// downtime is that of the quickest reboot of an e2e node. A real host's is
	// far longer, which would hide Rota's own time.
	downtime = 3 * time.Second
	// shortDowntime is for figures that the reboot is no part of. It lets the evicted pods start.
	shortDowntime = time.Second
)

func measureLatency(ctx context.Context, b *bench) error {
	return b.onRig(ctx, setup{Options: lab.Options{Nodes: 5, Downtime: shortDowntime}}, func(r *rig) error {
		if _, err := r.deploy(ctx, 10, workload.App{Name: "web", Replicas: 5}); err != nil {
			return err
		}
		toCordon, err := r.timeToCordon(ctx, 40)
		if err != nil {
			return err
		}
		b.report.spread("Reboot needed to cordon", seconds, toCordon, noTarget)
		b.report.figure("Reboot needed to cordon, p95", seconds, toCordon.quantile(0.95), 0.25)
		handOvers, err := r.timeHandOvers(ctx, func(done int) bool { return done >= 40 })
		if err != nil {
			return err
		}
		b.report.spread("One node ready to the next cordoned", seconds, handOvers.lengths(), 0.15)
		return nil
	})
}

// timeToCordon stages an update on one host of an idle cluster, again and again.
func (r *rig) timeToCordon(ctx context.Context, count int) (times samples, _ error) {
	for i := range count {
		node, start := r.Nodes[i%len(r.Nodes)], time.Now()
		if err := r.rollByRota(ctx, []*lab.Node{node}); err != nil {
			return nil, err
		}
		cordon, err := r.watch.next(ctx, cordoned, node.Name, start)
		if err != nil {
			return nil, err
		}
		times.addTime(cordon.at.Sub(start))
		if err := r.awaitIdle(ctx); err != nil {
			return nil, err
		}
	}
	return times, nil
}

// timeHandOvers keeps a roll going, by asking again for each node that has had
// its turn. It returns in mid-roll.
func (r *rig) timeHandOvers(ctx context.Context, enough func(done int) bool) (handOvers spans, _ error) {
	since := time.Now()
	for _, node := range r.Nodes {
		if err := r.request(ctx, node.Name); err != nil {
			return nil, err
		}
	}
	for !enough(len(handOvers)) {
		back, err := r.watch.next(ctx, booted, anyNode, since)
		if err != nil {
			return nil, err
		}
		next, err := r.watch.next(ctx, cordoned, anyNode, back.at)
		if err != nil {
			return nil, err
		}
		handOvers = append(handOvers, span{back.at, next.at})
		if err := r.request(ctx, back.node); err != nil {
			return nil, err
		}
		since = next.at
	}
	return handOvers, nil
}

func measureRoll(ctx context.Context, b *bench) error {
	return b.onRig(ctx, setup{Options: lab.Options{Nodes: 20, Downtime: downtime}}, func(r *rig) error {
		if _, err := r.deploy(ctx, 10, workload.App{Name: "web", Replicas: 20}); err != nil {
			return err
		}
		evictions := map[string]samples{}
		if err := b.race("Whole roll, 20 nodes", b.rounds, 1.10, func(c contender) (time.Duration, error) {
			if err := r.respread(ctx); err != nil {
				return 0, err
			}
			start := time.Now()
			err := c.roll(r, ctx, r.Nodes)
			evictions[c.name] = append(evictions[c.name], r.evictionsPerPod(start))
			return time.Since(start), err
		}); err != nil {
			return err
		}
		for who, c := range contenders {
			b.report.spread("Evictions per pod: "+c.name, fraction, evictions[c.name], onlyForRota(who, 1.10))
		}
		return nil
	})
}

func (r *rig) evictionsPerPod(since time.Time) float64 {
	return float64(r.watch.count(evicting, since)) / float64(r.replicas)
}

// respread replaces every pod, so that no contender starts from the last one's skew.
func (r *rig) respread(ctx context.Context) error {
	if err := r.awaitIdle(ctx); err != nil {
		return err
	}
	if err := r.Client.CoreV1().Pods(r.Namespace).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}); err != nil {
		return err
	}
	deleted, err := r.Client.CoreV1().Pods(r.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	return r.watch.await(ctx, "the pods to be replaced", func(s *sight) bool {
		for _, pod := range deleted.Items {
			if s.pods[pod.UID] == nil {
				return false
			}
		}
		return s.serving() == r.replicas
	})
}

func measureDrain(ctx context.Context, b *bench) error {
	return b.onRig(ctx, setup{Options: lab.Options{Nodes: 3, Downtime: shortDowntime}}, func(r *rig) error {
		const apps, each = 10, 10
		gather, err := r.crowd(ctx, apps, each)
		if err != nil {
			return err
		}
		return b.race(fmt.Sprintf("Drain of %d pods", apps*each), 2*b.rounds-1, 1.5, func(c contender) (time.Duration, error) {
			if err := gather(); err != nil {
				return 0, err
			}
			start := time.Now()
			if err := c.roll(r, ctx, r.Nodes[:1]); err != nil {
				return 0, err
			}
			return r.watch.between(ctx, cordoned, emptied, r.Nodes[0].Name, start)
		})
	})
}

// crowd deploys apps with one pod each off the first node. gather then puts so
// many more of each on it.
func (r *rig) crowd(ctx context.Context, count, each int) (gather func() error, _ error) {
	first := r.Nodes[0].Name
	apps, err := r.deploy(ctx, count, workload.App{Name: "web", Prefers: []string{first}})
	scale := func(replicas int, onFirst bool) error {
		for _, node := range r.Nodes {
			if err := r.cordon(ctx, node.Name, (node.Name == first) != onFirst); err != nil {
				return err
			}
		}
		for _, app := range apps {
			if err := app.Patch(ctx, r.Client, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas)); err != nil {
				return err
			}
		}
		r.replicas = count * replicas
		return r.awaitPods(ctx)
	}
	return func() error {
		if err := r.awaitIdle(ctx); err != nil {
			return err
		}
		if err := scale(1, false); err != nil {
			return err
		}
		if err := scale(1+each, true); err != nil {
			return err
		}
		for _, node := range r.Nodes {
			if err := r.cordon(ctx, node.Name, false); err != nil {
				return err
			}
		}
		if got := len(r.watch.podsOn(first)); got != count*each {
			return fmt.Errorf("%s has %d pods, not %d", first, got, count*each)
		}
		return r.awaitIdle(ctx)
	}, err
}
