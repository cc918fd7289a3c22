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
	// manyTaints are so many that one batch steers no pod, and is not worth a turn's time.
	manyTaints = 4 * taintBatch
)

func isPending(taint corev1.Taint) bool { return taint.Key == protocol.KeyPending }

// markPending soft-taints the nodes still to go, so that an evicted pod moves
// once where it can. It uses idle moments, and the one just before evictions.
func (d *decider) markPending() {
	busy := slices.ContainsFunc(d.out.Actions, func(a Action) bool { _, evict := a.(Evict); return !evict })
	if busy || d.preparing || d.Stale != nil {
		return
	}
	due := d.wronglyTainted()
	if len(due) == 0 || !d.reached(d.Memory.taintsResume) {
		return
	}
	if len(due) >= taintBatch {
		due, d.out.Memory.taintsResume = due[:taintBatch], d.now.Add(taintPause)
	}
	var writes []Action
	for _, node := range due {
		after := node.Edit()
		if after.Taints = slices.DeleteFunc(after.Taints, isPending); len(after.Taints) == len(node.Taints) {
			after.Taints = append(after.Taints, corev1.Taint{Key: protocol.KeyPending, Effect: corev1.TaintEffectPreferNoSchedule})
		}
		writes = append(writes, WriteNode{Step: Taint, Before: node, After: after})
	}
	d.out.Actions = append(writes, d.out.Actions...)
}

// wronglyTainted leaves a long queue untainted until a host is down, when no step waits.
func (d *decider) wronglyTainted() []*cluster.Node {
	var remove, add []*cluster.Node
	for _, node := range d.AllNodes() {
		switch tainted := slices.ContainsFunc(node.Taints, isPending); {
		case tainted == d.stillToGo(node, tainted):
		case tainted:
			remove = append(remove, node)
		default:
			add = append(add, node)
		}
	}
	if len(add) > manyTaints && (len(d.out.Actions) > 0 || !slices.ContainsFunc(d.holders, d.goingDown)) {
		return remove
	}
	return append(remove, add...)
}

func (d *decider) goingDown(holder string) bool {
	node := d.Node(holder)
	return node != nil && node.Turn != nil && d.turn(node, nil).accepted()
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
