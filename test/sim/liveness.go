package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

const (
	// visitEvery is how often the person looks at status once the faults have stopped.
	visitEvery = 10 * time.Minute
	// patience outlasts the longest back-off, and a night outside the window.
	patience = 30 * time.Hour
)

func (m *machine) needsTurn() bool {
	return m.node != nil && (m.staged != "" || m.sentinel || m.node.UserAnnotation(protocol.KeyRequest).Set || m.node.UserAnnotation(protocol.KeyMaintenance).Set)
}

func (m *machine) inTurn() bool {
	return m.node != nil && m.node.Turn != nil && m.node.Turn.Phase != protocol.Done
}

func (w *world) statusOf(m *machine) protocol.NodeStatus {
	nodes := w.coordinators[0].status.Nodes
	if at := slices.IndexFunc(nodes, func(n protocol.NodeStatus) bool { return n.Name == m.name }); at >= 0 {
		return nodes[at]
	}
	return protocol.NodeStatus{Reason: protocol.NotManaged}
}

// checkObstacles is the first half of invariant 8: what a waiting node shows is true.
func (w *world) checkObstacles() {
	// A pass that the rate limit holds up has not published what it did.
	for c := w.coordinators[0]; w.Violation == "" && w.now.Before(c.throttled); {
		w.runUntil(c.throttled)
	}
	for _, m := range w.machines {
		if status := w.statusOf(m); (m.needsTurn() || m.inTurn()) && !w.isTrue(m, status.Reason) {
			w.violate("8: %s shows %s, which is not so: %s", m.name, status.Reason, status.Message)
		}
	}
}

// dependable leaves out a pod that keeps crashing, and one that was left on a host which has been told to reboot, or says that it has.
func (p *pod) dependable() bool {
	mayReboot := p.serving() && p.on.inTurn() && slices.Contains([]protocol.Phase{protocol.Rebooting, protocol.Verifying, protocol.Released}, p.on.node.Turn.Phase)
	return p.serving() && !p.released() && p.on.ordered == "" && !mayReboot && !p.app.broken[p.index]
}

func (a *app) lacksPods() bool {
	return len(slices.DeleteFunc(slices.Clone(a.pods), func(p *pod) bool { return !p.dependable() })) < a.replicas
}

func (w *world) isTrue(m *machine, reason protocol.Reason) bool {
	if slices.ContainsFunc(w.conditions, func(c *condition) bool {
		return (c.machine == m || c.everywhere) && slices.Contains(c.explains, reason)
	}) {
		return true
	}
	someMachine := func(is func(*machine) bool) bool { return slices.ContainsFunc(w.machines, is) }
	p, record := w.settings.policy, m.node.Turn
	switch reason {
	case protocol.AwaitingUpdate:
		return m.incoming != "" || m.agent.stalled || !m.up
	case protocol.UpToDate, protocol.UpdatesFailing, protocol.NoUpdateSource, protocol.Inhibited, protocol.HostError, protocol.Restoring, protocol.Restored: // the last word of an agent that has stopped
		return m.agent.stalled || !m.up
	case protocol.Queued:
		return len(w.holders()) > 0 || len(p.Groups) > 0 || someMachine((*machine).inTurn) || w.coordinators[0].askingPrometheus > 0
	case protocol.InProgress, protocol.AwaitingHook, protocol.VolumesAttached, protocol.Overdue, protocol.TurnReleased:
		return m.inTurn()
	case protocol.WorkloadsRecovering:
		// An eviction that a back-out cut short may still arrive. Nothing shows that a custom resource was scaled down.
		mayArrive := m.inTurn() && record.Phase == protocol.BackingOut && w.now.Sub(record.Since()) < 2*time.Minute
		return mayArrive || slices.ContainsFunc(w.apps, func(a *app) bool { return a.lacksPods() || a.kind == custom && !a.changed.IsZero() })
	case protocol.LastReadyPod:
		return slices.ContainsFunc(w.podsOn(m), func(p *pod) bool {
			return p.view.Ready && !slices.ContainsFunc(p.app.pods, func(other *pod) bool { return other.on != m && other.dependable() })
		})
	case protocol.ReplacementRefused:
		return slices.ContainsFunc(w.podsOn(m), func(p *pod) bool {
			return !w.wouldComeBack(p) || p.app.lacksPods() || !someMachine(func(o *machine) bool { return o.node != nil && o.node.Schedulable() && o.suits(p.app, p.index) })
		})
	case protocol.DisruptionBudget, protocol.DrainFailing:
		return slices.ContainsFunc(w.podsOn(m), func(p *pod) bool { return p.refusal() != "" || p.app.lacksPods() || !p.view.Active })
	case protocol.AwaitingPods:
		return m.mayAwaitPods()
	case protocol.NoRoom:
		return someMachine(func(o *machine) bool { return o != m && o.isFull() })
	case protocol.Paused:
		return w.lease.UserAnnotation(protocol.KeyPaused).Set
	case protocol.Cordoned:
		return m.node.Cordoned
	case protocol.NodeNotReady, protocol.AgentUnavailable:
		return !m.up || m.node.BootID != m.boot
	case protocol.ClusterUnhealthy:
		return someMachine(func(o *machine) bool { return o.node != nil && (!o.node.Schedulable() || o.controlPlane && o.inTurn()) })
	case protocol.BackOff:
		return record != nil && record.NotBefore.After(w.coordinators[0].engine.Now())
	case protocol.RecentlyBooted:
		return w.now.Sub(m.booted) < p.MinUptime+longestFault || m.agent.stalled || !m.up
	case protocol.VersionBlocked:
		return len(w.lease.Blocked()) > 0
	case protocol.VersionSuspect:
		return someMachine(func(o *machine) bool {
			return o.boots > 0 && (o.node == nil || !o.node.Ready || o.boots > 1 || o.reregistered) || o.node != nil && o.node.Turn != nil && o.node.Turn.MoveBack != nil
		})
	case protocol.VersionNotAllowed:
		return len(p.AllowedVersions) > 0 && (m.staged >= "4" || m.forgotVersion || m.lied)
	case protocol.Soaking:
		return p.Canary.Group != "" || p.Canary.SoakTime > 0
	case protocol.VersionTooNew:
		return p.MinVersionAge > 0
	case protocol.OutsideWindow:
		return len(p.Windows) > 0
	case protocol.AwaitingApproval:
		return p.Approval != policy.ApproveNone
	case protocol.Downgrade:
		return m.staged < m.running // each number is one digit
	case protocol.RebootLoop:
		return record != nil && record.NoOpReboots.Reboots > 1
	case protocol.NodeLost:
		return slices.ContainsFunc(w.holders(), func(slot protocol.Slot) bool {
			return !someMachine(func(o *machine) bool { return o.node != nil && string(o.node.UID) == slot.UID })
		})
	default:
		return false
	}
}

// finishRoll is the second half: a person who does what status says gets every node its turn.
func (w *world) finishRoll() {
	for len(w.conditions) > 0 {
		w.end(w.conditions[0])
	}
	w.calm, w.badVersion, w.mishap = false, "", "" // what follows is the person's doing too
	for _, m := range w.machines {
		m.restore()
	}
	w.tidyUp()
	w.reconcile()
	for deadline := w.now.Add(patience); w.Violation == ""; {
		if w.runUntil(w.now.Add(visitEvery)); w.rollIsOver() {
			w.runUntil(w.now.Add(patience)) // a first node is kept from its autoscaler for up to a day
			w.checkNothingLeft()
			return
		}
		w.followAdvice()
		if w.now.After(deadline) {
			w.violate("8: the roll never ends: %s", w.coordinators[0].status.Summary)
		}
	}
}

func (w *world) rollIsOver() bool {
	return w.lease != nil && len(w.holders()) == 0 && !slices.ContainsFunc(w.machines, func(m *machine) bool { return m.needsTurn() || m.inTurn() })
}

func (w *world) followAdvice() {
	for _, m := range w.machines {
		status := w.statusOf(m)
		if status.NeedsPerson {
			w.logf("PERSON sees %s %s: %s", m.name, status.Reason, status.Message)
			w.remedy(m, status)
		}
	}
}

func (w *world) remedy(m *machine, status protocol.NodeStatus) {
	switch status.Reason {
	case protocol.Paused:
		w.annotateLease(protocol.KeyPaused, "")
	case protocol.VersionBlocked:
		w.annotateLease(protocol.KeyBlocked, "")
	case protocol.VersionSuspect:
		for _, watch := range w.lease.Roll.Watches {
			if watch.Failed() {
				w.annotateLease(protocol.KeyRelease, string(watch.Turn))
			}
		}
		if m.node.Turn != nil && m.node.Turn.MoveBack != nil {
			w.truth(m.node.Turn.ID).released = true
			w.annotateLease(protocol.KeyRelease, string(m.node.Turn.ID))
		}
	case protocol.AwaitingApproval:
		w.approve()
	case protocol.Downgrade:
		if !w.settings.policy.AllowDowngrade { // another node may have asked for it already
			w.setPolicy(w.settings.policyText + "\nallowDowngrade: true")
		}
	case protocol.RebootLoop:
		m.annotate(protocol.KeyRequest, "once more")
	case protocol.Overdue, protocol.NodeLost, protocol.InvalidState:
		if status.Turn != "" {
			w.release(m.name)
		}
	case protocol.TurnReleased:
		if strings.Contains(status.Message, "uncordon it") {
			m.cordon(false)
		} else {
			m.shutDown()
		}
	case protocol.Cordoned, protocol.ClusterUnhealthy, protocol.WorkloadsRecovering, protocol.BackOff, protocol.LastReadyPod, protocol.ReplacementRefused, protocol.DisruptionBudget:
		for _, other := range w.machines {
			if other.node.Cordoned && (!other.inTurn() || !other.node.Turn.Marks.Cordon && other.node.Turn.Phase != protocol.Draining) {
				other.cordon(false)
			}
		}
	default:
	}
}

// release gives up the turn that holds a slot under this name.
func (w *world) release(name string) {
	for _, slot := range w.holders() {
		if slot.Node == name {
			w.truth(slot.Turn).released = true
			w.annotateLease(protocol.KeyRelease, string(slot.Turn))
			return
		}
	}
}
