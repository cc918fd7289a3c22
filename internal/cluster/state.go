// Package cluster is the part of the API's objects that decisions depend on,
// in a form small enough to hold for the largest cluster. It does no I/O.
//
// A value is never changed once it is in a State; a change is a new value.
package cluster

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// State is one view of a cluster.
type State struct {
	Nodes      *Table[*Node]
	Pods       *Table[*Pod]
	DaemonSets *Table[*DaemonSet]
	Budgets    *Table[*Budget]

	Deployments, ReplicaSets, StatefulSets *Table[*Controller]

	Volumes     *Table[*Volume]
	Attachments *Table[*Attachment]

	// Lease is the reboot Lease, or nil when it is missing.
	Lease *Lease
}

// The order of the groupings given to newTable for pods.
const (
	byNode = iota
	byOwner
	bySurge
	unusualByNode
)

// NewState returns the view of an empty cluster.
func NewState() *State {
	return &State{
		Nodes: newTable(func(*Node) string { return "" }),
		Pods: newTable(
			func(p *Pod) string { return p.Node },
			func(p *Pod) string { return string(p.Owner.UID) },
			func(p *Pod) string {
				if p.Annotations().Surged == nil || !p.Active {
					return ungrouped
				}
				return ""
			},
			func(p *Pod) string {
				if _, bare := (drain.Rules{EvictEmptyDir: true}).Protects(p.Pod); !bare && p.annotations == nil {
					return ungrouped
				}
				return p.Node
			},
		),
		DaemonSets: newTable(func(*DaemonSet) string { return "" }),
		Budgets:    newTable(func(b *Budget) string { return b.Namespace }),

		Deployments:  newTable[*Controller](),
		ReplicaSets:  newTable(func(c *Controller) string { return string(c.Owner.UID) }),
		StatefulSets: newTable[*Controller](),

		Volumes:     newTable(func(v *Volume) string { return v.Claim.String() }),
		Attachments: newTable(func(a *Attachment) string { return a.Node }),
	}
}

// Node returns the named node, or nil.
func (s *State) Node(name string) *Node { return s.Nodes.Get(Key{Name: name}) }

// AllNodes returns the nodes by name.
func (s *State) AllNodes() []*Node { return s.Nodes.group(0, "") }

// AllDaemonSets returns the DaemonSets by namespace and name.
func (s *State) AllDaemonSets() []*DaemonSet { return s.DaemonSets.group(0, "") }

// PodsOn returns a node's pods by namespace and name.
func (s *State) PodsOn(node string) []*Pod { return s.Pods.group(byNode, node) }

// UnusualPodsOn returns those of a node's pods that have no controller, or that have [Pod.Annotations]. A rule
// that is only about such pods need not look at the others, of which a large cluster has 150,000.
func (s *State) UnusualPodsOn(node string) []*Pod { return s.Pods.group(unusualByNode, node) }

// PodsOf returns the pods that an object controls directly.
func (s *State) PodsOf(owner types.UID) []*Pod { return s.Pods.group(byOwner, string(owner)) }

// SurgedPods returns the active pods that carry rota/surged.
func (s *State) SurgedPods() []*Pod { return s.Pods.group(bySurge, "") }

// BudgetBlocks reports whether a pod's disruption budget allows no eviction of it now.
func (s *State) BudgetBlocks(pod *Pod) bool {
	budget := s.BudgetOf(pod)
	return budget != nil && budget.Allowed == 0 && pod.Running && (pod.Ready || !budget.evictsUnready)
}

// HolderOf returns the node that holds a slot. It returns nil if that Node is
// gone, even if another has taken its name.
func (s *State) HolderOf(slot protocol.Slot) *Node {
	if node := s.Node(slot.Node); node != nil && string(node.UID) == slot.UID {
		return node
	}
	return nil
}

// BudgetOf returns the disruption budget that selects a pod, or nil.
func (s *State) BudgetOf(pod *Pod) *Budget {
	for _, budget := range s.Budgets.group(0, pod.Namespace) {
		if budget.Covers(pod) {
			return budget
		}
	}
	return nil
}

// OverlappingBudgets names the disruption budgets that select a pod, if there are several. The API server then refuses to evict it.
func (s *State) OverlappingBudgets(pod *Pod) (names []string) {
	budgets := s.Budgets.group(0, pod.Namespace)
	if len(budgets) < 2 || !pod.Running {
		return nil
	}
	for _, budget := range budgets {
		if budget.Covers(pod) {
			names = append(names, budget.Name)
		}
	}
	if len(names) < 2 {
		return nil
	}
	return names
}
