package sim

// This file makes a world as untidy as real clusters are, and says what that leaves for a person to do.

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Events names the things that people do to an ordinary cluster.
func Events() []string {
	return append(updateEvents(), "scales", "rolls out", "relabels a pool", "drains a node", "leaves a volume attached", "asks over days", "has short windows", "runs unattended",
		"detach", "reattach", "end-surge", "evicts an orphan", "waits for a Job", "hands a node over")
}

// addRandomApp adds an app of any shape, and what its owner does to it during the roll.
func (w *world) addRandomApp(name string) {
	a := &app{name: name, kind: oneOf(w, deployment, deployment, statefulSet, custom), replicas: 1 + w.rand.IntN(3), warmUp: w.between(0, 40*time.Second)}
	a.shape, a.alwaysAllow = oneOf(w, allowsAll, allowsAll, allowsOne), w.chance(0.3)
	a.ordered = a.kind == statefulSet && w.chance(0.6)
	if a.kind != deployment {
		a.storage = oneOf(w, noVolume, attachedVolume, localVolume)
	}
	a.surge, a.recreate = w.chance(0.1) || a.kind == deployment && w.chance(0.4), a.kind == deployment && w.chance(0.1)
	if !w.untidy {
		w.addApp(a)
		return
	}

	if w.chance(0.3) {
		a.pool = pick(w, w.machines).pool
	}
	a.together = a.storage != localVolume && w.chance(0.15)
	a.apart = !a.together && w.chance(0.3)
	if w.chance(0.2) {
		a.shape = oneOf(w, opensOnCordon, opensOnCordon, allowsNone, doubled)
	}
	if w.chance(0.1) {
		a.warmUp = w.between(time.Minute, 150*time.Second)
	}
	w.addApp(a)

	switch w.rand.IntN(10) {
	case 0, 1:
		a.broken, a.crashes = map[int]bool{w.rand.IntN(a.replicas): true}, w.chance(0.4)
		for _, p := range a.pods {
			if a.broken[p.index] && p.on != nil {
				w.run(p)
			}
		}
	case 2:
		a.neverReady = true
	case 3, 4:
		w.soon(6*time.Minute, func() { w.editApp(a, "scales", func() { a.replicas = 1 + w.rand.IntN(4) }) })
	case 5, 6:
		if a.kind != custom {
			w.soon(6*time.Minute, func() { w.editApp(a, "rolls out", func() { a.revision, a.badRevision = 1, w.chance(0.4) }) })
		}
	case 7:
		w.addApp(&app{name: name + "-shipper", kind: daemonSet, beside: a})
	}
}

// addClutter does to the nodes what was done to them before the roll.
func (w *world) addClutter() {
	m := pick(w, w.machines)
	switch w.rand.IntN(8) {
	case 0:
		w.Reached["event relabels a pool"]++
		m.pool = "renamed"
		m.editNode(func(n *corev1.Node) { n.Labels[poolLabel] = m.pool })
	case 1:
		w.Reached["event drains a node"]++
		m.cordon(true)
		m.drainedByHand = true
	case 2:
		w.Reached["event leaves a volume attached"]++
		m.attach("left-over", "unused")
	}
}

// askOverDays has the hosts want their reboots one by one, each after the last one's roll has ended.
func (w *world) askOverDays() {
	w.Reached["event asks over days"]++
	for _, m := range w.machines {
		m.wantReboot(newVersion)
		w.runUntil(w.now.Add(w.between(time.Hour, 30*time.Hour)))
	}
}

// shortWindow has room for about one turn a day.
const shortWindow = "windows: [12:00-12:02]"

// releaseDaily has a new version staged between each two short windows.
func (w *world) releaseDaily() {
	w.Reached["event has short windows"]++
	for day := range 4 {
		w.runUntil(w.now.Add(23 * time.Hour))
		for _, m := range w.machines {
			m.wantReboot(version(fmt.Sprintf("3.%d.0", day+1)))
		}
		w.runUntil(w.now.Add(time.Hour))
	}
}

// suited counts the machines that fit one of the app's pods.
func (w *world) suited(a *app, index int) (count int) {
	for _, m := range w.machines {
		if m.suits(a, index) {
			count++
		}
	}
	return count
}

// mayNeedItsOwner reports whether an app could keep even a careful person from ending a
// roll with no loss of service. It errs towards yes, since only a no is held against Rota.
func (w *world) mayNeedItsOwner(a *app) bool {
	if a.kind == daemonSet || a.kind == job || a.deleted {
		return false
	}
	fewest := w.suited(a, -1)
	for index := range a.replicas {
		fewest = min(fewest, w.suited(a, index))
	}
	homes := map[*machine]bool{}
	for _, home := range a.homes {
		homes[home] = true
	}
	crowded := a.apart && (a.replicas+a.revision > w.suited(a, -1) || len(homes) < len(a.homes))
	short := len(a.broken) > 0 || crowded
	movesOneByOne := a.replicas == 1 || a.apart || fewest > 1 && !a.together
	return fewest == 0 || a.neverReady || a.shape == allowsNone || a.shape == doubled || a.badRevision && a.kind == statefulSet ||
		short && (a.ordered || a.shape != allowsAll) || crowded && (a.storage == localVolume || a.revision > 0 || len(a.broken) > 0) ||
		a.shape != allowsAll && !movesOneByOne || a.badRevision && (a.apart || a.together || a.shape != allowsAll) ||
		crowded && slices.ContainsFunc(a.pods, func(p *pod) bool { return p.on != nil && !p.on.suits(a, p.index) }) ||
		a.warmUp > 40*time.Second // which can outlast the short timeouts of this world
}

// mayNeedAPerson is the same for the whole world.
func (w *world) mayNeedAPerson() bool {
	return w.badVersion != "" || w.canaryGroupCannotProve() || w.mishapMayStrandPods() || slices.ContainsFunc(w.apps, w.mayNeedItsOwner) ||
		slices.ContainsFunc(w.machines, func(m *machine) bool { return m.room > 0 || m.drainedByHand })
}

// canaryGroupCannotProve reports whether no node of canary.group may be able to go first.
func (w *world) canaryGroupCannotProve() bool {
	return w.settings.policy.Canary.Group != "" && (w.untidy || slices.ContainsFunc(w.machines, func(m *machine) bool {
		if m.node == nil {
			return true
		}
		_, group := w.settings.policy.GroupOf(m.node.Labels)
		return group != nil && !m.noEngine && m.running == oldVersion && m.staged == ""
	}) || !slices.ContainsFunc(w.machines, func(m *machine) bool {
		_, group := w.settings.policy.GroupOf(m.node.Labels)
		return group != nil && !m.noEngine && !m.controlPlane
	}))
}

// mishapMayStrandPods reports whether the loss of a node may leave something that no roll can go on without.
func (w *world) mishapMayStrandPods() bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool {
		_, group := w.settings.policy.GroupOf(map[string]string{poolLabel: m.pool})
		strands := func(a *app) bool {
			return a.storage == localVolume || a.shape != allowsAll || a.ordered || m.node != nil && a.kind != daemonSet
		}
		return m.lost && (m.controlPlane || group != nil || slices.ContainsFunc(w.apps, strands))
	})
}

// tidyUp is the owners repairing every app that may be in the way.
func (w *world) tidyUp() {
	for _, m := range w.machines {
		if m.room > 0 {
			m.room = 0
			m.showRoom()
		}
	}
	if p := w.settings.policy; p.Canary.Group != "" || len(p.AllowedVersions) > 0 {
		w.setPolicy(regexp.MustCompile(`(?m)^(canary.group|allowedVersions):.*`).ReplaceAllString(w.settings.policyText, ""))
	}
	for _, a := range w.apps {
		if !w.mayNeedItsOwner(a) {
			continue
		}
		w.editApp(a, "repairs", func() {
			a.shape, a.pool, a.together, a.apart, a.warmUp = allowsAll, "", false, false, 0
			a.broken, a.neverReady, a.badRevision = nil, false, false
			for _, p := range a.pods {
				if p.view.Active && (a.kind == custom || p.on == nil) { // their spec is that of their creation
					w.retire(p)
				}
			}
		})
	}
	w.schedule()
}
