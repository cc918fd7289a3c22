package admission

import (
	"fmt"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// startingGrace is how long a new node may take to become Ready before it counts as unhealthy.
const startingGrace = 10 * time.Minute

// nodeProblem is one node's part in the cluster being unhealthy.
type nodeProblem struct {
	node *cluster.Node
	// text is a clause that starts with the node's name.
	text string
	// onlyCordoned means that the node still runs its pods.
	onlyCordoned bool
}

// healthCache holds the problems of the nodes that Rota has not taken out itself,
// and the verdicts on them. It is filled when the first node is checked.
type healthCache struct {
	controlPlane, workers []nodeProblem
	tolerated             int
	verdicts              map[healthQuestion]*protocol.Condition
}

// healthQuestion is all that a verdict on the cluster's health depends on.
type healthQuestion struct {
	role protocol.Role
	// createdBy leaves out younger nodes, unless it is zero.
	createdBy time.Time
	// exempt is an unhealthy node with a request, which its own state does not hold back.
	exempt *cluster.Node
}

// clusterIsUnhealthy holds a node back while too many others are out. At Commit it
// leaves out nodes that have joined since the turn began, which the drain may have caused an autoscaler to add.
func (c *Checker) clusterIsUnhealthy(s Subject) *protocol.Condition {
	question := healthQuestion{role: s.Role()}
	if s.Slot != nil {
		question.createdBy = s.Slot.Admitted
	}
	if s.Requested() {
		if _, unhealthy := c.problemOf(s.Node); unhealthy {
			question.exempt = s.Node
		}
	}
	if c.health.verdicts == nil {
		*c.health = c.surveyHealth()
	}
	verdict, known := c.health.verdicts[question]
	if !known {
		verdict = c.health.judge(question)
		c.health.verdicts[question] = verdict
	}
	return verdict
}

func (c *Checker) surveyHealth() healthCache {
	h, workers := healthCache{verdicts: map[healthQuestion]*protocol.Condition{}}, 0
	for _, node := range c.AllNodes() {
		worker := node.Role() == protocol.Worker
		if worker {
			workers++
		}
		switch problem, unhealthy := c.problemOf(node); {
		case !unhealthy || node.Terminating || c.ledger.HoldsSlot(node) || node.Starting && !c.Reached(node.Created.Add(startingGrace)):
		case !worker:
			h.controlPlane = append(h.controlPlane, problem)
		case node.Turn == nil || node.Turn.Phase != protocol.Released: // a person has chosen to go on without a released worker
			h.workers = append(h.workers, problem)
		}
	}
	h.tolerated = c.Policy.TolerateUnavailable.Of(workers)
	return h
}

func (c *Checker) problemOf(node *cluster.Node) (problem nodeProblem, unhealthy bool) {
	if !node.Ready {
		return nodeProblem{node: node, text: node.Name + " is not Ready"}, true
	}
	if node.Role() == protocol.ControlPlane {
		if node.Turn != nil && node.Turn.Phase == protocol.Released {
			return nodeProblem{node: node, text: node.Name + " is not back from a released turn"}, true
		}
		for _, pod := range c.PodsOn(node.Name) {
			if pod.Class() == drain.Mirror && pod.Active && !pod.Ready {
				return nodeProblem{node: node, text: fmt.Sprintf("%s has static pod %s not ready", node.Name, pod.Pod)}, true
			}
		}
	}
	if node.Cordoned {
		return nodeProblem{node: node, text: node.Name + " is cordoned", onlyCordoned: true}, true
	}
	return nodeProblem{}, false
}

// judge tolerates no problem on the control plane, except that a worker may go while one of its nodes is only cordoned.
func (h *healthCache) judge(q healthQuestion) *protocol.Condition {
	counts := func(p nodeProblem) bool {
		return p.node != q.exempt && (q.createdBy.IsZero() || !p.node.Created.After(q.createdBy))
	}
	for _, problem := range h.controlPlane {
		if counts(problem) && (!problem.onlyCordoned || q.role == protocol.ControlPlane) {
			return fails(protocol.ClusterUnhealthy, "Control-plane node %s. Other nodes wait until that is fixed.", problem.text)
		}
	}
	var texts []string
	for _, problem := range h.workers {
		if counts(problem) {
			texts = append(texts, problem.text)
		}
	}
	if len(texts) > h.tolerated {
		return fails(protocol.ClusterUnhealthy, "Node %s. Fix that, or raise tolerateUnavailable, which allows %s.", phrase.List(texts), phrase.Count(h.tolerated, "node"))
	}
	return nil
}
