package coordinator

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

// lead runs passes until ctx ends. It starts from nothing: all state is in the API.
func lead(ctx context.Context, client kubernetes.Interface, self cluster.Key) {
	engine := &Engine{
		Snapshot:  rollout.Snapshot{State: cluster.NewState(), Policy: policy.Default(), Self: self},
		API:       kubeAPI{client, self.Namespace},
		Now:       time.Now,
		NewTurnID: newTurnID,
		Performed: logAction,
	}
	wake := newSignal()
	status := &publisher{client: client, namespace: self.Namespace, wake: newSignal()}
	feeds := followCluster(client, &engine.Snapshot, wake.raise)

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { status.run(ctx) })
	for _, feed := range feeds {
		running.Go(func() { feed.run(ctx) })
	}

	var retry retrier
	var due time.Time
	for wake.await(ctx, due) {
		synced := true
		for _, feed := range feeds {
			synced = feed.deliver() && synced
		}
		if !synced {
			continue
		}
		decision, err := engine.Pass(ctx)
		due = decision.Wake
		if len(decision.Actions) > 0 {
			wake.raise()
		}
		// Between two steps a decision describes a state that is already past.
		if len(decision.Actions) == 0 || err != nil {
			status.offer(decision.Status)
		}
		if err != nil {
			sleep(ctx, retry.after(ctx, "a step failed, and will be decided anew", err))
		} else {
			retry = retrier{}
		}
	}
}

// newTurnID has 50 random bits, and is still short enough to type.
func newTurnID() protocol.TurnID { return protocol.TurnID("t-" + strings.ToLower(rand.Text()[:10])) }

func logAction(action rollout.Action) {
	switch a := action.(type) {
	case rollout.WriteLease:
		slog.Info("wrote the reboot Lease", "step", a.Step, "node", a.Slot.Node, "turn", a.Slot.Turn)
	case rollout.WriteNode:
		record := a.After.Turn
		attrs := []any{"step", a.Step, "node", a.After.Name, "turn", record.ID, "phase", record.Phase}
		if a.Step == rollout.BackOut && record.Cause != nil {
			attrs = append(attrs, "reason", record.Cause.Reason, "cause", record.Cause.Message)
		}
		slog.Info("wrote the turn", attrs...)
	case rollout.Evict:
		slog.Info("asked for evictions", "node", a.Node, "turn", a.Turn, "pods", len(a.Pods))
	}
}
