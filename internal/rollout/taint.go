package rollout

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// A batch and a pause keep a large fleet's taints from holding up the running
// turn, or the API server.
const (
	taintBatch = 16
	taintPause = time.Second
)

func isPending(taint corev1.Taint) bool { return taint.Key == protocol.KeyPending }

// markPending soft-taints the nodes still to go, so that an evicted pod moves
// once where it can. It uses idle moments, and the one just before evictions.
func (d *decider) markPending() {
	busy := slices.ContainsFunc(d.out.Actions, func(a Action) bool { _, evict := a.(Evict); return !evict })
	if busy || d.preparing || d.Stale != nil {
		return
	}
	var writes []Action
	for _, node := range d.AllNodes() {
		tainted := slices.ContainsFunc(node.Taints, isPending)
		if tainted == d.stillToGo(node, tainted) {
			continue
		}
		if !d.reached(d.Memory.taintsResume) {
			return
		}
		after := node.Edit()
		if after.Taints = slices.DeleteFunc(after.Taints, isPending); !tainted {
			after.Taints = append(after.Taints, corev1.Taint{Key: protocol.KeyPending, Effect: corev1.TaintEffectPreferNoSchedule})
		}
		if writes = append(writes, WriteNode{Step: Taint, Before: node, After: after}); len(writes) == taintBatch {
			d.out.Memory.taintsResume = d.now.Add(taintPause)
			break
		}
	}
	d.out.Actions = append(writes, d.out.Actions...)
}

// stillToGo keeps a taint through the waits that come and go between two turns.
func (d *decider) stillToGo(node *cluster.Node, tainted bool) bool {
	if d.books.Roll.Started.IsZero() || len(d.stalled) > 0 {
		return false
	}
	switch d.standing[node.Name].Reason {
	case protocol.Queued:
		return len(d.holders) > 0
	case protocol.ClusterUnhealthy, protocol.GateFailing, protocol.RecentlyBooted, protocol.BlockingPod:
		return tainted
	default:
		return false
	}
}
