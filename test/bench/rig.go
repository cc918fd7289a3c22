package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

// rig is a lab on a control plane of its own, with the instruments around it.
type rig struct {
	*lab.Lab
	watch *watcher
	audit auditLog
	// replicas is how many pods the apps want in all.
	replicas int
	updates  int
}

// setup describes a rig.
type setup struct {
	lab.Options
	// scenery, if set, fills the control plane before Rota starts.
	scenery func(context.Context, *lab.ControlPlane) error
}

func (b *bench) onRig(ctx context.Context, s setup, measure func(*rig) error) (err error) {
	dir, err := os.MkdirTemp("", "rota-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r := &rig{audit: auditLog(filepath.Join(dir, "audit.log"))}
	cp, err := lab.StartMeasured(ctx, lab.Measured{AuditLog: string(r.audit), Scenery: s.scenery != nil})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cp.Close()) }()
	if s.scenery != nil {
		if err := s.scenery(ctx, cp); err != nil {
			return fmt.Errorf("building the scenery: %w", err)
		}
	}
	cluster, err := cp.NewCluster(ctx)
	if err != nil {
		return err
	}
	s.Unobserved = true // its lists would be measured too
	if r.Lab, err = lab.Start(ctx, cluster, b.checkout, s.Options); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	defer func() {
		for _, node := range r.Nodes {
			node.Kubelet.Stop()
		}
	}()
	if r.watch, err = startWatcher(r.Context(), r.Client, r.Namespace); err != nil {
		return err
	}
	if err := measure(r); err != nil {
		return fmt.Errorf("%w\n%s", err, r.Logs())
	}
	return nil
}

// deploy creates count apps like this one, and waits for their pods.
func (r *rig) deploy(ctx context.Context, count int, like workload.App) (apps []workload.App, err error) {
	for i := range count {
		app := like
		app.Namespace, app.Name = r.Namespace, fmt.Sprintf("%s-%d", like.Name, i)
		if err := app.Create(ctx, r.Client); err != nil {
			return nil, err
		}
		apps, r.replicas = append(apps, app), r.replicas+int(app.Replicas)
	}
	return apps, r.awaitPods(ctx)
}

func (r *rig) awaitPods(ctx context.Context) error {
	return r.watch.await(ctx, "every pod to be ready", func(s *sight) bool { return s.serving() == r.replicas && len(s.pods) == r.replicas })
}

func (r *rig) cordon(ctx context.Context, node string, cordoned bool) error {
	return r.patchNode(ctx, node, fmt.Sprintf(`{"spec": {"unschedulable": %t}}`, cordoned))
}

func (r *rig) request(ctx context.Context, node string) error {
	return r.patchNode(ctx, node, fmt.Sprintf(`{"metadata": {"annotations": {%q: "bench"}}}`, protocol.KeyRequest))
}

func (r *rig) patchNode(ctx context.Context, node, patch string) error {
	_, err := r.Client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// stage gives the hosts an update that none has seen before.
func (r *rig) stage(nodes ...*lab.Node) error {
	r.updates++
	for _, node := range nodes {
		if err := node.Host.Stage(fmt.Sprintf("5000.%d.0", r.updates)); err != nil {
			return err
		}
	}
	return nil
}

// awaitIdle waits until Rota has nothing left to do, and has said so.
func (r *rig) awaitIdle(ctx context.Context) error {
	return lab.Await(ctx, func() error {
		status, err := r.Status(ctx)
		if err != nil {
			return err
		}
		for _, node := range r.Nodes {
			for _, line := range status.Nodes {
				if line.Name == node.Name && (line.Reason != protocol.UpToDate || string(line.Version) != node.Host.Version()) {
					return fmt.Errorf("%s is %s on %s", node.Name, line.Reason, line.Version)
				}
			}
		}
		if status.State != protocol.StateIdle || status.Roll != nil {
			return errors.New(status.Summary)
		}
		return nil
	})
}

// pause lets a span of time pass, where that span is the thing measured.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
