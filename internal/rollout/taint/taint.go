// Package taint puts the soft taint rota/pending on the nodes that are still to go in a
// roll. The scheduler then prefers nodes that have had their turn, so most pods move only once.
package taint

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/admission"
	"github.com/rota/rota/internal/rollout/view"
)

const (
	// A full batch of taints is followed by a pause, so that a large fleet's
	// taints hold up neither the running turn nor the API server.
	batchSize  = 16
	batchPause = time.Second
	// longQueue is so many nodes that one batch would steer no pod, and is not worth delaying a turn for.
	longQueue = 4 * batchSize
)

// Roll is what the taints go by.
type Roll struct {
	admission.Running
	Started bool
	Queue   admission.Queue
	// PodTest, if there is one, needs every node without its update to have the taint.
	PodTest *protocol.PodTest
	// AboutToEvict means that evictions follow these writes at once.
	AboutToEvict bool
}

// Writes gives the next batch of taints to add or remove. resume is the end of the
// pause after the last batch, and the second result is its new value.
func Writes(v view.View, roll Roll, resume time.Time) (writes []action.Action, _ time.Time) {
	due := wronglyTainted(v, roll)
	if len(due) == 0 || !v.Reached(resume) {
		return nil, resume
	}
	if len(due) >= batchSize {
		due, resume = due[:batchSize], v.Now().Add(batchPause)
	}
	for _, node := range due {
		after := node.Edit()
		after.SetPendingTaint(!node.HasPendingTaint())
		writes = append(writes, action.WriteNode{Step: action.Taint, Before: node, After: after})
	}
	return writes, resume
}

// wronglyTainted lists the nodes that should lose the taint, and then those that should get it.
// A long queue is tainted only while a host is down, because no step of a turn waits then, or for a test.
func wronglyTainted(v view.View, roll Roll) []*cluster.Node {
	wanted := roll.nodesToTaint()
	var remove, add []*cluster.Node
	for _, node := range v.AllNodes() {
		wants := wanted[node] || roll.PodTest != nil && node.CompetesWith(roll.PodTest)
		switch tainted := node.HasPendingTaint(); {
		case tainted && !wants:
			remove = append(remove, node)
		case !tainted && wants:
			add = append(add, node)
		}
	}
	hostIsDown := slices.ContainsFunc(roll.Holders, func(name string) bool {
		holder := v.Node(name)
		return holder != nil && holder.Turn != nil && holder.Accepted(holder.Turn)
	})
	if len(add) > longQueue && roll.PodTest == nil && (roll.AboutToEvict || !hostIsDown) {
		return remove
	}
	return append(remove, add...)
}

// nodesToTaint are those that wait only for a running turn. A node keeps its taint
// through a brief wait between two turns, and all lose it while a turn is overdue.
func (r Roll) nodesToTaint() map[*cluster.Node]bool {
	if !r.Started || len(r.Overdue) > 0 {
		return nil
	}
	nodes := make(map[*cluster.Node]bool, len(r.Queue))
	for _, candidate := range r.Queue {
		reason := candidate.Conditions[0].Reason
		nodes[candidate.Node] = reason == protocol.Queued && len(r.Holders) > 0 || reason.Is(protocol.Brief) && candidate.Node.HasPendingTaint()
	}
	return nodes
}
