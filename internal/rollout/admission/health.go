package admission

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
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
	// group is nil unless the node's group has a limit of its own.
	group *policy.Group
}

// clusterIsUnhealthy holds a node back while too many others are out. At Commit it
// leaves out nodes that have joined since the turn began, which the drain may have caused an autoscaler to add.
func (c *Checker) clusterIsUnhealthy(s Subject) *protocol.Condition {
	question := healthQuestion{role: s.Role(), group: c.limitedGroup(s.Node)}
	if s.Slot != nil {
		question.createdBy = s.Slot.Admitted
	}
	if s.Requested() || s.forMaintenance() {
		if _, unhealthy := c.problemOf(s.Node); unhealthy {
			question.exempt = s.Node
		}
	}
	health := c.surveyedHealth()
	verdict, known := health.verdicts[question]
	if !known {
		verdict = cmp.Or(health.judge(question), c.groupIsAtItsLimit(s.Node, question))
		health.verdicts[question] = verdict
	}
	return verdict
}

func (c *Checker) surveyedHealth() *healthCache {
	if c.health.verdicts == nil {
		*c.health = c.surveyHealth()
	}
	return c.health
}

// limitedGroup gives a node's group if that has its own maxUnavailable, and otherwise nil.
func (c *Checker) limitedGroup(node *cluster.Node) *policy.Group {
	if _, group := c.Policy.GroupOf(node.Labels); group != nil && group.MaxUnavailable != nil {
		return group
	}
	return nil
}

// outOfItsGroup lists the nodes that count against the limit of a node's group, though Rota has not taken them out.
func (c *Checker) outOfItsGroup(node *cluster.Node) []nodeProblem {
	group := c.limitedGroup(node)
	if group == nil {
		return nil
	}
	health := c.surveyedHealth()
	return slices.DeleteFunc(slices.Concat(health.controlPlane, health.workers), func(p nodeProblem) bool { return c.limitedGroup(p.node) != group })
}

func (c *Checker) groupIsAtItsLimit(node *cluster.Node, q healthQuestion) *protocol.Condition {
	texts := q.counted(c.outOfItsGroup(node))
	if len(texts) == 0 || len(texts) < c.limit(node) {
		return nil
	}
	return fails(protocol.ClusterUnhealthy, "Node %s, and group %s allows only %s to be out. Fix that, or raise the group's maxUnavailable.",
		phrase.List(texts), protocol.Clean(q.group.Name), phrase.Count(c.limit(node), "node"))
}

// counts reports whether a problem stands in the way of the node that asks.
func (q healthQuestion) counts(p nodeProblem) bool {
	return p.node != q.exempt && (q.createdBy.IsZero() || !p.node.Created.After(q.createdBy))
}

func (q healthQuestion) counted(problems []nodeProblem) (texts []string) {
	for _, problem := range problems {
		if q.counts(problem) {
			texts = append(texts, problem.text)
		}
	}
	return texts
}

func (c *Checker) surveyHealth() healthCache {
	h, workers := healthCache{verdicts: map[healthQuestion]*protocol.Condition{}}, 0
	holdsSlot := c.ledger.SlotHolders()
	for _, node := range c.AllNodes() {
		worker := node.Role() == protocol.Worker
		if worker {
			workers++
		}
		switch problem, unhealthy := c.problemOf(node); {
		case !unhealthy || node.Terminating || holdsSlot(node) || node.Starting && !c.Reached(node.Created.Add(startingGrace)):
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
	if node.Cordoned && !node.IsSetAside() {
		return nodeProblem{node: node, text: node.Name + " is cordoned", onlyCordoned: true}, true
	}
	return nodeProblem{}, false
}

// judge tolerates no problem on the control plane, except that a worker may go while one of its nodes is only cordoned.
func (h *healthCache) judge(q healthQuestion) *protocol.Condition {
	for _, problem := range h.controlPlane {
		if q.counts(problem) && (!problem.onlyCordoned || q.role == protocol.ControlPlane) {
			return fails(protocol.ClusterUnhealthy, "Control-plane node %s. Other nodes wait until that is fixed.", problem.text)
		}
	}
	if texts := q.counted(h.workers); len(texts) > h.tolerated {
		return fails(protocol.ClusterUnhealthy, "Node %s. Fix that, or raise tolerateUnavailable, which allows %s.", phrase.List(texts), phrase.Count(h.tolerated, "node"))
	}
	return nil
}
