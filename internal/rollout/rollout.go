// Package rollout decides what the coordinator does next. It has no client and
// no clock: Decide is a pure function, and docs/protocol.md is its specification.
package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// Snapshot is all that a decision rests on. Decide changes none of it.
type Snapshot struct {
	*cluster.State
	// Policy is the last good one, and PolicyErr says why it is not the present one.
	Policy    policy.Policy
	PolicyErr error

	// Stale says why part of State may be out of date. Nothing then goes forward.
	Stale   error
	Missing Missing

	Live   Live
	Memory Memory
	// NextTurn is an id that was never used.
	NextTurn protocol.TurnID
	// Self is the deciding coordinator's pod, whose namespace is Rota's.
	Self cluster.Key
}

// Missing lists the permissions that are lacking, each as a verb and a resource.
type Missing struct {
	Coordinator []string
	// Agent only explains an agent's silence, since one that runs as a host
	// unit does not use the service account.
	Agent []string
	// NoAgentRole means that the account lacks every one of them.
	NoAgentRole bool
}

// Live holds the answers to the reads that the previous decision asked for.
type Live struct {
	Nodes       []*cluster.Node
	NodesListed bool
	Pods        map[string][]*cluster.Pod // by node
	Gates       *GateAnswer
	// Replacements holds nil for a turn whose pods would all be admitted anew.
	Replacements map[protocol.TurnID]error
}

// GateAnswer is the answer to a CheckGates.
type GateAnswer struct {
	Asked policy.Prometheus
	// Closed says which gate is closed, or could not be evaluated.
	Closed error
}

// Decision is what to do now, and what to tell people.
type Decision struct {
	// Actions are independent of each other: one at most for the Lease, and one
	// for each Node. After any of them, decide again.
	Actions []Action
	Status  protocol.Status
	Memory  Memory
	// Wake is when time alone may change the decision. Zero means never.
	Wake time.Time
}

// decider is the scratch space of one decision.
type decider struct {
	Snapshot
	now time.Time
	out Decision

	// books is the Lease as the next write to it will leave it.
	books           *cluster.Lease
	blockedVersions protocol.Blocked
	// stops are the obstacles to admitting any node.
	stops []protocol.Condition
	// holders are the nodes that have a slot or an unfinished turn.
	holders []string
	// standing is the first obstacle of each node that has one, and also has the rest.
	standing map[string]protocol.Condition
	also     map[string][]protocol.Condition
	// lost are the committed slots whose Node has gone.
	lost []protocol.Slot
	// losing means that this decision has already given a node up as lost.
	losing bool
	// asked are the pods whose eviction this decision asks for.
	asked map[types.UID]bool
	// stalled are the holders that have run out of time.
	stalled []string
	// toGo counts the waiting nodes that can expect a turn in this roll.
	toGo int
	// admitting means that a node is about to get a slot; preparing, to be cordoned.
	admitting, preparing bool
	writingLease         bool

	// These are worked out once, when first needed.
	health         *health
	troubledAgents map[string]string
	windows        map[*policy.Group]*protocol.Condition
}

// Decide moves each turn one step, and admits a node if one may go.
func Decide(snapshot Snapshot, now time.Time) Decision {
	d := newDecider(snapshot, now)
	switch {
	case d.Lease == nil || d.Lease.Uninitialized:
		d.rebuild()
		d.admit()
	case d.Lease.Err != nil:
		d.admit()
	default:
		d.openBooks()
		d.moveTurns()
		d.admit()
		d.closeBooks()
		d.markPending()
	}
	d.describe()
	return d.out
}

func newDecider(snapshot Snapshot, now time.Time) *decider {
	d := &decider{
		Snapshot: snapshot,
		now:      now,
		out:      Decision{Memory: Memory{turns: map[protocol.TurnID]*progress{}, taintsResume: snapshot.Memory.taintsResume}},
		books:    new(cluster.Lease).Edit(),
		asked:    map[types.UID]bool{},
		windows:  map[*policy.Group]*protocol.Condition{},
		also:     map[string][]protocol.Condition{},
		standing: make(map[string]protocol.Condition, len(snapshot.AllNodes())),
	}
	if pause := d.pause(); pause != nil {
		d.stops = append(d.stops, *pause)
	}
	if d.Stale != nil {
		d.stops = append(d.stops, apiUnavailable(d.Stale))
	}
	if d.Lease != nil && d.Lease.Err != nil {
		d.stops = append(d.stops, unreadableLease(d.Self.Namespace, d.Lease.Err))
	}
	return d
}

// pause is the obstacle that both stops admission and backs turns out.
func (d *decider) pause() *protocol.Condition {
	switch {
	case len(d.Missing.Coordinator) > 0:
		return new(missingPermission("coordinator", d.Missing.Coordinator))
	case d.PolicyErr != nil:
		return new(invalidConfig(d.Self.Namespace, d.PolicyErr))
	case d.Policy.Paused:
		return new(pausedByPolicy(d.Self.Namespace))
	case d.leaseWish(protocol.KeyPaused).Set:
		return new(pausedByPerson(d.leaseWish(protocol.KeyPaused).Text))
	}
	return nil
}

func (d *decider) leaseWish(key string) protocol.UserAnnotation {
	if d.Lease == nil {
		return protocol.UserAnnotation{}
	}
	return d.Lease.UserAnnotation(key)
}

// reached reports whether a time has come, and if not asks to be woken for it.
func (d *decider) reached(t time.Time) bool {
	if !d.now.Before(t) {
		return true
	}
	if d.out.Wake.IsZero() || t.Before(d.out.Wake) {
		d.out.Wake = t
	}
	return false
}

// stamp is the time as records hold it.
func (d *decider) stamp() time.Time { return d.now.UTC().Truncate(time.Millisecond) }

func (d *decider) act(action Action) { d.out.Actions = append(d.out.Actions, action) }

// writeLease drops all but the first write, since they share one precondition.
// The next decision finds the others again.
func (d *decider) writeLease(write WriteLease) {
	if !d.writingLease {
		d.writingLease = true
		write.Before = d.Lease
		d.act(write)
	}
}
