package sim

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// turnTruth is what really happened to a turn, whatever its record now says.
// Each violation starts with the number of its invariant in docs/guarantees.md.
type turnTruth struct {
	// acceptedIn is the boot for which an accept reached the store under a grant.
	acceptedIn protocol.BootID
	backedOut  bool
	// ended is on the Node; released, that a person asked for that.
	ended, released bool
	rebooted        bool
}

func (w *world) truth(id turnID) *turnTruth {
	if w.turns[id] == nil {
		w.turns[id] = &turnTruth{}
	}
	return w.turns[id]
}

func describeSlots(slots slots) (text string) {
	for _, slot := range slots {
		text += fmt.Sprintf("[%s %s committed=%t rebuilt=%t]", slot.Node, slot.Turn, slot.Committed, slot.Rebuilt)
	}
	return text
}

func hasTurn(slots slots, id turnID) bool {
	return slices.ContainsFunc(slots, func(s protocol.Slot) bool { return s.Turn == id })
}

func (w *world) checkLeaseWrite(old slots, created bool) {
	now := w.holders()
	for _, slot := range now {
		if hasTurn(old, slot.Turn) || created {
			continue
		}
		m := w.named(slot.Node)
		if len(now) > w.mostHolders {
			w.violate("3: %d holders, where %d are allowed", len(now), w.mostHolders)
		}
		for _, other := range old {
			if peer := w.named(other.Node); peer.zone != m.zone || peer.controlPlane || m.controlPlane {
				w.violate("3: %s may not hold a slot beside %s", m.name, peer.name)
			}
		}
	}
	for _, slot := range old {
		if !hasTurn(now, slot.Turn) {
			w.checkFreed(slot)
			w.checkListed(slot)
		}
	}
	w.checkGrants()
}

// checkAdmission holds a coordinator to a fresh answer from Prometheus. A clock that has jumped can make an old one look fresh.
func (c *process) checkAdmission() {
	const freshFor = 10 * time.Second
	gated := c.engine.Snapshot.Policy.Settings.Gates.Prometheus.URL != ""
	if closedFor := c.passBegan.Sub(c.gateLastOpen); gated && c.gateClosed && !c.skewed && closedFor > freshFor {
		c.violate("%s admits a node, though a gate has been closed for %s", c.name, closedFor)
	}
}

func (w *world) checkFreed(slot protocol.Slot) {
	m, truth := w.named(slot.Node), w.truth(slot.Turn)
	gone := m.node == nil || string(m.node.UID) != slot.UID
	switch {
	case truth.released && (gone || truth.ended):
	case gone && (truth.ended || !slot.Committed || w.everContinued):
	case gone:
		w.violate("4: the committed slot of deleted %s is freed", m.name)
	case !truth.ended:
		w.violate("4: the slot of %s is freed before turn %s has ended on the Node", m.name, slot.Turn)
	case m.ordered == slot.Turn:
		w.violate("4: the slot of %s is freed while its reboot is still to come", m.name)
	}
}

// checkListed is what the history rests on: the write that frees a slot lists its turn, once.
func (w *world) checkListed(slot protocol.Slot) {
	others := slices.DeleteFunc(slices.Clone(w.lease.Roll.Ended), func(r protocol.TurnRecord) bool { return r.ID == slot.Turn })
	if listed := len(w.lease.Roll.Ended) - len(others); listed != 1 {
		w.violate("True: turn %s has ended, and is listed %d times for the history", slot.Turn, listed)
	}
}

func (w *world) checkGrants() {
	for _, m := range w.machines {
		if w.lease == nil || m.node == nil || m.node.Turn == nil || m.node.Turn.Phase != protocol.Rebooting {
			continue
		}
		if !slices.ContainsFunc(w.holders(), func(s protocol.Slot) bool { return s.Turn == m.node.Turn.ID && s.Committed }) {
			w.violate("2: %s has a grant and no committed slot", m.name)
		}
	}
}

func (w *world) checkNodeWrite(by string, m *machine, old *cluster.Node) {
	node, record := m.node, m.node.Turn
	if old.Cordoned && !node.Cordoned && !m.cordonedByRota {
		w.violate("6: Rota lifts a cordon of %s that it did not set", m.name)
	}
	if old.Cordoned != node.Cordoned {
		m.cordonedByRota = node.Cordoned
		m.noteCordon()
	}
	if !old.Cordoned && node.Cordoned && !record.Marks.Cordon {
		w.violate("6: %s is cordoned with no claim", m.name)
	}
	if w.calm && m.turnsWorkAway() && !old.HasTaint(cluster.Waiting) {
		w.Reached["event waits for a Job"]++
		w.judgeTaint(m)
	}
	for _, p := range w.podsOn(m) {
		p.intended = p.intended || record != nil && slices.Contains(record.Baseline.Surges, string(p.view.UID))
	}
	if w.checkRepair(m, old); record == nil || old.Turn != nil && old.Turn.ID == record.ID && old.Turn.Phase == record.Phase {
		return
	}
	w.logf("%s: %s %s %s, cordoned %t", by, m.name, record.ID, record.Phase, node.Cordoned)
	w.Reached["phase "+string(record.Phase)]++
	truth := w.truth(record.ID)
	truth.ended = truth.ended || record.Phase.Ended()
	switch record.Phase {
	case protocol.BackingOut:
		if truth.backedOut = true; m.ordered == record.ID {
			w.violate("1: turn %s is backed out while %s is going down", record.ID, m.name)
		}
	case protocol.Rebooting:
		w.checkGrant(m)
	case protocol.Settling:
		if truth.rebooted = true; m.boot == record.BootID && record.Maintenance == nil {
			w.violate("1: %s is back in service without having rebooted", m.name)
		}
	default:
	}
	if old.Cordoned && !node.Cordoned && m.ordered != "" && m.up && m.ordered == record.ID {
		w.violate("5: %s is uncordoned while its reboot is still to come", m.name)
	}
}

func (w *world) checkDrained(m *machine) {
	for _, p := range w.podsOn(m) {
		if p.app.kind != daemonSet && (!m.node.UserAnnotation(protocol.KeySkipDrain).Set || m.node.Turn.Maintenance != nil) {
			w.violate("5: %s may go down under pod %s", m.name, p.view.Name)
		}
	}
}

func (w *world) checkGrant(m *machine) {
	w.checkGrants()
	w.checkDrained(m)
	if m.node.BootID == m.boot && m.staged == "" && !m.sentinel && !m.lied && !m.node.UserAnnotation(protocol.KeyRequest).Set {
		w.violate("1: %s is granted a reboot that nothing asks for", m.name)
	}
	if w.calm {
		w.judgeGrant(m)
	}
}

func (w *world) checkReport(m *machine, old *cluster.Node) {
	report, record := m.node.Report, m.node.Turn
	if report.Accepted != "" && (old.Report == nil || old.Report.Accepts != report.Accepts) &&
		record != nil && record.ID == report.Accepted && record.Phase == protocol.Rebooting && record.BootID == m.boot {
		w.logf("%s: accepts %s", m.name, record.ID)
		w.truth(record.ID).acceptedIn, m.accepted = m.boot, record.ID
	}
}

func (w *world) checkCall(m *machine) {
	switch truth := w.truth(m.accepted); {
	case truth.acceptedIn != m.boot:
		w.violate("1: %s is rebooted with no accept for this boot", m.name)
	case truth.backedOut:
		w.violate("1: %s is rebooted for turn %s, which was backed out", m.name, m.accepted)
	}
	m.ordered = m.accepted
}

func (w *world) checkEviction(p *pod) {
	if len(p.object.OwnerReferences) == 0 && p.app.kind != deployment {
		w.violate("5: bare pod %s is evicted", p.view.Name)
	}
	if p.app.deleted {
		w.Reached["event evicts an orphan"]++
	}
	if w.calm && p.app.kind == job && !p.on.hasWaited() {
		w.violate("Serving: %s is evicted before it has finished", p.view.Name)
	}
	if w.calm {
		w.judgeServing(p)
	}
}

func (w *world) checkShutdown(m *machine) {
	var down int
	for _, other := range w.machines {
		if !other.up && !other.crashed && !w.truth(other.accepted).released {
			down++
		}
	}
	if !w.calm {
		return
	}
	if w.judgeShutdown(m); down > w.mostHolders || !m.node.Cordoned {
		w.violate("3: %s goes down, cordoned %t, with %d down in all", m.name, m.node.Cordoned, down)
	}
}

// checkNothingLeft is for the end of a run.
func (w *world) checkNothingLeft() {
	w.checkNoPodLeft()
	for _, m := range w.machines {
		if m.node == nil { // the cloud has reclaimed it
			continue
		}
		_, excluded := m.node.Labels[corev1.LabelNodeExcludeBalancers]
		if excluded || m.node.Labels[protocol.KeyHook] != "" || len(m.node.Taints) > 0 || m.node.Annotations[protocol.KeyWaiting] != "" || m.node.Annotations["karpenter.sh/do-not-disrupt"] != "" {
			w.violate("6: %s is left with a mark: %v %v %v", m.name, m.node.Labels, m.node.Annotations, m.node.Taints)
		}
	}
}
