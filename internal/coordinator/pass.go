// Package coordinator performs what package rollout decides: it keeps the view
// of the cluster, makes the live reads and the writes, and publishes the status.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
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

	// CheckGates says which gate is closed, or could not be evaluated.
	CheckGates(ctx context.Context, gates policy.Prometheus) error
	// CheckReplacements says which pod's replacement is not known to be admitted.
	CheckReplacements(ctx context.Context, pods []*cluster.Pod) error
	// LastWarning is the message of an object's last warning Event, if one can be found.
	LastWarning(ctx context.Context, namespace string, object types.UID) string
}

// Engine runs passes. Nothing else may change its Snapshot during one.
type Engine struct {
	Snapshot  rollout.Snapshot
	API       API
	Now       func() time.Time
	NewTurnID func() protocol.TurnID
	// Performed hears of each action that took effect.
	Performed func(rollout.Action)

	failingSince time.Time
	// vouched is a Node that was read before the last pass wrote its slot.
	vouched *cluster.Node
}

// failureLasts is how long passes must fail before status says so.
const failureLasts = 5 * time.Second

// Pass decides once and acts on it. If the decision had any action, another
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
		decision.Status = rollout.Failing(decision.Status, err)
	}
	return decision, err
}

// onlyAsks is true of the read before a write, whose success says nothing of the write's.
func onlyAsks(decision rollout.Decision) bool {
	return len(decision.Actions) > 0 && !slices.ContainsFunc(decision.Actions, func(action rollout.Action) bool {
		_, node := action.(rollout.WriteNode)
		_, lease := action.(rollout.WriteLease)
		return node || lease
	})
}

func (e *Engine) pass(ctx context.Context) (rollout.Decision, error) {
	s := &e.Snapshot
	s.NextTurn = e.NewTurnID()
	decision := rollout.Decide(*s, e.Now())
	readLease := slices.ContainsFunc(decision.Actions, e.needsLiveLease)
	e.vouched = nil

	// Rule 1. The Nodes were read before this pass began.
	if readLease {
		lease, err := e.API.GetLease(ctx)
		if err != nil {
			s.Live = rollout.Live{}
			return decision, fmt.Errorf("reading the reboot Lease: %w", err)
		}
		if versionOf(lease) != versionOf(s.Lease) {
			s.Lease, s.Live = lease, rollout.Live{}
			decision = rollout.Decide(*s, e.Now())
		}
	}

	s.Memory, s.Live = decision.Memory, rollout.Live{}
	var errs []error
	for _, action := range decision.Actions {
		switch err := e.perform(ctx, action); {
		case err == nil:
			e.Performed(action)
		case !errors.Is(err, ErrConflict):
			errs = append(errs, err)
		}
	}
	return decision, errors.Join(errs...)
}

// needsLiveLease leaves out writes to the Lease: one that succeeds proves that
// the Lease had not changed, which is all that a live read could show. It also
// stands for that read in the Node's write that follows at once.
func (e *Engine) needsLiveLease(action rollout.Action) bool {
	switch a := action.(type) {
	case rollout.WriteNode:
		return a.Before != e.vouched && a.Step != rollout.Taint // which only steers the scheduler
	case rollout.Evict, rollout.ListNodes:
		return true
	}
	return false
}

func versionOf(lease *cluster.Lease) string {
	if lease == nil {
		return ""
	}
	return lease.ResourceVersion
}

// perform never sends a write twice: after any failure it reads the object
// again, and the next pass decides anew (invariant 7).
func (e *Engine) perform(ctx context.Context, action rollout.Action) (err error) {
	s := &e.Snapshot
	switch a := action.(type) {
	case rollout.WriteLease:
		return e.writeLease(ctx, a)
	case rollout.WriteNode:
		return e.writeNode(ctx, a)
	case rollout.Evict:
		return e.evict(ctx, a)
	case rollout.ListNodes:
		if s.Live.Nodes, err = e.API.ListNodes(ctx); err != nil {
			return fmt.Errorf("listing nodes: %w", err)
		}
		s.Live.NodesListed = true
	case rollout.ListPods:
		pods, err := e.API.ListPods(ctx, a.Node)
		if err != nil {
			return fmt.Errorf("listing the pods of node %s: %w", a.Node, err)
		}
		if s.Live.Pods == nil {
			s.Live.Pods = map[string][]*cluster.Pod{}
		}
		s.Live.Pods[a.Node] = pods
	case rollout.CheckGates:
		s.Live.Gates = &rollout.GateAnswer{Asked: a.Prometheus, Closed: e.API.CheckGates(ctx, a.Prometheus)}
	case rollout.CheckReplacements:
		if s.Live.Replacements == nil {
			s.Live.Replacements = map[protocol.TurnID]error{}
		}
		s.Live.Replacements[a.Turn] = e.API.CheckReplacements(ctx, a.Pods)
	case rollout.FindWarning:
		s.Memory.NoteWarning(a, e.API.LastWarning(ctx, a.Namespace, a.Owner))
	case rollout.FindNode:
		if err := e.readNode(ctx, a.Slot.Node); err != nil {
			return err
		}
		if node := s.Node(a.Slot.Node); node == nil || string(node.UID) != a.Slot.UID {
			s.Memory.NoteGone(a)
		}
	}
	return nil
}

// evict reads the Node live, since an eviction has no precondition on it: a
// rival may have backed the turn out, and still hold its slot.
func (e *Engine) evict(ctx context.Context, evict rollout.Evict) error {
	if err := e.readNode(ctx, evict.Node); err != nil {
		return err
	}
	node := e.Snapshot.Node(evict.Node)
	if node == nil || !node.Cordoned || node.Turn == nil || node.Turn.ID != evict.Turn || node.Turn.Phase != protocol.Draining {
		return ErrConflict
	}
	e.Snapshot.Memory.NoteEvictions(evict, e.API.Evict(ctx, evict.Rules, evict.Pods))
	return nil
}

func (e *Engine) writeLease(ctx context.Context, write rollout.WriteLease) error {
	lease, err := e.API.WriteLease(ctx, write.Before, write.After)
	if err == nil {
		e.Snapshot.Lease, e.vouched = lease, e.Snapshot.Node(write.Slot.Node)
		return nil
	}
	lease, readErr := e.API.GetLease(ctx)
	if readErr == nil {
		e.Snapshot.Lease = lease
	}
	unchanged := lease != nil && versionOf(lease) == versionOf(write.Before)
	return fmt.Errorf("%s on the reboot Lease: %w", write.Step, verdict(err, readErr, unchanged))
}

func (e *Engine) writeNode(ctx context.Context, write rollout.WriteNode) error {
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
