package sim

// This file has the ways in which an update can be bad, the mishaps that only look like that, and the judge of Contained.

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

// badness is the way in which a bad version fails.
type badness string

const (
	rollsBack         badness = "rolls back"
	breaksDaemons     badness = "breaks daemons"
	neverBoots        badness = "never boots"
	fallsBackLater    badness = "falls back later"
	breaksPods        badness = "breaks pods"
	breaksPodsOfAPool badness = "breaks the pods of one pool"
	diesLater         badness = "dies later"
	diesAndIsDeleted  badness = "dies and is deleted"
)

var badnesses = []badness{rollsBack, breaksDaemons, neverBoots, fallsBackLater, breaksPods, breaksPods, breaksPodsOfAPool, diesLater, diesAndIsDeleted}

// mishap strikes one node soon after it has taken a good version.
type mishap string

const (
	spotReclaimed mishap = "a spot node is reclaimed"
	hardwareFault mishap = "one node of a large fleet breaks"
)

// largeFleet is so many nodes that a person would not blame their version for one that fails.
const largeFleet = 22

func updateEvents() (events []string) {
	for _, kind := range badnesses {
		events = append(events, "has a version that "+string(kind))
	}
	return append(slices.Compact(events), string(spotReclaimed), string(hardwareFault), "moves pods back")
}

func (m *machine) runsBadVersion() bool { return m.badVersion != "" && m.running == m.badVersion }

// breaks reports whether the machine's version keeps an app's pods from getting ready.
func (m *machine) breaks(a *app) bool {
	if a.kind == daemonSet {
		return m.runsBadVersion() && m.badness == breaksDaemons
	}
	return m.runsBadVersion() && (m.badness == breaksPods || m.badness == breaksPodsOfAPool && m.pool == "b")
}

// failLater is called as a machine boots a new version.
func (m *machine) failLater() {
	after := func(fail func()) { m.after(m.between(20*time.Second, 6*time.Minute), m.during(fail)) }
	switch {
	case m.runsBadVersion():
		m.Reached["event has a version that "+string(m.badness)]++
		after(m.failOnBadVersion)
	case m.mishap == spotReclaimed && len(m.machines) > 1 || m.mishap == hardwareFault && m.count(m.running) == largeFleet:
		mishap := m.mishap
		m.mishap = ""
		m.after(5*time.Minute, m.during(func() { m.suffer(mishap) }))
	}
}

func (w *world) count(running version) int {
	return len(slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.running != running }))
}

func (m *machine) failOnBadVersion() {
	switch {
	case !m.runsBadVersion(): // a person has had it repaired
	case m.badness == fallsBackLater:
		m.running, m.staged = oldVersion, ""
		m.crash()
		m.soon(time.Minute, m.start)
	case m.badness == diesLater || m.badness == diesAndIsDeleted:
		m.crash()
		if m.badness == diesAndIsDeleted {
			m.after(3*time.Minute, m.deleteIfDown)
		}
	}
}

// suffer strikes only a node that has ended its turn. Within its turn, any loss halts the roll.
func (m *machine) suffer(mishap mishap) {
	if m.inTurn() {
		return
	}
	m.Reached["event "+string(mishap)]++
	if m.lost = true; mishap == hardwareFault {
		m.crash()
		return
	}
	m.editNode(func(n *corev1.Node) {
		n.Spec.Taints = append(slices.Clip(n.Spec.Taints), corev1.Taint{Key: "aws-node-termination-handler/spot-itn", Effect: corev1.TaintEffectNoSchedule})
	})
	m.after(2*time.Minute, func() {
		if m.lost {
			m.crash()
			m.after(time.Minute, m.deleteIfDown)
		}
	})
}

// crash takes the machine down for good, unless something starts it again.
func (m *machine) crash() {
	m.logf("%s: crashes", m.name)
	m.crashed = true
	for _, p := range m.podsOn(m) {
		p.app.changed = m.now.Add(time.Minute) // until then, its pods still show as ready
	}
	m.powerOff()
	for _, a := range m.apps {
		m.noteHealth(a)
	}
}

func (m *machine) deleteIfDown() {
	if !m.up && m.node != nil {
		m.deleteNode()
		m.cordonedByRota = false
	}
}

// restore is a person bringing back a machine that has died or been taken away.
func (m *machine) restore() {
	if m.lost = false; m.node == nil {
		m.register()
	}
	m.editNode(func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoSchedule })
	})
	m.start()
}

// hadFailedVisibly reports whether, by a time, the API had shown for a moment that the machine failed on the bad version.
func (m *machine) hadFailedVisibly(by time.Time) bool {
	switch {
	case !m.crashed || m.badVersion == "":
		return false
	case m.node == nil:
		return m.settings.policy.OnNodeLost == policy.Halt // the other choice is to go on after one such loss
	}
	return !m.node.Ready && by.After(m.notReadySince) || m.up && m.node.Report.BootID == m.boot && m.now.Sub(m.booted) > inFlight
}

// judgeContained is asked as a node is granted the bad version.
func (w *world) judgeContained(m *machine) {
	w.badGrants++
	decided := w.coordinators[0].passBegan // the rate limit may have held the write up since
	_, group := w.settings.policy.GroupOf(m.node.Labels)
	for _, other := range w.machines {
		if other == m || !other.tookBadVersion {
			continue
		}
		var its *policy.Group
		if other.node != nil {
			_, its = w.settings.policy.GroupOf(other.node.Labels)
		}
		switch {
		case w.badness == rollsBack || w.badness == breaksDaemons || w.badness == neverBoots:
			w.violate("Contained: a second node, %s, is granted the bad version", m.name)
		case other.hadFailedVisibly(decided) && w.badGrants < largeFleet-2 && !w.truth(other.accepted).released:
			w.violate("Contained: %s is granted the bad version, after %s has failed on it", m.name, other.name)
		case its == group && m.controlPlane == other.controlPlane && !w.untidy && m.hadMovablePod && other.breaks(&app{}) && m.breaks(&app{}):
			w.violate("Contained: %s is granted a version on which the pods that it had would not run on %s", m.name, other.name)
		}
	}
	m.tookBadVersion = true
}

// noteCordon records whether the machine has a pod that could show what a version does to pods.
func (m *machine) noteCordon() {
	m.hadMovablePod = slices.ContainsFunc(m.podsOn(m), func(p *pod) bool {
		return p.app.kind != daemonSet && p.app.storage != localVolume && p.serving() && p.app.shortSince.IsZero()
	})
}

// judgeBlocks is asked of a calm world that has been left alone for long enough.
func (w *world) judgeBlocks() {
	blocked := w.lease.Blocked().Has(protocol.Release{OS: "flatcar", Version: newVersion})
	movedBack := slices.ContainsFunc(w.machines, func(m *machine) bool { return m.node != nil && m.node.Turn != nil && m.node.Turn.MoveBack != nil })
	if movedBack {
		w.Reached["event moves pods back"]++
	}
	switch {
	case blocked && w.badVersion == "":
		w.violate("Contained: the good version is blocked")
	case !blocked && w.badness == fallsBackLater && slices.ContainsFunc(w.machines, func(m *machine) bool { return m.crashed }):
		w.violate("Contained: a node has fallen back, but the version is not blocked")
	case blocked && w.badness == breaksPods && !w.untidy && w.count(w.badVersion) == 1:
		for _, a := range w.apps {
			if a.storage != localVolume && a.lacksPods() {
				w.violate("Contained: the version is blocked, but %s is not whole again", a.name)
			}
		}
	}
}
