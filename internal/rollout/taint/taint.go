// Package taint puts the soft taint rota/pending on the nodes that are still to go in a
// roll. The scheduler then prefers nodes that have had their turn, so most pods move only once.
// It also writes rota/waiting, to the nodes whose pods put their turn off.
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
	Waits   map[*cluster.Node]admission.Wait
	// PodTest, if there is one, needs every node without its update to have the taint.
	PodTest *protocol.PodTest
	// AboutToEvict means that evictions follow these writes at once.
	AboutToEvict bool
}

// Writes gives the next batch of taints to add or remove. resume is the end of the
// pause after the last batch, and the second result is its new value.
func Writes(v view.View, roll Roll, resume time.Time) (writes []action.Action, _ time.Time) {
	due := wronglyMarked(v, roll)
	if len(due) == 0 || !v.Reached(resume) {
		return nil, resume
	}
	if len(due) >= batchSize {
		due, resume = due[:batchSize], v.Now().Add(batchPause)
	}
	for _, change := range due {
		after := change.node.Edit()
		after.SetTaint(cluster.Pending, change.pending)
		after.SetTaint(cluster.Waiting, change.Tainted)
		if change.Timed {
			after.StartWaiting(v.Stamp())
		} else {
			delete(after.Annotations, protocol.KeyWaiting)
		}
		writes = append(writes, action.WriteNode{Step: action.Taint, Before: change.node, After: after})
	}
	return writes, resume
}

// marks are those that a node should have.
type marks struct {
	node    *cluster.Node
	pending bool
	admission.Wait
}

// wronglyMarked lists the nodes that should lose a taint or whose wait has changed, and then those that should get rota/pending.
// A long queue gets that only while a host is down, because no step of a turn waits then, or for a test.
func wronglyMarked(v view.View, roll Roll) []marks {
	wanted := roll.nodesToTaint()
	var opened, first, add []marks
	for _, node := range v.AllNodes() {
		_, annotated := node.Annotations[protocol.KeyWaiting]
		has := marks{node, node.HasTaint(cluster.Pending), admission.Wait{Timed: annotated, Tainted: node.HasTaint(cluster.Waiting)}}
		wants := marks{node, wanted[node] || roll.PodTest != nil && node.CompetesWith(roll.PodTest), roll.Waits[node]}
		if has.Wait != wants.Wait && slices.Contains(roll.Holders, node.Name) { // the taint stays until the cordon, and the time until the reboot
			wants.Wait = admission.Wait{Timed: annotated, Tainted: has.Tainted && (node.Turn == nil || node.Turn.Phase != protocol.BackingOut)}
		}
		switch {
		case has.Tainted && !wants.Tainted: // before another node gets that taint, or none might take new pods in between
			opened = append(opened, wants)
		case has.Wait != wants.Wait || has.pending && !wants.pending || roll.Waits[node].Timed && node.WaitingSince().IsZero():
			first = append(first, wants)
		case has != wants:
			add = append(add, wants)
		}
	}
	hostIsDown := slices.ContainsFunc(roll.Holders, func(name string) bool {
		holder := v.Node(name)
		return holder != nil && holder.Turn != nil && holder.Accepted(holder.Turn)
	})
	if len(add) > longQueue && roll.PodTest == nil && (roll.AboutToEvict || !hostIsDown) {
		return append(opened, first...)
	}
	return slices.Concat(opened, first, add)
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
		nodes[candidate.Node] = reason == protocol.Queued && len(r.Holders) > 0 || reason.Is(protocol.Brief) && candidate.Node.HasTaint(cluster.Pending)
	}
	return nodes
}
