// Package coordinator performs what package rollout decides: it keeps the view
// of the cluster, makes the live reads and the writes, and publishes the status.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
	"github.com/rota/rota/pkg/drain"
)

// ErrConflict means that a write was refused because its object had changed.
var ErrConflict = errors.New("the object has changed")

// API is every request that a pass makes. The reads are live, and return nil
// for an object that does not exist.
type API interface {
	GetLease(ctx context.Context) (*cluster.Lease, error)
	GetNode(ctx context.Context, name string) (*cluster.Node, error)
	GetPod(ctx context.Context, key cluster.Key) (*cluster.Pod, error)
	ListNodes(ctx context.Context) ([]*cluster.Node, error)
	ListPods(ctx context.Context, node string) ([]*cluster.Pod, error)

	WriteLease(ctx context.Context, before, after *cluster.Lease) (*cluster.Lease, error)
	WriteNode(ctx context.Context, before, after *cluster.Node) (*cluster.Node, error)
	WritePod(ctx context.Context, write action.WritePod) (*cluster.Pod, error)

	// Evict, Probe and CheckSurge are called off the loop, and so at the same time as any other method.
	Evict(ctx context.Context, rules drain.Rules, pods []drain.Pod) drain.Result
	// Probe asks a question, and gives the problem that it found, or nil.
	Probe(ctx context.Context, probe action.Probe) error
	CheckSurge(ctx context.Context) cluster.SurgeSetup
}

// Engine runs passes. Nothing else may change its Snapshot during one.
//
// A pass waits only for the API server's answers to its own writes and live reads,
// whose order the protocol depends on. All that can be slow runs in the background.
type Engine struct {
	Snapshot  view.Snapshot
	API       API
	Now       func() time.Time
	NewTurnID func() protocol.TurnID
	// Go runs a job off the loop. The job calls Wake when it has a result for the next pass.
	Go   func(job func())
	Wake func()
	// Performed hears of each action that took effect. Failed hears of an action's error, unless it is the same as its last.
	Performed func(action.Action)
	Failed    func(error)
	// Evicted hears of each pod that a turn has evicted.
	Evicted func(*cluster.Pod)

	memory     rollout.Memory
	background background
	// leaseCheckedNode is the Node whose slot the last pass wrote. That write proved
	// the Lease current, so the next write to this version of the Node needs no live read of the Lease.
	leaseCheckedNode *cluster.Node
}

// Decider is rollout.Decide or rollout.DecideTurns.
type Decider func(view.Snapshot, rollout.Memory, time.Time) rollout.Decision

// Pass decides once, and performs the decision. If the decision has steps, another pass is due at once.
func (e *Engine) Pass(ctx context.Context, decide Decider) rollout.Decision {
	e.collectResults()
	e.forgetOldFailures()
	e.stopUnwantedEvictions()

	s := &e.Snapshot
	s.NextTurn = e.NewTurnID()
	decision := decide(*s, e.memory, e.Now())
	needLease := slices.DeleteFunc(slices.Clone(decision.Actions), func(act action.Action) bool { return !e.needsLiveLease(act) })
	e.leaseCheckedNode = nil

	// Rule 1: the Lease is read after the Nodes, which the cache gave before this pass began.
	if len(needLease) > 0 {
		lease, err := e.API.GetLease(ctx)
		if err != nil {
			s.Live = view.Live{}
			for _, act := range needLease {
				e.recordFailure(act, fmt.Errorf("reading the reboot Lease: %w", err))
			}
			return decision
		}
		if lease.Version() != s.Lease.Version() {
			s.Lease, s.Live = lease, view.Live{}
			decision = decide(*s, e.memory, e.Now())
		}
	}

	e.memory, s.Live = decision.Memory, view.Live{}
	for _, act := range decision.Actions {
		if probe, ok := act.(action.Probe); ok {
			e.startProbe(ctx, probe)
			continue
		}
		switch err := e.perform(ctx, act); {
		case err == nil:
			e.recordSuccess(act)
			e.Performed(act)
		case !errors.Is(err, ErrConflict):
			e.recordFailure(act, err)
		}
		e.stopUnwantedEvictions()
	}
	return decision
}

// needsLiveLease reports whether the Lease must be read live before an action. A write to the
// Lease needs no such read, because its success proves that the Lease had not changed.
// That proof also serves for the write to the slot's Node that follows at once.
func (e *Engine) needsLiveLease(act action.Action) bool {
	switch a := act.(type) {
	case action.WriteNode:
		return a.Before != e.leaseCheckedNode && a.Step != action.Taint // a taint only steers the scheduler
	case action.WritePod:
		return a.Step == action.Detach
	case action.Evict, action.ListNodes:
		return true
	}
	return false
}

// perform never sends a write twice: after any failure it reads the object
// again, and the next pass decides again (invariant 7).
func (e *Engine) perform(ctx context.Context, act action.Action) (err error) {
	s := &e.Snapshot
	switch a := act.(type) {
	case action.WriteLease:
		return e.writeLease(ctx, a)
	case action.WriteNode:
		return e.writeNode(ctx, a)
	case action.WritePod:
		return e.writePod(ctx, a)
	case action.Evict:
		return e.startEvictions(ctx, a)
	case action.ListNodes:
		if s.Live.Nodes, err = e.API.ListNodes(ctx); err != nil {
			return fmt.Errorf("listing nodes: %w", err)
		}
		s.Live.NodesListed = true
	case action.ListPods:
		pods, err := e.API.ListPods(ctx, a.Node)
		if err != nil {
			return fmt.Errorf("listing the pods of node %s: %w", a.Node, err)
		}
		put(&s.Live.Pods, a.Node, pods)
	case action.FindNode:
		if err := e.readNode(ctx, a.Slot.Node); err != nil {
			return err
		}
		if node := s.Node(a.Slot.Node); node == nil || string(node.UID) != a.Slot.UID {
			e.memory.Turns.RecordNodeGone(a)
		}
	}
	return nil
}

func (e *Engine) writeLease(ctx context.Context, write action.WriteLease) error {
	lease, err := e.API.WriteLease(ctx, write.Before, write.After)
	if err == nil {
		e.Snapshot.Lease, e.leaseCheckedNode = lease, e.Snapshot.Node(write.Slot.Node)
		return nil
	}
	lease, readErr := e.API.GetLease(ctx)
	if readErr == nil {
		e.Snapshot.Lease = lease
	}
	unchanged := lease != nil && lease.Version() == write.Before.Version()
	return fmt.Errorf("%s on the reboot Lease: %w", write.Step, classifyWriteError(err, readErr, unchanged))
}

func (e *Engine) writeNode(ctx context.Context, write action.WriteNode) error {
	node, err := e.API.WriteNode(ctx, write.Before, write.After)
	if err == nil {
		e.Snapshot.Nodes.Put(node)
		return nil
	}
	readErr := e.readNode(ctx, write.Before.Name)
	node = e.Snapshot.Node(write.Before.Name)
	unchanged := node != nil && node.ResourceVersion == write.Before.ResourceVersion
	return fmt.Errorf("%s on node %s: %w", write.Step, write.Before.Name, classifyWriteError(err, readErr, unchanged))
}

// classifyWriteError returns ErrConflict only if the object has really changed. A conflict is decided
// again with no back-off, so a webhook that answers 409 to every write would otherwise make the loop spin.
func classifyWriteError(writeErr, readErr error, unchanged bool) error {
	switch {
	case !errors.Is(writeErr, ErrConflict):
		return writeErr
	case readErr != nil:
		return readErr
	case unchanged:
		return errors.New("refused with no change to explain it: " + writeErr.Error())
	}
	return writeErr
}

func (e *Engine) readNode(ctx context.Context, name string) error {
	switch node, err := e.API.GetNode(ctx, name); {
	case err != nil:
		return fmt.Errorf("reading node %s: %w", name, err)
	case node == nil:
		e.Snapshot.Nodes.Delete(cluster.Key{Name: name})
	default:
		e.Snapshot.Nodes.Put(node)
	}
	return nil
}
