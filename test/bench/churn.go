package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
)

const (
	// statusEvery is kubelet's own default, for a node on which nothing changes.
	statusEvery = 5 * time.Minute
	// podEvery is how often a node runs a new pod: 20 writes a second at 5,000 nodes.
	podEvery = 750 * time.Second
)

// live keeps the scenery changing until ctx ends.
func (s *scenery) live(alive context.Context) error {
	group, ctx := errgroup.WithContext(alive)
	group.Go(func() error {
		return repeat(ctx, math.MaxInt, statusEvery/time.Duration(s.nodes), func(ctx context.Context, i int) error {
			beat := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}]}}`, time.Now().UTC().Format(time.RFC3339))
			_, err := s.client.CoreV1().Nodes().PatchStatus(ctx, nodeName(i%s.nodes), beat)
			return err
		})
	})
	group.Go(func() error {
		return repeat(ctx, math.MaxInt, podEvery/time.Duration(s.nodes), func(ctx context.Context, i int) error {
			_, err := s.runPod(ctx, fmt.Sprintf("job-%d", i), nodeName(i%s.nodes))
			return err
		})
	})
	if err := group.Wait(); alive.Err() == nil {
		return fmt.Errorf("churning: %w", err)
	}
	return nil
}

// stageAll has each node report an update, as its agent would. Its need is dated ahead, since the node that has waited longest goes first, and these have no agent.
func (s *scenery) stageAll(ctx context.Context, version protocol.Version, within time.Duration) error {
	return repeat(ctx, s.nodes, within/time.Duration(s.nodes), func(ctx context.Context, i int) error {
		report := s.reports[i]
		report.Updater, report.Need, report.Staged, report.NeedSince = protocol.UpdaterStaged, protocol.NeedUpdate, version, time.Now().Add(patience)
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{protocol.KeyReport: report.Encode()}}})
		if err == nil {
			_, err = s.client.CoreV1().Nodes().Patch(ctx, nodeName(i), types.MergePatchType, patch, metav1.PatchOptions{})
		}
		return err
	})
}

// repeat keeps to its timetable however slow the answers are, as separate clients would.
func repeat(ctx context.Context, count int, every time.Duration, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(64)
	start := time.Now()
	for i := 0; i < count && pause(ctx, time.Until(start.Add(time.Duration(i)*every))) == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}
