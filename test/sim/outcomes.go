package sim

// This file judges the five outcomes of docs/guarantees.md. It goes by the world's truth and by
// what people are shown, and uses none of Rota's rules. Apart from True, the outcomes are judged in
// calm runs only: once a fault or a person's command has struck, no loss can be laid on Rota alone.

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

// inFlight is the longest that an eviction takes to arrive. A change within it comes too late for any drain to see.
const inFlight = 16 * time.Second

// noteHealth keeps the time since which an app has lacked pods. One that keeps crashing does not make it whole.
func (w *world) noteHealth(a *app) {
	var healthy int
	for _, p := range a.pods {
		if p.view != nil && p.serving() && !a.broken[p.index] {
			healthy++
		}
	}
	switch {
	case healthy >= a.replicas && !a.shortSince.IsZero():
		a.wasShort, a.shortSince, a.lostTo = [2]time.Time{a.shortSince, w.now}, time.Time{}, ""
	case healthy >= a.replicas || !a.shortSince.IsZero():
	case a.wasShort[1].Equal(w.now): // it was whole for no time at all, as in a rollout, which no watch need show
		a.shortSince = a.wasShort[0]
	default:
		a.shortSince = w.now
	}
}

// judgeServing is asked as a pod is evicted.
func (w *world) judgeServing(p *pod) {
	a, drain := p.app, w.settings.policy.Settings.Drain
	// A pod that is starting, or keeps crashing, may get ready while its eviction is on the way.
	readyTooLate := p.readied.After(p.asked) || a.crashes && w.now.Sub(time.Unix(p.view.Crashed, 0)) < inFlight
	if !p.serving() || readyTooLate || a.replicas == 0 || w.now.Sub(a.changed) < inFlight {
		return
	}
	w.judgeSurge(p)
	chosen := drain.Degraded == policy.Evict && (!a.shortSince.IsZero() || w.someoneDrainedANode())
	waitedOut := !a.shortSince.IsZero() && w.now.Sub(a.shortSince) >= drain.MaxWait-time.Second
	switch {
	case chosen, p.released() && a.serving() > 1:
	case !w.wouldComeBack(p):
		w.violate("Serving: %s is evicted, though its replacement cannot come", p.view.Name)
	case a.replicas > 1 && a.serving() == 1 && !waitedOut && w.movesOneAtATime(p):
		w.violate("Serving: %s loses its last ready pod", a.name)
	case a.kind == custom && a.neverReady && a.lostTo != "" && w.truth(a.lostTo).ended && !w.truth(a.lostTo).released && a.serving() > 1 && w.truth(a.lostTo).rebooted:
		w.violate("Serving: %s loses another member, while the one that an earlier turn took is not back", a.name)
	}
	if p.on.node.Turn != nil {
		a.lostTo = p.on.node.Turn.ID
	}
}

func (w *world) someoneDrainedANode() bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.drainedByHand })
}

// wouldComeBack is false only for what shows before the eviction. Nothing shows that a new pod will fail where none has yet.
func (w *world) wouldComeBack(p *pod) bool {
	a := p.app
	stuck := func(other *pod) bool {
		created := other.object.CreationTimestamp.Time
		return other.on != nil && other.view.Active && !other.view.Ready && !other.canServe() && (!created.After(epoch) || w.now.Sub(created) > inFlight)
	}
	takes := func(m *machine) bool {
		return m.suits(a, p.index) && (m == p.on || !a.apart || !slices.ContainsFunc(a.pods, func(other *pod) bool { return other.on == m && other.view.Active }))
	}
	switch {
	case !slices.ContainsFunc(w.machines, takes):
		return false
	case w.badVersion != "": // the pod that is stuck may be so only where it is now
		return true
	case a.ordered && slices.ContainsFunc(a.pods, func(other *pod) bool { return other.index < p.index && stuck(other) && !a.neverReady }):
		return false
	}
	return a.kind != statefulSet || !a.badRevision || p.revision > 0 ||
		!slices.ContainsFunc(a.pods, func(other *pod) bool { return other.revision > 0 && stuck(other) })
}

// movesOneAtATime reports whether the app's own spec lets one of its pods run off a pod's machine while that pod still runs.
func (w *world) movesOneAtATime(p *pod) bool {
	a := p.app
	for index := range a.replicas {
		if sibling := a.at(index); sibling != nil && sibling.on != nil && sibling.on != p.on {
			return true
		}
		if !a.together && slices.ContainsFunc(w.machines, func(m *machine) bool { return m != p.on && m.node != nil && !m.node.Terminating && m.suits(a, index) }) {
			return true
		}
	}
	return false
}

// judgeShutdown counts the members of the quorum, and of the group with a limit of its own, that are out.
func (w *world) judgeShutdown(m *machine) {
	_, group := w.settings.policy.GroupOf(m.node.Labels)
	for _, other := range w.machines {
		if other == m || other.crashed { // a crash may come after the grant
			continue
		}
		switch _, its := w.settings.policy.GroupOf(other.node.Labels); {
		case m.controlPlane && other.controlPlane && !other.up:
			w.violate("Serving: %s goes down while %s, of the same quorum, is down", m.name, other.name)
		case group != nil && its == group && group.MaxUnavailable != nil && (!other.up && !w.truth(other.accepted).released || other.drainedByHand):
			w.violate("Serving: %s goes down while %s is out, in a group that allows one", m.name, other.name)
		}
	}
	if slices.ContainsFunc(m.attached, func(name string) bool { return name != "left-over" }) && !slices.ContainsFunc(w.apps, func(a *app) bool { return !a.changed.IsZero() }) {
		w.violate("Serving: %s goes down with the volume of an evicted pod attached", m.name)
	}
}

// judgeGrant is asked as a reboot is granted.
func (w *world) judgeGrant(m *machine) {
	if m.staged != "" && m.staged == w.badVersion {
		w.judgeContained(m)
	}
	for _, other := range w.machines {
		if other == m || other.node == nil || other.booted.Before(epoch) && other.needSince.IsZero() {
			continue
		}
		// Hosts that name no version and share an OS take the same updates.
		approval, sameUpdate := w.settings.policy.Approval, m.noEngine == other.noEngine && (m.noEngine || m.staged == other.running)
		if w.approvals == 0 && other.turnEnded() && (approval == policy.ApproveEveryNode || approval == policy.ApproveFirstNode && sameUpdate) {
			w.violate("Contained: %s follows %s with no approval", m.name, other.name)
		}
		_, group := w.settings.policy.GroupOf(m.node.Labels)
		_, its := w.settings.policy.GroupOf(other.node.Labels)
		equal := !w.untidy && group == its && m.controlPlane == other.controlPlane && m.noEngine == other.noEngine && !w.mayNeedAPerson() && !other.mayAwaitPods() &&
			(other.node.Turn == nil || other.node.Turn.Failures == 0 && !other.inTurn())
		if equal && m.booted.After(epoch) && !other.needSince.IsZero() && other.needSince.Before(m.lastAdmitted) && w.settings.policy.MinVersionAge+w.settings.policy.Canary.SoakTime == 0 {
			w.violate("Fair: %s goes again, while %s has waited all along", m.name, other.name)
		}
	}
	m.admitted = m.node.Turn.Times[protocol.Preparing]
}

// turnEnded reports whether the machine has been rebooted by a turn that ended well.
func (m *machine) turnEnded() bool {
	return m.node.Turn != nil && m.node.Turn.Outcome == protocol.OutcomeRebooted
}

// judgeStatus compares status and plan with a world that is at rest.
func (w *world) judgeStatus() {
	c := w.coordinators[0]
	if w.blind || w.denied || w.lease == nil {
		return
	}
	for _, m := range w.machines {
		if m.node == nil {
			continue
		}
		status := w.statusOf(m)
		if status.Reason == protocol.UpToDate && !m.node.Ready {
			w.violate("True: %s is down, and shows as up to date", m.name)
		}
		limit := w.settings.policy.Settings.Drain.Timeout + time.Minute
		if m.inTurn() && m.node.Turn.PodTest != nil { // the pod that it hands over has its own time to get ready
			limit += w.settings.policy.Settings.Recovery.Timeout
		}
		if w.calm && status.Phase == protocol.Draining && w.now.Sub(status.Since) > limit && !status.NeedsPerson {
			w.violate("True: the drain of %s is stuck, and status asks for nobody", m.name)
		}
	}
	if !w.calm || len(w.holders()) > 0 {
		return
	}
	for _, turn := range rollout.Plan(c.engine.Snapshot, w.now).Turns {
		m := w.named(turn.Node)
		if m.plannedToStay = !turn.Goes; !turn.Goes {
			continue
		}
		if status := w.statusOf(m); status.NeedsPerson && status.Reason != protocol.BackOff && status.Reason != protocol.AwaitingApproval {
			w.violate("True: plan shows %s going, and status shows %s", m.name, status.Reason)
		}
		for _, p := range w.podsOn(m) {
			flagged := slices.ContainsFunc(turn.Pods, func(planned rollout.PlannedPod) bool { return planned.Name == p.view.Name && planned.Budget != "" })
			if refused := p.refusal() != ""; refused != flagged {
				w.violate("True: plan shows %s going, and its pod %s as blocked: %t, but its eviction would be refused: %t", m.name, p.view.Name, flagged, refused)
			}
		}
	}
}

// runUnattended lets a calm world run with nobody but someone who approves, and who releases a node that is overdue.
func (w *world) runUnattended() {
	defer w.judgeBlocks()
	if w.mayNeedAPerson() {
		w.judgeHalt()
		return
	}
	w.Reached["event runs unattended"]++
	for deadline := w.now.Add(patience); w.Violation == "" && !w.rollIsOver(); w.runUntil(w.now.Add(visitEvery)) {
		if w.coordinators[0].status.Checkpoint != nil {
			w.approve()
		}
		if w.mayNeedAPerson() { // because of a mishap since
			return
		}
		if w.now.After(deadline) {
			w.violate("Ending: nothing is in the way, but the roll never ends: %s", w.coordinators[0].status.Summary)
		}
	}
}

// judgeHalt runs a world that may be stuck for long enough to see a wait end. If plan shows no node going, none may.
func (w *world) judgeHalt() {
	noneGoes := len(w.holders()) == 0 && !slices.ContainsFunc(w.machines, func(m *machine) bool { return m.needsTurn() && !m.plannedToStay })
	// Jobs come and go, and so make room on a full node.
	tight := slices.ContainsFunc(w.machines, func(m *machine) bool { return m.room > 0 })
	atRest := !slices.ContainsFunc(w.apps, func(a *app) bool { return a.crashes || a.kind == job && tight || w.now.Sub(a.changed) < 10*time.Minute })
	for _, m := range w.machines {
		if w.statusOf(m).Reason == protocol.Overdue && w.badVersion != "" {
			w.release(m.name)
		}
	}
	began := w.now
	w.runUntil(began.Add(time.Hour))
	if noneGoes && atRest && slices.ContainsFunc(w.machines, func(m *machine) bool { return m.admitted.After(began) }) {
		w.violate("True: plan showed no node going, but one was rebooted")
	}
}

func (w *world) approve() {
	w.approvals++
	w.annotateLease(protocol.KeyApprove, "true")
}
