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
	"github.com/rota/rota/internal/rollout/status"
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
	ListNodes(ctx context.Context) ([]*cluster.Node, error)
	ListPods(ctx context.Context, node string) ([]*cluster.Pod, error)

	WriteLease(ctx context.Context, before, after *cluster.Lease) (*cluster.Lease, error)
	WriteNode(ctx context.Context, before, after *cluster.Node) (*cluster.Node, error)
	Evict(ctx context.Context, rules drain.Rules, pods []drain.Pod) drain.Result

	// Probe asks a question, and gives the problem that it found, or nil.
	Probe(ctx context.Context, probe action.Probe) error
}

// Engine runs passes. Nothing else may change its Snapshot during one.
type Engine struct {
	Snapshot  view.Snapshot
	API       API
	Now       func() time.Time
	NewTurnID func() protocol.TurnID
	// Performed hears of each action that took effect.
	Performed func(action.Action)

	memory       rollout.Memory
	failingSince time.Time
	// leaseCheckedNode is a Node that was read before the last pass wrote its slot.
	leaseCheckedNode *cluster.Node
}

// failureLasts is how long passes must fail before status says so.
const failureLasts = 5 * time.Second

// Pass decides once and acts on it. If the decision had any act, another
// pass is due: at once, or after a pause if there was an error.
func (e *Engine) Pass(ctx context.Context) (rollout.Decision, error) {
	decision, err := e.pass(ctx)
	switch now := e.Now(); {
	case err == nil && !onlyAsks(decision):
		e.failingSince = time.Time{}
	case err == nil:
	case e.failingSince.IsZero():
		e.failingSince = now
	case now.Sub(e.failingSince) >= failureLasts:
		decision.Status = status.Failing(decision.Status, err)
	}
	return decision, err
}

// onlyAsks is true of the read before a write, whose success says nothing of the write's.
func onlyAsks(decision rollout.Decision) bool {
	return len(decision.Actions) > 0 && !slices.ContainsFunc(decision.Actions, func(act action.Action) bool {
		_, node := act.(action.WriteNode)
		_, lease := act.(action.WriteLease)
		return node || lease
	})
}

func (e *Engine) pass(ctx context.Context) (rollout.Decision, error) {
	s := &e.Snapshot
	s.NextTurn = e.NewTurnID()
	decision := rollout.Decide(*s, e.memory, e.Now())
	readLease := slices.ContainsFunc(decision.Actions, e.needsLiveLease)
	e.leaseCheckedNode = nil

	// Rule 1. The Nodes were read before this pass began.
	if readLease {
		lease, err := e.API.GetLease(ctx)
		if err != nil {
			s.Live = view.Live{}
			return decision, fmt.Errorf("reading the reboot Lease: %w", err)
		}
		if lease.Version() != s.Lease.Version() {
			s.Lease, s.Live = lease, view.Live{}
			decision = rollout.Decide(*s, e.memory, e.Now())
		}
	}

	e.memory, s.Live = decision.Memory, view.Live{}
	var errs []error
	for _, act := range decision.Actions {
		switch err := e.perform(ctx, act); {
		case err == nil:
			e.Performed(act)
		case !errors.Is(err, ErrConflict):
			errs = append(errs, err)
		}
	}
	return decision, errors.Join(errs...)
}

// needsLiveLease leaves out writes to the Lease: one that succeeds proves that
// the Lease had not changed, which is all that a live read could show. It also
// stands for that read in the Node's write that follows at once.
func (e *Engine) needsLiveLease(act action.Action) bool {
	switch a := act.(type) {
	case action.WriteNode:
		return a.Before != e.leaseCheckedNode && a.Step != action.Taint // which only steers the scheduler
	case action.Evict, action.ListNodes:
		return true
	}
	return false
}

// perform never sends a write twice: after any failure it reads the object
// again, and the next pass decides anew (invariant 7).
func (e *Engine) perform(ctx context.Context, act action.Action) (err error) {
	s := &e.Snapshot
	switch a := act.(type) {
	case action.WriteLease:
		return e.writeLease(ctx, a)
	case action.WriteNode:
		return e.writeNode(ctx, a)
	case action.Evict:
		return e.evict(ctx, a)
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
		if s.Live.Pods == nil {
			s.Live.Pods = map[string][]*cluster.Pod{}
		}
		s.Live.Pods[a.Node] = pods
	case action.Probe:
		if s.Answers == nil {
			s.Answers = map[action.ProbeKey]action.Answer{}
		}
		s.Answers[a.Key()] = action.Answer{Probe: a, Asked: e.Now(), Problem: e.API.Probe(ctx, a)}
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

// evict reads the Node live, since an eviction has no precondition on it: a
// rival may have backed the turn out, and still hold its slot.
func (e *Engine) evict(ctx context.Context, evict action.Evict) error {
	if err := e.readNode(ctx, evict.Node); err != nil {
		return err
	}
	node := e.Snapshot.Node(evict.Node)
	if node == nil || !node.Cordoned || node.Turn == nil || node.Turn.ID != evict.Turn || node.Turn.Phase != protocol.Draining {
		return ErrConflict
	}
	e.memory.Turns.RecordEvictions(evict, e.API.Evict(ctx, evict.Rules, evict.Pods))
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
	return fmt.Errorf("%s on the reboot Lease: %w", write.Step, verdict(err, readErr, unchanged))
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
	return fmt.Errorf("%s on node %s: %w", write.Step, write.Before.Name, verdict(err, readErr, unchanged))
}

// verdict lets a failed write stand as a conflict, which is decided anew without
// a pause, only if there is news to decide on. A webhook can answer 409 too.
func verdict(writeErr, readErr error, unchanged bool) error {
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
