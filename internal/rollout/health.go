package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// startingGrace is how long a new node may take to become Ready without counting.
const startingGrace = 10 * time.Minute

// ailment is one node's part in the cluster being unhealthy.
type ailment struct {
	node *cluster.Node
	text string
	// serving marks a node that is only cordoned.
	serving bool
}

// health is the state of the nodes that Rota has not taken out itself.
type health struct {
	controlPlane, workers []ailment
	tolerated             int
	// verdicts spare each of thousands of waiting nodes a walk through thousands of ailments.
	verdicts map[healthQuestion]*protocol.Condition
}

// healthQuestion is all that a verdict on the cluster's health depends on.
type healthQuestion struct {
	role protocol.Role
	asOf time.Time
	// excused is an ailing node with a request, which its own state does not hold back.
	excused *cluster.Node
}

func (d *decider) clusterHealth() *health {
	if d.health != nil {
		return d.health
	}
	h, workers := &health{verdicts: map[healthQuestion]*protocol.Condition{}}, 0
	for _, node := range d.AllNodes() {
		worker := node.Role() == protocol.Worker
		if worker {
			workers++
		}
		sick, ok := d.ailmentOf(node)
		switch {
		case !ok || node.Terminating || d.holdsSlot(node) || node.Starting && !d.reached(node.Created.Add(startingGrace)):
		case !worker:
			h.controlPlane = append(h.controlPlane, sick)
		case node.Turn == nil || node.Turn.Phase != protocol.Released:
			h.workers = append(h.workers, sick)
		}
	}
	h.tolerated = d.Policy.TolerateUnavailable.Of(workers)
	d.health = h
	return h
}

func (d *decider) ailmentOf(node *cluster.Node) (ailment, bool) {
	if !node.Ready {
		return ailment{node: node, text: node.Name + " is not Ready"}, true
	}
	if node.Role() == protocol.ControlPlane {
		if node.Turn != nil && node.Turn.Phase == protocol.Released {
			return ailment{node: node, text: node.Name + " is not back from a released turn"}, true
		}
		for _, pod := range d.PodsOn(node.Name) {
			if pod.Class() == drain.Mirror && pod.Active && !pod.Ready {
				return ailment{node: node, text: fmt.Sprintf("%s has static pod %s not ready", node.Name, pod.Pod)}, true
			}
		}
	}
	if node.Cordoned {
		return ailment{node: node, text: node.Name + " is cordoned", serving: true}, true
	}
	return ailment{}, false
}

func (d *decider) holdsSlot(node *cluster.Node) bool {
	return slices.ContainsFunc(d.books.Slots, func(s protocol.Slot) bool { return s.UID == string(node.UID) })
}

// healthObstacle gates a node's admission and its commit, and never an uncordon,
// or our own drain would deadlock us. It counts nodes that existed at asOf.
func (d *decider) healthObstacle(node *cluster.Node, asOf time.Time) *protocol.Condition {
	h, question := d.clusterHealth(), healthQuestion{role: node.Role(), asOf: asOf}
	if requested(node) {
		if _, ailing := d.ailmentOf(node); ailing {
			question.excused = node
		}
	}
	verdict, known := h.verdicts[question]
	if !known {
		verdict = h.judge(question)
		h.verdicts[question] = verdict
	}
	return verdict
}

func (h *health) judge(q healthQuestion) *protocol.Condition {
	counts := func(a ailment) bool { return !a.node.Created.After(q.asOf) && a.node != q.excused }
	for _, sick := range h.controlPlane {
		if counts(sick) && (!sick.serving || q.role == protocol.ControlPlane) {
			return new(controlPlaneUnhealthy(sick.text))
		}
	}
	if len(h.workers) <= h.tolerated {
		return nil
	}
	var texts []string
	for _, sick := range h.workers {
		if counts(sick) {
			texts = append(texts, sick.text)
		}
	}
	if len(texts) > h.tolerated {
		return new(workersUnhealthy(texts, h.tolerated))
	}
	return nil
}
