package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/view"
)

type (
	turnID  = protocol.TurnID
	version = protocol.Version
	slots   = protocol.Slots
)

const (
	oldVersion version = "2.0.0"
	newVersion version = "3.0.0"

	hookKey = "example.org/checked"
)

// settings are what a seed fixes beyond the cluster itself.
type settings struct {
	faultRate float64
	// quorumLabel is the role by which this distribution marks the members of its control plane.
	quorumLabel string
	// newMachineIDs means that each boot gives a host another machine id.
	newMachineIDs bool
	// sentinels is the share of hosts that have a sentinel file instead of update-engine.
	sentinels float64
	// maySurge means that deploy/surge is installed.
	maySurge bool
	// policy is the last good one, and policyText what it was made from.
	policy     policy.Policy
	policyText string
}

// pace is how the hosts come to want their reboots.
type pace int

const (
	together pace = iota
	oneByOne
	daily
)

func (w *world) build() {
	w.calm = w.chance(0.4)
	w.untidy = w.chance(0.3) || w.calm && w.chance(0.6)
	if !w.calm {
		w.faultsLeft, w.settings.faultRate = 1+w.rand.IntN(25), oneOf(w, 0.005, 0.02, 0.1)
	}
	switch {
	case w.chance(0.25):
		w.badVersion, w.badness = newVersion, pick(w, badnesses)
	case w.calm && !w.untidy && w.chance(0.3):
		w.mishap = oneOf(w, spotReclaimed, spotReclaimed, spotReclaimed, hardwareFault)
	case w.calm && !w.untidy:
		w.pace = oneOf(w, together, oneByOne, daily)
	}

	w.addMachines()
	w.addApp(&app{name: "cni", kind: daemonSet})
	w.settings.maySurge = w.chance(0.8)
	if w.pace != daily && w.chance(0.2) {
		w.addJobs("jobs")
	}
	for i := range oneOf(w, 0, 1, 1, 2, 2, 3) {
		w.addRandomApp(fmt.Sprintf("app%d", i+1))
	}
	if w.untidy {
		w.addClutter()
	}
	for _, m := range w.machines {
		if m.room > 0 {
			m.showRoom()
		}
	}
	w.describe()
	w.setPolicy(w.randomPolicy())
	w.coordinators = append(w.coordinators, w.newProcess("c1"))
	if !w.calm && w.chance(0.7) { // a second leader is a fault too
		w.coordinators = append(w.coordinators, w.newProcess("c2"))
	}
	for _, m := range w.machines {
		if w.pace != oneByOne && w.chance(0.8) {
			w.soon(3*time.Minute, func() { m.wantReboot(newVersion) })
		}
	}
}

// describe traces the world: as the seed has built it, and again at a violation.
func (w *world) describe() {
	if !w.tracing {
		return
	}
	w.logf("WORLD calm %t, bad version %q (%s), mishap %q, may surge %t", w.calm, w.badVersion, w.badness, w.mishap, w.settings.maySurge)
	for _, m := range w.machines {
		w.logf("WORLD %s: zone %s, pool %s, room %d, control plane %t, sentinel %t, cordoned %t", m.name, m.zone, m.pool, m.room, m.controlPlane, m.noEngine, m.node != nil && m.node.Cordoned)
	}
	for _, a := range w.apps[1:] {
		var pods []string
		for _, p := range a.pods {
			pods = append(pods, fmt.Sprintf("%s on %s, ready %t", p.view.Name, p.view.Node, p.view.Ready))
		}
		w.logf("WORLD %s %s: ordered %t, pool %q, together %t, apart %t, storage %d, budget %d, broken %v, crashes %t, never ready %t, warm-up %s, surge %t, recreate %t: %q",
			a.kind, a.name, a.ordered, a.pool, a.together, a.apart, a.storage, a.shape, a.broken, a.crashes, a.neverReady, a.warmUp, a.surge, a.recreate, pods)
	}
}

func (w *world) addMachines() {
	nodes := 1 + w.rand.IntN(5)
	if w.chance(0.015) && w.pace == together {
		nodes = 6 + w.rand.IntN(45)
	}
	if w.mishap == hardwareFault {
		nodes = largeFleet + 4
	}
	zones, controlPlane, room := oneOf(w, 1, 1, 2, 3), oneOf(w, 0, 0, 1, 3), 0
	if w.untidy && w.chance(0.15) {
		room = 1 + w.rand.IntN(3)
	}
	w.settings.quorumLabel = "node-role.kubernetes.io/" + oneOf(w, "control-plane", "control-plane", "etcd")
	w.settings.newMachineIDs, w.settings.sentinels = w.chance(0.05), oneOf(w, 0, 0.15, 0.15, 1)
	for i := range nodes {
		w.addMachine(fmt.Sprintf("n%d", i+1), fmt.Sprintf("z%d", w.rand.IntN(zones)), i < controlPlane).room = room
	}
}

func (w *world) randomPolicy() string {
	rarely := func(line string) string {
		if w.chance(0.1) {
			return line
		}
		return ""
	}
	windows, approval := rarely("windows: [12:02-12:07, 12:15-23:00]"), "approval: "+oneOf(w, "first-node", "control-plane", "every-node")
	tolerated := oneOf(w, "0", "1", "100%")
	if w.mishap != "" { // as the default has it in a large fleet
		tolerated = "1"
	}
	var onTimeout string
	switch w.pace {
	case daily:
		windows, approval = shortWindow, ""
	case together:
		approval, onTimeout = rarely(approval), rarely("drain.onTimeout: wait") // which retries too often for a run of days
	default:
	}
	groups := oneOf(w, "", "", "", "", "groups: [{name: first, selector: topology.kubernetes.io/zone=z1}]", "groups: [{name: first, selector: pool=a, maxUnavailable: 1}]")
	if w.badness == breaksPodsOfAPool {
		groups = "groups: [{name: first, selector: pool=a}]"
	}
	if groups != "" && w.pace == together && w.chance(0.2) {
		groups += "\ncanary.group: first"
	}
	identity := "machine-id"
	if w.settings.newMachineIDs {
		identity = oneOf(w, "system-uuid", "node-uid")
	}
	return strings.Join([]string{
		windows, approval,
		"identity: " + identity,
		"drain.maxWait: " + oneOf(w, "10m", "40m"),
		rarely("drain.degraded: evict"),
		"drain.noRoom: " + oneOf(w, "warn", "block"),
		rarely("canary.soakTime: 4m"),
		rarely("allowedVersions: ['flatcar/<4']"),
		onTimeout,
		"maxUnavailable: " + oneOf(w, "1", "1", "2", "3", "50%"),
		"tolerateUnavailable: " + tolerated,
		"order: " + oneOf(w, "control-plane-first", "workers-first"),
		"settleTime: " + oneOf(w, "0s", "30s"),
		"minUptime: " + oneOf(w, "0s", "2m"),
		"rebootTimeout: 5m",
		"onNodeLost: " + oneOf(w, "halt", "halt", "continue"),
		"drain.timeout: " + oneOf(w, "90s", "3m"),
		"drain.postDelay: " + oneOf(w, "0s", "5s"),
		"drain.emptyDir: block",
		"drain.checkReplacements: " + oneOf(w, "true", "false"),
		"recovery: {timeout: 3m}",
		"gates.blockingPods: app=backup",
		oneOf(w, "", "gates.prometheus.url: http://prometheus"),
		rarely("minVersionAge: 5m"),
		rarely("hooks: {beforeDrain: " + hookKey + ", afterReboot: " + hookKey + "}"),
		groups,
	}, "\n")
}

func (w *world) setPolicy(text string) {
	w.logf("policy: %s", strings.Join(strings.Fields(strings.ReplaceAll(text, "\n", "; ")), " "))
	parsed, err := policy.Parse([]byte(text))
	if err == nil {
		w.settings.policy, w.settings.policyText = parsed, text
		w.noteLimit()
		w.everContinued = w.everContinued || parsed.OnNodeLost == policy.Continue
	}
	w.publish(policyFeed, func(s *view.Snapshot) {
		if s.PolicyErr = err; err == nil {
			s.Policy = parsed
		}
	})
}

func (w *world) noteLimit() {
	w.mostHolders = max(w.mostHolders, 1, w.settings.policy.MaxUnavailable.Of(len(w.machines)))
}
