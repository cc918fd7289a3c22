package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

// hosts is how many nodes of a scale run have a host and an agent.
const hosts = 4

// memoryPerNode is what the control plane takes for one node and its pods, in MiB.
const memoryPerNode = 3.6

var coordinatorTargets = map[int]float64{50: 50, 500: noTarget, 5000: 300}

// scaleRun is a rig among scenery.
type scaleRun struct {
	*rig
	*bench
	scenery *scenery
}

func measureScale(ctx context.Context, b *bench, size int) error {
	if err := checkMemory(memoryPerNode * float64(size)); err != nil {
		return err
	}
	s := &scenery{nodes: size - hosts, pods: size * podsPerNode}
	return b.onRig(ctx, setup{Options: lab.Options{Nodes: hosts, Downtime: shortDowntime}, scenery: s.build}, func(r *rig) error {
		onHosts := func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = map[string]string{lab.LabelHost: "true"} }
		if _, err := r.deploy(ctx, 10, workload.App{Kind: workload.StatefulSet, Name: "db", Replicas: hosts, Adjust: onHosts}); err != nil {
			return err
		}
		alive, stop := context.WithCancel(ctx)
		defer stop()
		group, ctx := errgroup.WithContext(alive)
		group.Go(func() error { return s.live(ctx) })
		group.Go(func() error {
			defer stop()
			return scaleRun{r, b, s}.measure(ctx, size)
		})
		return group.Wait()
	})
}

func (r scaleRun) measure(ctx context.Context, size int) error {
	for _, step := range []func(context.Context) error{r.restart, r.idle, r.singleTurns, r.worstCase, r.plugin, r.batch} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	used, err := r.coordinatorUsage()
	if err != nil {
		return err
	}
	r.report.figure("Coordinator RSS at the end", mebibytes, used.rss, noTarget)
	r.report.figure("Of that, pages of its executable", mebibytes, used.program, noTarget)
	r.report.figure("Coordinator RSS at its peak, since its start", mebibytes, used.peakRSS, coordinatorTargets[size])
	return nil
}

func (r scaleRun) coordinatorUsage() (usage, error) {
	return usageOf(r.Coordinators[len(r.Coordinators)-1])
}

// restart times a coordinator from its start to its first status.
func (r scaleRun) restart(ctx context.Context) error {
	if err := r.Coordinators[0].Terminate(ctx); err != nil {
		return err
	}
	if err := r.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace).Delete(ctx, protocol.StatusMapName, metav1.DeleteOptions{}); err != nil {
		return err
	}
	start := time.Now()
	if _, err := r.StartCoordinator(ctx); err != nil {
		return err
	}
	if err := r.awaitIdle(ctx); err != nil {
		return err
	}
	r.report.figure("Coordinator's start to its first status", seconds, time.Since(start).Seconds(), noTarget)
	return nil
}

// metered reports what the coordinator spends while something goes on.
func (r scaleRun) metered(when string, during func() error) (requests, error) {
	before, err := r.coordinatorUsage()
	if err != nil {
		return nil, err
	}
	idleBefore, err := idleSeconds()
	if err != nil {
		return nil, err
	}
	start := time.Now()
	if err := during(); err != nil {
		return nil, err
	}
	after, err := r.coordinatorUsage()
	if err != nil {
		return nil, err
	}
	idleAfter, err := idleSeconds()
	if err != nil {
		return nil, err
	}
	elapsed := time.Since(start).Seconds()
	r.report.figure("Coordinator CPU, "+when, cores, (after.cpuSeconds-before.cpuSeconds)/elapsed, noTarget)
	r.report.figure("Spare CPU on the machine, "+when, cores, (idleAfter-idleBefore)/elapsed, noTarget)
	r.report.figure("Coordinator RSS, "+when, mebibytes, after.rss, noTarget)
	return r.audit.between(start, time.Now())
}

func (r scaleRun) idle(ctx context.Context) error {
	if err := pause(ctx, afterglow); err != nil {
		return err
	}
	made, err := r.metered("idle", func() error { return pause(ctx, vigil/2) })
	if err == nil {
		r.report.figure("Requests while idle, bar watches and the lease", number, float64(len(made.withoutWatches())), 0)
		made.printByKind()
	}
	return err
}

func (r scaleRun) singleTurns(ctx context.Context) error {
	times, err := r.timeToCordon(ctx, 4*r.rounds)
	if err == nil {
		r.report.spread("Reboot needed to cordon", seconds, times, noTarget)
		r.report.figure("Reboot needed to cordon, p95", seconds, times.quantile(0.95), 1)
	}
	return err
}

// worstCase rolls the hosts while every other node reports an update, and for a
// while after. The hosts prove that update first, so that many nodes may take it at once later.
func (r scaleRun) worstCase(ctx context.Context) error {
	if err := r.rollByRota(ctx, r.Nodes); err != nil {
		return err
	}
	var handOvers spans
	var meanwhile int // how many of them began before the last report
	var reported atomic.Bool
	var reporting time.Duration
	made, err := r.metered("in a roll of all nodes", func() error {
		start := time.Now()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() (err error) {
			handOvers, err = r.timeHandOvers(ctx, func(done int) bool {
				if !reported.Load() {
					meanwhile = done + 1
				}
				return done >= meanwhile+4*r.rounds
			})
			return err
		})
		group.Go(func() error {
			defer reported.Store(true)
			first, err := r.watch.next(ctx, cordoned, anyNode, start)
			if err != nil {
				return err
			}
			err = r.scenery.stageAll(ctx, protocol.Version(r.Nodes[0].Host.Version()), time.Minute)
			reporting = time.Since(first.at)
			return err
		})
		return group.Wait()
	})
	if err != nil {
		return err
	}
	r.report.figure("All nodes report an update within", seconds, reporting.Seconds(), noTarget)
	r.reportHandOvers("as they report", handOvers[:meanwhile], made.awaited())
	r.reportHandOvers("with all queued", handOvers[meanwhile:], made.awaited())
	r.report.spread("The API server's time for one patch of a Node", seconds, made.timesOf("coordinator patch nodes"), noTarget)
	r.report.figure("Requests in the busiest second", number, float64(made.busiestSecond()), noTarget)
	made.printByKind()
	return nil
}

// reportHandOvers counts as Rota's own all the time in which the API server had none of its requests. That includes the delay of watches.
func (r scaleRun) reportHandOvers(when string, handOvers, waits spans) {
	var server, own samples
	for _, handOver := range handOvers {
		server.addTime(waits.covered(handOver))
		own.addTime(handOver.end.Sub(handOver.start) - waits.covered(handOver))
	}
	r.report.spread("One node ready to the next cordoned, "+when, seconds, handOvers.lengths(), noTarget)
	r.report.spread("  Waiting for the API server's answers", seconds, server, noTarget)
	r.report.spread("  Rota's own time", seconds, own, 0.1)
}

// plugin times the commands that read the whole cluster. Every node waits, so status is at its largest.
func (r scaleRun) plugin(ctx context.Context) error {
	if err := r.pauseHosts(ctx); err != nil {
		return err
	}
	stored, err := r.Client.CoreV1().ConfigMaps(protocol.DefaultNamespace).Get(ctx, protocol.StatusMapName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	r.report.figure("Size of rota-status", kibibytes, float64(stored.Size())/1024, 256)
	for _, command := range []struct {
		name string
		runs int
	}{{"status", 5}, {"plan", 1}} {
		var times samples
		for range command.runs {
			start := time.Now()
			if _, err := r.Rota(ctx, command.name); err != nil {
				return err
			}
			times.addTime(time.Since(start))
		}
		r.report.spread("kubectl rota "+command.name, seconds, times, 3)
	}
	return nil
}

// pauseHosts ends the hosts' roll, and leaves Rota paused with all other nodes waiting.
func (r scaleRun) pauseHosts(ctx context.Context) error {
	if err := lab.Await(ctx, func() error { return r.CheckReason(ctx, nodeName(r.scenery.nodes-1), protocol.Queued) }); err != nil {
		return fmt.Errorf("the scenery's update was not seen: %w", err)
	}
	if _, err := r.Rota(ctx, "pause", "--reason", "bench"); err != nil {
		return err
	}
	for _, node := range r.Nodes {
		if err := r.patchNode(ctx, node.Name, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, protocol.KeyRequest)); err != nil {
			return err
		}
	}
	return lab.Await(ctx, func() error {
		status, err := r.Status(ctx)
		if err == nil && (!status.Paused || status.State == protocol.StateRolling) {
			return errors.New(status.Summary)
		}
		return err
	})
}
