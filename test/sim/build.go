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
	// policy is the last good one, and policyText what it was made from.
	policy     policy.Policy
	policyText string
}

func (w *world) build() {
	w.calm = w.chance(0.15)
	if !w.calm {
		w.faultsLeft, w.settings.faultRate = 1+w.rand.IntN(25), oneOf(w, 0.005, 0.02, 0.1)
	}
	if w.chance(0.15) {
		w.badVersion, w.breaksPods = newVersion, w.chance(0.5)
	}

	nodes := 1 + w.rand.IntN(5)
	if w.chance(0.015) {
		nodes = 6 + w.rand.IntN(45)
	}
	zones, controlPlane := oneOf(w, 1, 1, 2, 3), oneOf(w, 0, 0, 1, 3)
	for i := range nodes {
		w.addMachine(fmt.Sprintf("n%d", i+1), fmt.Sprintf("z%d", w.rand.IntN(zones)), i < controlPlane)
	}
	w.addApp(&app{name: "cni", daemon: true})
	for i := range w.rand.IntN(3) {
		a := &app{name: fmt.Sprintf("app%d", i+1), replicas: 1 + w.rand.IntN(3), warmUp: w.between(0, 40*time.Second), volume: w.chance(0.2)}
		if w.chance(0.5) {
			a.minAvailable = a.replicas - 1
		}
		w.addApp(a)
	}
	w.setPolicy(w.randomPolicy())
	for i := range oneOf(w, 1, 2, 2) {
		w.coordinators = append(w.coordinators, w.newProcess(fmt.Sprintf("c%d", i+1)))
	}
	for _, m := range w.machines {
		if w.chance(0.8) {
			w.soon(3*time.Minute, func() { m.wantReboot(newVersion) })
		}
	}
}

func (w *world) randomPolicy() string {
	rarely := func(line string) string {
		if w.chance(0.1) {
			return line
		}
		return ""
	}
	return strings.Join([]string{
		"maxUnavailable: " + oneOf(w, "1", "1", "2", "3", "50%"),
		"tolerateUnavailable: " + oneOf(w, "0", "1", "100%"),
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
		rarely("approval: " + oneOf(w, "first-node", "control-plane", "every-node")),
		rarely("minVersionAge: 5m"),
		rarely("windows: [12:02-12:07, 12:15-23:00]"),
		rarely("hooks: {beforeDrain: " + hookKey + ", afterReboot: " + hookKey + "}"),
		rarely("groups: [{name: first, selector: topology.kubernetes.io/zone=z1}]"),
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
