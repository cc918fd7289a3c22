package turn

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/eviction"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/pkg/drain"
)

// Memory is what a coordinator has seen of the running turns. It is not stored,
// since losing it only restarts a wait or repeats a request. It may be nil.
type Memory map[protocol.TurnID]progress

// progress is the memory of one turn.
type progress struct {
	// drainedSince is when the node was first seen with no pod left to evict.
	drainedSince time.Time
	// healthySince is when the rebooted node and its workloads were first seen healthy, without a break since.
	healthySince time.Time
	// handedOver is when the pod of its test was last seen on the node, and evicted when pods were last evicted outside a drain.
	handedOver, evicted time.Time
	// listAgain is when a turn that has backed out may next list its pods live.
	listAgain time.Time
	// listedOn is the Node's resourceVersion when its pods were last listed live,
	// and emptyOn is that version if the list had no pod left to evict.
	listedOn, emptyOn string
	// nodeGone means that a live read has confirmed that the slot's Node is deleted.
	nodeGone bool
	attempts eviction.Attempts
}

// RecordEvictions records the answers to a batch of evictions, unless its turn has ended meanwhile.
func (m Memory) RecordEvictions(evict action.Evict, result drain.Result) {
	if attempts := m[evict.Turn].attempts; attempts != nil {
		attempts.Record(evict.Pods, result)
	}
}

// RecordNodeGone records the answer to a FindNode.
func (m Memory) RecordNodeGone(find action.FindNode) {
	kept := m[find.Slot.Turn]
	kept.nodeGone = true
	m[find.Slot.Turn] = kept
}

// Leaving gives the pods that have been evicted, or may have been, though the cache may not show that yet.
func (m Memory) Leaving(v view.View) map[types.UID]bool {
	leaving := map[types.UID]bool{}
	for _, kept := range m {
		for _, uid := range kept.attempts.Evicted(v.Reached) {
			leaving[uid] = true
		}
	}
	for _, evict := range v.Evicting {
		for _, pod := range evict.Pods {
			leaving[pod.UID] = true
		}
	}
	return leaving
}
