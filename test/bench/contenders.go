package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/tools"
)

// contender is one way to reboot some nodes. It returns when the last is back in service.
type contender struct {
	name string
	roll func(r *rig, ctx context.Context, nodes []*lab.Node) error
}

const (
	floor = iota
	rota
	byHand
)

var contenders = [...]contender{
	floor:  {"the bare loop", (*rig).rollBare},
	rota:   {"Rota", (*rig).rollByRota},
	byHand: {"a kubectl drain script", (*rig).rollByKubectl},
}

// onlyForRota is a target that the other contenders are not held to.
func onlyForRota(who int, target float64) float64 {
	if who != rota {
		return noTarget
	}
	return target
}

// takeTurns runs each contender in each round, in an order that shifts.
func takeTurns(rounds int, run func(who int) error) error {
	for round := range rounds {
		for i := range contenders {
			who := (round + i) % len(contenders)
			if err := run(who); err != nil {
				return fmt.Errorf("%s: %w", contenders[who].name, err)
			}
		}
	}
	return nil
}

// race times each contender in each round, and reports them beside the floor.
func (b *bench) race(what string, rounds int, target float64, timed func(contender) (time.Duration, error)) error {
	var times [len(contenders)]samples
	if err := takeTurns(rounds, func(who int) error {
		took, err := timed(contenders[who])
		times[who].addTime(took)
		return err
	}); err != nil {
		return err
	}
	for who, c := range contenders {
		b.report.spread(what+": "+c.name, seconds, times[who], noTarget)
	}
	b.report.spread("Rota, to the bare loop", ratio, times[rota].over(times[floor]), target)
	b.report.spread("The script, to the bare loop", ratio, times[byHand].over(times[floor]), noTarget)
	return nil
}

func (r *rig) rollByRota(ctx context.Context, nodes []*lab.Node) error {
	start := time.Now()
	if err := r.stage(nodes...); err != nil {
		return err
	}
	for _, node := range nodes {
		if _, err := r.watch.between(ctx, booted, uncordoned, node.Name, start); err != nil {
			return err
		}
	}
	return r.awaitPods(ctx)
}

// rollBare has no safety of its own, and polls only while a budget refuses an eviction.
func (r *rig) rollBare(ctx context.Context, nodes []*lab.Node) error {
	return r.rollByHand(ctx, nodes, r.drainBare, func(ctx context.Context, node string) error { return r.cordon(ctx, node, false) })
}

func (r *rig) drainBare(ctx context.Context, node string) error {
	if err := r.cordon(ctx, node, true); err != nil {
		return err
	}
	var evictions errgroup.Group
	for _, pod := range r.watch.podsOn(node) {
		evictions.Go(func() error { return r.evict(ctx, pod) })
	}
	if err := evictions.Wait(); err != nil {
		return err
	}
	return r.watch.await(ctx, node+" to be empty", func(s *sight) bool { return len(s.podsOn(node)) == 0 })
}

// evict asks again for as long as a budget refuses. It ignores Retry-After, which would cost it 10 seconds.
func (r *rig) evict(ctx context.Context, pod *corev1.Pod) (answer error) {
	gaveUp := lab.Await(ctx, func() error {
		answer = r.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}).MaxRetries(0).Do(ctx).Error()
		if apierrors.IsTooManyRequests(answer) {
			return answer
		}
		return nil
	})
	return cmp.Or(gaveUp, answer)
}

func (r *rig) rollByKubectl(ctx context.Context, nodes []*lab.Node) error {
	path, err := tools.Find(ctx, tools.Kubectl)
	if err != nil {
		return err
	}
	kubectl := func(args ...string) func(context.Context, string) error {
		return func(ctx context.Context, node string) error {
			cmd := exec.CommandContext(ctx, path, append(args, node)...)
			cmd.Env = []string{"KUBECONFIG=" + r.Kubeconfig, "KUBECACHEDIR=" + string(r.audit) + ".kubectl"}
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w: %s", cmd, err, out)
			}
			return nil
		}
	}
	return r.rollByHand(ctx, nodes, kubectl("drain", "--ignore-daemonsets"), kubectl("uncordon"))
}

func (r *rig) rollByHand(ctx context.Context, nodes []*lab.Node, drain, uncordon func(context.Context, string) error) error {
	for _, node := range nodes {
		if err := drain(ctx, node.Name); err != nil {
			return err
		}
		down := time.Now()
		go node.Reboot() // which returns only once the agent has started too
		if _, err := r.watch.next(ctx, booted, node.Name, down); err != nil {
			return err
		}
		if err := uncordon(ctx, node.Name); err != nil {
			return err
		}
		if err := r.awaitPods(ctx); err != nil {
			return err
		}
	}
	return nil
}
