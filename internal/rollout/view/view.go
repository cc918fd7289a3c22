// Package view holds what a decision is made from, and answers the questions
// about it that several parts of a decision ask.
package view

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// Snapshot is what the coordinator knows of the cluster. A decision changes none of it.
type Snapshot struct {
	*cluster.State
	// Policy is the last valid policy. PolicyErr says why the ConfigMap does not hold one now.
	Policy    policy.Policy
	PolicyErr error
	// Stale says why part of State may be out of date. No turn goes forward while it is set.
	Stale   error
	Missing Missing

	Live    Live
	Answers map[action.ProbeKey]action.Answer
	// Surge is the last answer to CheckSurge, or nil. Decisions read it through [View.SurgeSetup].
	Surge *cluster.SurgeSetup
	// Evicting holds, for each turn, the evictions that have been sent and not yet answered.
	Evicting map[protocol.TurnID]action.Evict
	// Failures are the actions whose last try failed.
	Failures []action.Failure

	// FleetLockAsked holds when each client last asked this coordinator's FleetLock endpoint for a reboot. Only status goes by it.
	FleetLockAsked map[cluster.FleetLockID]time.Time

	// Recorded holds those of the Lease's ended turns that the history is known to have.
	Recorded map[protocol.TurnID]bool

	// NextTurn is an id that no turn has had, with or without a suffix.
	NextTurn protocol.TurnID
	// Self is the deciding coordinator's pod, whose namespace is Rota's.
	Self cluster.Key
}

// Missing lists the permissions that Rota lacks, each as a verb and a resource.
type Missing struct {
	Coordinator []string
	// Agent serves only to explain an agent's silence, since an agent that runs
	// as a host unit does not use the service account.
	Agent []string
	// NoAgentRole means that the agent's account lacks every permission.
	NoAgentRole bool
}

// Live holds the results of the live reads that the previous decision asked for.
// They are good for one decision only.
type Live struct {
	Nodes       []*cluster.Node
	NodesListed bool
	Pods        map[string][]*cluster.Pod // by node
}

// View is a snapshot at the time of one decision.
type View struct {
	*Snapshot
	*action.Clock
	// readSurge means that the decision has depended on Surge.
	readSurge *bool
	// displaced is filled when it is first asked.
	displaced *map[string][]Displaced
}

// New returns the view of a snapshot at a time.
func New(snapshot Snapshot, now time.Time) View {
	return View{&snapshot, action.NewClock(now), new(bool), new(map[string][]Displaced)}
}

// At returns the view of the same snapshot at another time. What is waited for in it wakes no coordinator.
func (v View) At(t time.Time) View {
	v.Clock = action.NewClock(t)
	return v
}

// Settings gives the policy's settings for a node, or those of its group.
func (v View) Settings(node *cluster.Node) *policy.Settings { return v.Policy.SettingsOf(node.Labels) }

// Deadline is when patchWithin ends for a need that began at a time. It reports false if there is none.
func (v View) Deadline(needSince time.Time) (_ time.Time, has bool) {
	return needSince.Add(v.Policy.PatchWithin), v.Policy.PatchWithin > 0 && !needSince.IsZero()
}

// Time gives a moment for a message, in the policy's zone.
func (v View) Time(t time.Time) string { return phrase.Time(t, v.Policy.TimeZone) }

// Answer gives the last answer to a probe, or nil if there is none or it is older than maxAge.
func (v View) Answer(probe action.Probe, maxAge time.Duration) *action.Answer {
	answer, found := v.Answers[probe.Key()]
	if !found || v.Now().Sub(answer.Asked) > min(maxAge, action.MaxAnswerAge) {
		return nil
	}
	return &answer
}

// BackedOff reports whether an action has failed, and is not yet due to be tried again.
func (v View) BackedOff(a action.Action) bool {
	return slices.ContainsFunc(v.Failures, func(f action.Failure) bool { return f.Covers(a) && !v.Reached(f.RetryAt()) })
}

// LeaseAnnotation reads a key that a person sets on the reboot Lease.
func (v View) LeaseAnnotation(key string) protocol.UserAnnotation {
	if v.Lease == nil {
		return protocol.UserAnnotation{}
	}
	return v.Lease.UserAnnotation(key)
}

// Pause is the condition that both stops admission and backs turns out, or nil.
func (v View) Pause() *protocol.Condition {
	switch pauses := v.Lease.Pauses(); {
	case len(v.Missing.Coordinator) > 0:
		return new(MissingPermission("coordinator", v.Missing.Coordinator))
	case v.PolicyErr != nil:
		return new(protocol.NewCondition(protocol.InvalidConfig, "No node gets a turn until the policy in ConfigMap %s/%s is corrected: %s.",
			v.Self.Namespace, protocol.ConfigMapName, phrase.Clause(v.PolicyErr.Error())))
	case v.Policy.Paused:
		return new(protocol.NewCondition(protocol.Paused, "The policy says `paused: true`; change that in ConfigMap %s/%s to go on.", v.Self.Namespace, protocol.ConfigMapName))
	case len(pauses) > 0:
		return new(protocol.NewCondition(protocol.Paused, "Rota is paused%s; go on with `kubectl rota resume`.", protocol.Parenthesize(pauses.Describe(v.Policy.TimeZone))).EndingAt(pauses.End()))
	}
	return nil
}

// APIUnavailable is the condition of a snapshot that is stale, or nil.
func (v View) APIUnavailable() *protocol.Condition {
	if v.Stale == nil {
		return nil
	}
	return new(protocol.NewCondition(protocol.APIUnavailable, "No turn goes forward while the coordinator cannot %s; it keeps trying, so check the API server.",
		phrase.Clause(v.Stale.Error())))
}

// MissingPermission is the condition of a program that lacks these permissions.
func MissingPermission(program string, missing []string) protocol.Condition {
	return protocol.NewCondition(protocol.MissingPermission, "The %s may not %s; apply Rota's manifests again, or grant that to its service account.",
		program, phrase.List(missing))
}

// AgentDaemonSet returns the DaemonSet of Rota's agents, or nil if they run only as host units.
func (v View) AgentDaemonSet() *cluster.DaemonSet {
	return v.DaemonSets.Get(cluster.Key{Namespace: v.Self.Namespace, Name: "rota-node-agent"})
}
