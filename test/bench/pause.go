package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/workload"
)

// measurePause times a back-out while the coordinator waits for Prometheus. One node's drain
// is blocked by a budget, and the gates are being asked in order to admit a second node.
func measurePause(ctx context.Context, b *bench) error {
	prometheus := newHangingPrometheus()
	defer prometheus.Close()
	policy := lab.QuickPolicyWith(fmt.Sprintf("maxUnavailable: 2, gates: {prometheus: {url: %q}}", prometheus.URL))
	return b.onRig(ctx, setup{Options: lab.Options{Nodes: 4, Downtime: shortDowntime, Policy: policy}}, func(r *rig) error {
		canary, blocked, waiting := r.Nodes[0], r.Nodes[1], r.Nodes[2]
		if _, err := r.deploy(ctx, 1, workload.App{Name: "db", Replicas: 1, MinAvailable: 1, Prefers: []string{blocked.Name}}); err != nil {
			return err
		}
		// The first turn of a roll runs alone. The blocked node is asked for too, so that the roll goes on after it.
		start := time.Now()
		if err := r.request(ctx, canary.Name); err != nil {
			return err
		}
		if _, err := r.watch.next(ctx, cordoned, canary.Name, start); err != nil {
			return err
		}
		if err := r.request(ctx, blocked.Name); err != nil {
			return err
		}

		var times samples
		for range 10 {
			backOut, err := r.timeBackOut(ctx, prometheus, blocked.Name, waiting.Name, start)
			if err != nil {
				return err
			}
			times.addTime(backOut)
			start = time.Now()
			prometheus.hangs.Store(false)
			if err := r.patchNode(ctx, waiting.Name, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, protocol.KeyRequest)); err != nil {
				return err
			}
			if err := r.setPaused(ctx, "null"); err != nil {
				return err
			}
		}
		b.report.spread("Pause to uncordoned, while Prometheus hangs", seconds, times, 0.25)
		return nil
	})
}

// timeBackOut waits until one node is cordoned and a query for the other hangs, and then pauses the roll.
func (r *rig) timeBackOut(ctx context.Context, prometheus *hangingPrometheus, blocked, waiting string, since time.Time) (time.Duration, error) {
	if _, err := r.watch.next(ctx, cordoned, blocked, since); err != nil {
		return 0, err
	}
	prometheus.hangs.Store(true)
	if err := r.request(ctx, waiting); err != nil {
		return 0, err
	}
	select {
	case <-prometheus.hanging:
	case <-ctx.Done():
		return 0, fmt.Errorf("waiting for a query: %w", context.Cause(ctx))
	}
	start := time.Now()
	if err := r.setPaused(ctx, `"bench"`); err != nil {
		return 0, err
	}
	back, err := r.watch.next(ctx, uncordoned, blocked, start)
	return back.at.Sub(start), err
}

// setPaused sets rota/paused to a JSON value.
func (r *rig) setPaused(ctx context.Context, value string) error {
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, protocol.KeyPaused, value)
	_, err := r.Client.CoordinationV1().Leases(protocol.DefaultNamespace).Patch(ctx, protocol.RebootLease, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// hangingPrometheus has no alert firing. While hangs is set, it answers no query.
type hangingPrometheus struct {
	*httptest.Server
	hangs atomic.Bool
	// hanging yields once for each query that is hanging at that moment.
	hanging chan struct{}
}

func newHangingPrometheus() *hangingPrometheus {
	p := &hangingPrometheus{hanging: make(chan struct{})}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the server notices a closed connection only after the body
		if !p.hangs.Load() {
			_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "vector", "result": []}}`)
			return
		}
		select {
		case p.hanging <- struct{}{}:
		case <-r.Context().Done():
		}
		<-r.Context().Done()
	}))
	return p
}
