package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// agentProcess drives the agent's own step function. Deciding and performing
// are separate steps, so anything may happen between them.
type agentProcess struct {
	*machine
	skew    time.Duration
	view    agent.Node
	memory  agent.Memory
	effect  agent.Effect
	engine  updater.Daemon
	signals int

	// behind means that its view of the Node is old.
	behind, busy, stalled bool
	wake                  time.Time
}

func (a *agentProcess) restart() {
	a.view, a.memory, a.effect, a.engine, a.behind = agent.Node{}, agent.Memory{}, nil, updater.Daemon{}, true
}

// signal is a hint from systemd or logind.
func (a *agentProcess) signal() { a.signals, a.busy = a.signals+1, true }

func (a *agentProcess) ready() bool { return a.up && !a.stalled && (a.busy || a.behind) }

func (a *agentProcess) clock() time.Time { return a.now.Add(a.skew) }

func (a *agentProcess) step() {
	if effect := a.effect; effect != nil {
		a.effect = nil
		a.perform(effect)
		return
	}
	if a.behind && (!a.busy || a.chance(0.8)) {
		a.read()
	}
	decision := agent.Step(a.view, a.facts(), a.memory, a.clock())
	a.memory, a.effect, a.busy = decision.Memory, decision.Effect, decision.Effect != nil
	// The slow timers only cost time here: nothing on a simulated host changes without a signal.
	if wake := decision.Wake; !a.busy && !wake.IsZero() && !wake.Equal(a.wake) && a.node != nil && a.node.Turn != nil &&
		a.node.Turn.Phase == protocol.Rebooting {
		a.wake = wake
		a.after(wake.Sub(a.clock()), func() { a.busy = true })
	}
}

func (a *agentProcess) read() {
	if a.view, a.behind = (agent.Node{}), false; a.object != nil {
		a.view = agent.Node{
			Current: true, ResourceVersion: a.object.ResourceVersion,
			Labels: a.object.Labels, Annotations: a.object.Annotations, Cordoned: a.object.Spec.Unschedulable,
		}
	}
}

func (a *agentProcess) facts() agent.Facts {
	facts := agent.Facts{
		BootID: a.boot, Uptime: a.now.Sub(a.booted), OS: "flatcar", Version: a.running, Kernel: "6.1.0", Signals: a.signals,
		Sentinel: updater.Sentinel{Path: host.DefaultSentinel, Exists: a.sentinel},
	}
	if a.noEngine {
		facts.OS = "debian"
	}
	if a.noEngine || a.engineDown || a.masked.Has(protocol.UpdateEngine) {
		a.engine = a.engine.ObserveFault(&protocol.Fault{Source: protocol.FaultUpdater, Message: "no owner"}, a.clock())
	} else {
		a.engine = a.engine.Observe(a.engineStatus(), a.clock())
	}
	facts.Engine = a.engine
	return facts
}

func (a *agentProcess) survey() agent.UnitStates {
	status := func(unit protocol.Unit) host.UnitStatus {
		switch {
		case a.noEngine:
			return host.UnitStatus{State: protocol.UnitAbsent}
		case a.masked.Has(unit):
			return host.UnitStatus{State: protocol.UnitMasked, Off: true}
		}
		return host.UnitStatus{State: protocol.UnitRunning}
	}
	return agent.UnitStates{Locksmithd: status(protocol.Locksmithd), Engine: status(protocol.UpdateEngine), Masked: a.masked}
}

func (a *agentProcess) perform(effect agent.Effect) {
	switch effect := effect.(type) {
	case agent.ReadUnits:
		a.memory = effect.Done(a.memory, a.survey(), a.clock())
	case agent.ReadPartitions:
		a.memory = effect.Done(a.memory, host.Partitions{Marked: true, OtherFirst: a.staged != ""}, nil, a.clock())
	case agent.Mask:
		a.masked = append(slices.Clip(a.masked), effect.Unit)
		a.memory = effect.Done(a.memory, nil, a.survey(), a.clock())
	case agent.Unmask:
		a.masked = slices.DeleteFunc(slices.Clone(a.masked), func(unit protocol.Unit) bool { return unit == effect.Unit })
		a.memory = effect.Done(a.memory, nil, a.survey(), a.clock())
	case agent.AttemptUpdate:
		a.memory = effect.Done(a.memory, a.clock())
	case agent.AskLogind:
		var inhibitor *protocol.Inhibitor
		if a.inhibited {
			inhibitor = &protocol.Inhibitor{Who: "backup"}
		}
		a.memory = effect.Done(a.memory, inhibitor, nil, a.clock())
	case agent.WriteReport:
		a.writeReport(effect)
	case agent.Reboot:
		a.callLogind(effect)
	}
}

func (a *agentProcess) writeReport(write agent.WriteReport) {
	lands, answered := a.request(true)
	if lands = lands && a.object != nil && holds(write.ResourceVersion, a.object.ResourceVersion); lands {
		old := a.node
		a.editNode(func(n *corev1.Node) { n.Annotations[protocol.KeyReport] = write.Report.Encode() })
		a.checkReport(a.machine, old)
	}
	if a.view.Current, a.behind = false, true; lands && answered {
		a.memory = write.Done(a.memory)
		a.read()
	}
}

func (a *agentProcess) callLogind(call agent.Reboot) {
	if a.refusesCalls { // it checks access before it checks for a shutdown under way
		a.logf("%s: logind refuses", a.name)
		a.memory = call.Done(a.memory, agent.RebootRefused, &protocol.Fault{Source: protocol.FaultLogind, Message: "denied"}, a.clock())
		return
	}
	a.logf("%s: logind takes the call", a.name)
	a.checkCall(a.machine)
	a.memory = call.Done(a.memory, agent.RebootTaken, nil, a.clock())
	if !a.ignoresCalls {
		a.soon(time.Minute, a.during(a.shutDown))
	}
}
