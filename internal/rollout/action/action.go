// Package action describes what a decision asks the coordinator to do. An action
// is only data: the coordinator's loop is what performs it.
package action

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/drain"
)

// Action is a write, a live read, a batch of evictions or a Probe.
type Action interface {
	// Subject names the node that the action is for. It is empty for one that is for the whole cluster.
	Subject() string
}

// Step names a write.
type Step string

// The writes to the Lease.
const (
	Admit        Step = "admit"
	Commit       Step = "commit"
	Free         Step = "free"
	Abandon      Step = "abandon" // frees the slot of a deleted Node
	Rebuild      Step = "rebuild"
	Block        Step = "block"          // blocks a version after a rollback
	BlockForPods Step = "block-for-pods" // blocks a version after a move-back
	Note         Step = "note"           // records versions seen, a proof, a watch, an approval taken, or the end of a roll
)

// The writes to a Node.
const (
	Prepare  Step = "prepare"
	Cordon   Step = "cordon"
	Amend    Step = "amend" // changes the turn's record within its phase
	Grant    Step = "grant"
	Verify   Step = "verify"
	Settle   Step = "settle"
	Finish   Step = "finish"
	BackOut  Step = "back-out"
	Release  Step = "release"
	MoveBack Step = "move-back" // cordons the first node with an update, to evict the pods that fail there
	Serve    Step = "serve"     // removes a request whose min-version the node runs
	HandOver Step = "hand-over" // records that a node is drained for a repair
	Expire   Step = "expire"    // removes the holds whose time is up
	Unstage  Step = "unstage"   // sets or removes rota/unstage
	Taint    Step = "taint"     // adds or removes rota/pending and rota/waiting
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
	// Followers are the other slots that are admitted with it.
	Followers protocol.Slots
}

// Evict asks once for the eviction of each pod.
type Evict struct {
	Turn  protocol.TurnID
	Node  string
	Rules drain.Rules
	Pods  []drain.Pod
	// Orphan means that the pod is a surged one whose ReplicaSet is gone. No drain is needed for that, and Turn only tells the batch from others.
	Orphan bool
}

// ListPods reads one node's pods from the API server, for the next decision.
type ListPods struct{ Node string }

// ListNodes reads all Nodes from the API server, for the next decision.
type ListNodes struct{}

// FindNode asks the API server whether a slot's Node is really gone, since it may only be missing from the cache.
type FindNode struct{ Slot protocol.Slot }

// Subject implements Action.
func (a WriteNode) Subject() string { return a.Before.Name }

// Subject implements Action.
func (a WriteLease) Subject() string { return a.Slot.Node }

// Subject implements Action.
func (a Evict) Subject() string { return a.Node }

// Subject implements Action.
func (a ListPods) Subject() string { return a.Node }

// Subject implements Action.
func (ListNodes) Subject() string { return "" }

// Subject implements Action.
func (a FindNode) Subject() string { return a.Slot.Node }
