package sim

// This file plays a team that runs one Job after another, and asks that none be disrupted.

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/protocol"
)

func (w *world) addJobs(name string) {
	w.addApp(&app{name: name, kind: job, runsLeft: oneOf(w, 1, 3, 30), runTime: oneOf(w, time.Minute, 4*time.Minute, 15*time.Minute, 100*time.Hour)})
}

// controlJobs starts the next Job once the last has ended, or has been evicted.
func (w *world) controlJobs(a *app) {
	if a.runsLeft > 0 && !slices.ContainsFunc(a.pods, func(p *pod) bool { return p.view.Active }) {
		a.runsLeft--
		w.createPod(a, 0, 0, nil)
	}
}

// hasWaited reports whether the machine has wanted its reboot for drain.maxWait.
func (m *machine) hasWaited() bool {
	return !m.needSince.IsZero() && m.now.Sub(m.needSince) >= m.settings.policy.Settings.Drain.MaxWait-time.Second
}

// mayAwaitPods reports whether the machine has a pod of a kind that can put its turn off.
func (m *machine) mayAwaitPods() bool {
	return slices.ContainsFunc(m.podsOn(m), func(p *pod) bool { return p.app.kind == job || p.app.surge || p.released() })
}

// judgeWait holds a node that shows no other reason than its pods to drain.maxWait. While the roll is halted, it is not they that put its turn off.
func (w *world) judgeWait(status protocol.NodeStatus, halted bool) {
	m := w.named(status.Name)
	if !w.calm || status.Reason != protocol.AwaitingPods || status.Phase != protocol.Idle || len(status.OtherReasons) > 0 {
		return
	}
	if m.awaitedIn != m.boot || halted {
		m.awaitedIn, m.awaitedSince = m.boot, w.now
	}
	if waited := w.now.Sub(m.awaitedSince); waited > w.settings.policy.Settings.Drain.MaxWait+time.Minute {
		w.violate("Ending: pods have put the turn of %s off for %s", m.name, waited)
	}
}

func (m *machine) turnsWorkAway() bool {
	return m.node != nil && slices.ContainsFunc(m.node.Taints, func(t corev1.Taint) bool { return t.Key == protocol.KeyWaiting })
}

// judgeTaint is asked as a node is tainted in a calm run.
func (w *world) judgeTaint(m *machine) {
	others := slices.DeleteFunc(slices.Clone(w.machines), func(o *machine) bool { return o == m || o.node == nil })
	open := slices.DeleteFunc(others, (*machine).turnsWorkAway)
	if len(open) == 0 || len(w.machines)-len(open) > w.mostHolders+w.deletedNodes() {
		w.violate("Serving: %s turns work away, with only %d of %d nodes left to take it", m.name, len(open), len(w.machines))
	}
}

func (w *world) deletedNodes() int {
	return len(slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.node != nil }))
}
