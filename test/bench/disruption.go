package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

const (
	disruptedNodes = 5
	warmUpSeconds  = 3
)

// A tenant is an app whose disruption is measured.
type tenant struct {
	workload.App
	title string
	// placed is how many of its pods each node has when a roll starts.
	placed [disruptedNodes]int
	// target is for the seconds that Rota leaves it with no ready pod.
	target float64
}

func newTenants() []tenant {
	askForSurge := func(pod *corev1.PodTemplateSpec) { pod.Annotations = map[string]string{protocol.KeySurge: "true"} }
	return []tenant{
		{workload.App{Name: "many", MinAvailable: 9}, "10 replicas, budget", [...]int{2, 2, 2, 2, 2}, 0},
		{workload.App{Name: "pair"}, "2 on one node", [...]int{0, 2, 0, 0, 0}, 0},
		{workload.App{Name: "single"}, "1 replica", [...]int{0, 0, 1, 0, 0}, noTarget},
		{workload.App{Name: "surged", Adjust: askForSurge}, "1 with rota/surge", [...]int{0, 0, 0, 1, 0}, 0},
	}
}

// disruption is what one contender's rolls cost the tenants, with a sample for each round.
type disruption struct {
	took, evictionsPerPod samples
	// unserved is the time with no ready pod, in the order of the tenants.
	unserved []samples
}

func measureDisruption(ctx context.Context, b *bench) error {
	options := lab.Options{Nodes: disruptedNodes, Downtime: downtime, Components: []lab.Component{lab.Surge}}
	return b.onRig(ctx, setup{Options: options}, func(r *rig) error {
		tenants := newTenants()
		for i := range tenants {
			tenants[i].Namespace, tenants[i].WarmUpSeconds = r.Namespace, warmUpSeconds
			if err := tenants[i].Create(ctx, r.Client); err != nil {
				return err
			}
		}
		var costs [len(contenders)]disruption
		for who := range costs {
			costs[who].unserved = make([]samples, len(tenants))
		}
		if err := takeTurns(b.rounds, func(who int) error { return r.disrupt(ctx, contenders[who], tenants, &costs[who]) }); err != nil {
			return err
		}
		for who, c := range contenders {
			b.report.spread("Whole roll: "+c.name, seconds, costs[who].took, noTarget)
			b.report.spread("  Evictions per pod", fraction, costs[who].evictionsPerPod, noTarget)
			for i, t := range tenants {
				b.report.spread("  No ready pod: "+t.title, seconds, costs[who].unserved[i], onlyForRota(who, t.target))
			}
		}
		return nil
	})
}

// disrupt has the contender roll every node under the tenants, and adds what that cost them.
func (r *rig) disrupt(ctx context.Context, c contender, tenants []tenant, cost *disruption) error {
	if err := r.place(ctx, tenants); err != nil {
		return err
	}
	start := time.Now()
	if err := c.roll(r, ctx, r.Nodes); err != nil {
		return err
	}
	cost.took.addTime(time.Since(start))
	cost.evictionsPerPod = append(cost.evictionsPerPod, r.evictionsPerPod(start))
	for i, t := range tenants {
		cost.unserved[i].addTime(r.watch.unserved(t.Name, start))
	}
	return nil
}

// place replaces the tenants' pods, and fills one node at a time so that each roll starts alike.
func (r *rig) place(ctx context.Context, tenants []tenant) error {
	if err := r.awaitIdle(ctx); err != nil {
		return err
	}
	if err := r.fill(ctx, tenants, 0); err != nil {
		return err
	}
	for i, open := range r.Nodes {
		for _, node := range r.Nodes {
			if err := r.cordon(ctx, node.Name, node != open); err != nil {
				return err
			}
		}
		if err := r.fill(ctx, tenants, i+1); err != nil {
			return err
		}
	}
	for i, node := range r.Nodes {
		if err := r.cordon(ctx, node.Name, false); err != nil {
			return err
		}
		for _, t := range tenants {
			own := slices.DeleteFunc(r.watch.podsOn(node.Name), func(pod *corev1.Pod) bool { return pod.Labels[workload.LabelApp] != t.Name })
			if len(own) != t.placed[i] {
				return fmt.Errorf("%s has %d pods of %s, not %d", node.Name, len(own), t.Name, t.placed[i])
			}
		}
	}
	if err := r.awaitPods(ctx); err != nil {
		return err
	}
	return r.awaitIdle(ctx)
}

// fill scales each tenant to its pods on the first so many nodes, and waits until all are scheduled.
func (r *rig) fill(ctx context.Context, tenants []tenant, nodes int) error {
	r.replicas = 0
	for _, t := range tenants {
		replicas := 0
		for _, count := range t.placed[:nodes] {
			replicas += count
		}
		if err := t.Patch(ctx, r.Client, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas)); err != nil {
			return err
		}
		r.replicas += replicas
	}
	return r.watch.await(ctx, "every pod to be scheduled", func(s *sight) bool { return len(s.pods) == r.replicas && len(s.podsOn("")) == 0 })
}
