package rollout

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// Action is one of the types in this file.
type Action interface{ isAction() }

// Step names a write.
type Step string

// The writes to the Lease.
const (
	Admit   Step = "admit"
	Commit  Step = "commit"
	Free    Step = "free"
	Abandon Step = "abandon" // frees the slot of a deleted Node
	Rebuild Step = "rebuild"
	Block   Step = "block" // after a rollback
	Note    Step = "note"  // versions seen, an approval taken, the end of a roll
)

// The writes to a Node.
const (
	Prepare Step = "prepare"
	Cordon  Step = "cordon"
	Amend   Step = "amend" // changes the record within its phase
	Grant   Step = "grant"
	Verify  Step = "verify"
	Settle  Step = "settle"
	Finish  Step = "finish"
	BackOut Step = "back-out"
	Release Step = "release"
	Serve   Step = "serve" // removes a request whose min-version the node runs
	Taint   Step = "taint" // adds or removes rota/pending
)

// WriteNode changes a Node from Before to After, unless it has changed since.
type WriteNode struct {
	Step          Step
	Before, After *cluster.Node
}

// WriteLease changes the Lease from Before to After, unless it has changed
// since. With no Before it creates the Lease, unless there is one.
type WriteLease struct {
	Step          Step
	Before, After *cluster.Lease
	// Slot is the one that is admitted, committed or freed.
	Slot protocol.Slot
}

// Evict asks once for the eviction of each pod. The result goes to Memory.NoteEvictions.
type Evict struct {
	Turn  protocol.TurnID
	Node  string
	Rules drain.Rules
	Pods  []drain.Pod
}

// ListPods asks for Live.Pods of one node.
type ListPods struct{ Node string }

// ListNodes asks for Live.Nodes, once the Lease has been seen missing.
type ListNodes struct{}

// FindNode asks whether a slot's Node is really gone, and not just missing from
// a cache. If so, that goes to Memory.NoteGone.
type FindNode struct{ Slot protocol.Slot }

// CheckGates asks for Live.Gates.
type CheckGates struct{ Prometheus policy.Prometheus }

// CheckReplacements asks for a turn's Live.Replacements: whether the API server
// would admit a new pod in place of each of these.
type CheckReplacements struct {
	Turn protocol.TurnID
	Pods []*cluster.Pod
}

// FindWarning asks for the last warning Event of an object, which goes to Memory.NoteWarning.
type FindWarning struct {
	Turn      protocol.TurnID
	Namespace string
	Owner     types.UID
}

func (CheckGates) isAction()        {}
func (CheckReplacements) isAction() {}
func (FindWarning) isAction()       {}
func (WriteNode) isAction()         {}
func (WriteLease) isAction()        {}
func (Evict) isAction()             {}
func (ListPods) isAction()          {}
func (ListNodes) isAction()         {}
func (FindNode) isAction()          {}
