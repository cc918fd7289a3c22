package agent_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/updateengine"
)

// setNextBoot has the scripts' arguments for ostree and for unstaging.
func (w *world) setNextBoot(t *testing.T, key, value string) {
	switch key {
	case "ostree": // the host is one that boots with it
		w.facts.OS, w.facts.Family, w.locksmithd = "fedora", host.Family{Ostree: true}, protocol.UnitAbsent
		w.ostree = &host.Ostree{Deployments: []host.Deployment{{ID: "1", Version: "1", Booted: true}}}
		w.setEngine(t, protocol.UnitAbsent)
	case "locked": // zincati stages this version
		w.deploy(host.Deployment{ID: host.DeploymentID(value), Version: protocol.Version(value), Staged: true, Locked: true})
	case "blocked": // as the coordinator tells the agent
		w.edit(w.node.Annotations, protocol.KeyUnstage, value)
	case "marker": // a restarted update-engine finds its marker file, and asks for a reboot again
		w.restartsStaged = true
	case "scripts":
		w.scriptFault = faultUnlessOK(protocol.FaultOstree, value)
	case "changes":
		w.changeFault = faultUnlessOK(protocol.FaultFiles, value)
	default:
		t.Fatalf("unknown argument %q", key)
	}
}

// deploy puts these deployments, if any, in front of the booted one.
func (w *world) deploy(next ...host.Deployment) {
	w.ostree.Deployments = slices.Concat(next, []host.Deployment{w.ostree.Booted()})
	w.facts.Stamp += "+"
}

func (w *world) unlock(unlocked host.Unlocked) (line string) {
	if unlocked.Deployment == "" {
		return ""
	}
	w.changes.Unlocked, w.ostree.Deployments[0].Locked = unlocked, false
	return "unlock " + string(unlocked.Deployment) + "\n"
}

func (w *world) changeNextBoot(change agent.ChangeNextBoot) (line string) {
	line = strings.TrimSpace(string(change.Kind) + " " + string(change.Deployment))
	if change.Unstaged.Version != "" {
		w.changes.Unstaged = change.Unstaged
	}
	if w.changeFault != nil {
		return line + " (fails)"
	}
	switch change.Kind {
	case agent.UnstagePartition:
		w.next = ""
	case agent.UnstageDeployment:
		w.deploy()
	case agent.ForgetEarlierBoots:
		w.changes = w.changes.During(w.facts.BootID)
	case agent.Relock:
		w.changes.Unlocked, w.ostree.Deployments[0].Locked = host.Unlocked{}, change.Deployment != ""
	case agent.ResetEngine: // it sends no signal, so the agent does not see this until update-engine next speaks
		w.status = updateengine.Status{Operation: updateengine.Idle}
		if change.RemoveSentinel {
			w.facts.Sentinel, line = updater.Sentinel{Path: w.facts.Sentinel.Path}, line+", and removing its sentinel"
		}
		fallthrough
	case agent.RestartZincati, agent.ForgetUnstaged:
		w.changes.Unstaged = host.Unstaged{}
	}
	return line
}
