package agent_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// TestScripts runs the stories in testdata; -rewrite updates their output. A
// story begins on a labelled node in boot b1, with locksmithd running. Each line
// is a command, whose arguments change the world before the agent runs:
//
//	run      the agent reads its Node, and steps until it has nothing to do
//	restart  the same, as a new process
//	boot     the same, after a reboot
//	resume   the agent steps without reading its Node first
//
// See world.set for the arguments. Three last for one command: agent=NAME picks a
// rival process, steps=N stops early, and write=lost or write=unanswered fails a
// write before or after it lands. A write is shown as the fields that it changes.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := newWorld()
		datadriven.RunTest(t, path, w.command)
	})
}

type process struct {
	node   agent.Node
	memory agent.Memory
}

type world struct {
	now       time.Time
	version   int
	node      agent.Node
	turn      protocol.Turn
	boots     int
	facts     agent.Facts
	processes map[string]*process

	locksmithd, engine       protocol.UnitState
	engineStart              time.Time
	masked                   host.Masked
	maskFault                *protocol.Fault
	inhibitor                *protocol.Inhibitor
	check                    agent.Finding
	systemdFault, logindSays *protocol.Fault
	reboot                   agent.RebootResult
	callTime                 time.Duration // how long a call on the bus takes
}

func newWorld() *world {
	return &world{
		now:         time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC),
		node:        agent.Node{Labels: map[string]string{protocol.KeyManaged: "true"}, Annotations: map[string]string{}},
		boots:       1,
		facts:       agent.Facts{BootID: "b1", Uptime: time.Hour, Version: "1.0.0", Kernel: "6.1.0", Updater: agent.Updater{State: protocol.UpdaterIdle}},
		processes:   map[string]*process{},
		locksmithd:  protocol.UnitRunning,
		engine:      protocol.UnitRunning,
		engineStart: time.Date(2027, 1, 1, 11, 0, 0, 0, time.UTC),
		reboot:      agent.RebootTaken,
	}
}

func (w *world) command(t *testing.T, d *datadriven.TestData) string {
	name, steps, write := "", 0, ""
	if d.Cmd == "boot" {
		w.boots++
		w.facts.BootID, w.facts.Uptime = protocol.BootID("b"+strconv.Itoa(w.boots)), 0
		w.facts.Version = cmp.Or(w.facts.Updater.Staged, w.facts.Version)
		w.facts.Sentinel = agent.Finding{}
		w.setEngine(t, w.engine)
	}
	for _, arg := range d.CmdArgs {
		switch value := strings.Join(arg.Vals, ","); arg.Key {
		case "agent":
			name = value
		case "steps":
			arg.Scan(t, 0, &steps)
		case "write":
			write = value
		default:
			w.set(t, arg.Key, cmp.Or(value, d.Input))
		}
	}
	if w.processes[name] == nil || d.Cmd == "restart" || d.Cmd == "boot" {
		w.processes[name] = &process{}
	}
	p := w.processes[name]
	switch d.Cmd {
	case "run", "restart", "boot":
		p.node = w.read()
	case "resume":
	default:
		d.Fatalf(t, "unknown command %q", d.Cmd)
	}

	var out strings.Builder
	for range cmp.Or(steps, 20) {
		decision := agent.Step(p.node, w.facts, p.memory, w.now)
		p.memory = decision.Memory
		if decision.Effect == nil {
			return out.String() + w.describeWait(decision)
		}
		fmt.Fprintln(&out, w.perform(t, p, decision.Effect, write))
	}
	if steps == 0 {
		d.Fatalf(t, "the agent never rests:\n%s", out.String())
	}
	return out.String()
}

func (w *world) set(t *testing.T, key, value string) {
	duration, _ := time.ParseDuration(value)
	switch key {
	case "after":
		w.pass(duration)
	case "clock-step":
		w.now = w.now.Add(duration)
	case "calls-take":
		w.callTime = duration
	case "label":
		w.edit(w.node.Labels, protocol.KeyManaged, value)
	case "hold":
		w.edit(w.node.Annotations, protocol.KeyHold, value)
	case "raw-report":
		w.edit(w.node.Annotations, protocol.KeyReport, value)
	case "raw-turn":
		w.edit(w.node.Annotations, protocol.KeyTurn, value)
	case "turn": // begins one, for this boot
		w.turn = protocol.Turn{ID: protocol.TurnID(value), BootID: w.facts.BootID}
		w.set(t, "phase", string(protocol.Preparing))
	case "phase": // with the cordon that goes with it
		w.turn.Phase = protocol.Phase(value)
		w.node.Cordoned = w.turn.Phase != protocol.Preparing && w.turn.Phase != protocol.Done
		w.set(t, "raw-turn", w.turn.Encode())
	case "cordoned":
		w.node.Cordoned = value == "yes"
		w.version++
	case "updater":
		w.facts.Updater = agent.Updater{State: protocol.UpdaterState(value)}
		if w.facts.Updater.State == protocol.UpdaterUnknown {
			w.facts.Updater.Fault = faultUnlessOK(protocol.FaultUpdater, "not running")
		}
	case "staged":
		w.facts.Updater = agent.Updater{State: protocol.UpdaterStaged, Staged: protocol.ParseVersion(value)}
	case "locksmithd":
		w.locksmithd = protocol.UnitState(value)
	case "engine":
		w.setEngine(t, protocol.UnitState(value))
	case "checked":
		w.facts.Updater.Checked = true
	case "signal":
		w.facts.Signals++
	case "masking":
		w.maskFault = faultUnlessOK(protocol.FaultFiles, value)
	case "sentinel":
		w.facts.Sentinel = finding(protocol.FaultFiles, value)
	case "check":
		w.facts.HasCheck, w.check = true, finding(protocol.FaultCheck, value)
	case "inhibitor":
		if w.inhibitor = nil; value != "none" {
			w.inhibitor = &protocol.Inhibitor{Who: value}
		}
	case "inhibitor-bytes":
		size, _ := strconv.Atoi(value)
		w.inhibitor = &protocol.Inhibitor{Who: strings.Repeat("x", size)}
	case "request", "min-version":
		w.edit(w.node.Annotations, "rota/"+key, value)
	case "systemd":
		w.systemdFault = faultUnlessOK(protocol.FaultSystemd, value)
	case "logind":
		w.logindSays = faultUnlessOK(protocol.FaultLogind, value)
	case "reboot":
		w.reboot = agent.RebootResult(value)
	default:
		t.Fatalf("unknown argument %q", key)
	}
}

func (w *world) setEngine(t *testing.T, state protocol.UnitState) {
	w.engine, w.engineStart = state, w.now
	if state == protocol.UnitRunning {
		w.set(t, "updater", "idle")
	} else {
		w.set(t, "updater", "unknown")
	}
}

func finding(source protocol.FaultSource, value string) agent.Finding {
	if value == "yes" || value == "no" {
		return agent.Finding{Needed: value == "yes"}
	}
	return agent.Finding{Fault: faultUnlessOK(source, value)}
}

func faultUnlessOK(source protocol.FaultSource, message string) *protocol.Fault {
	if message == "ok" || message == string(agent.RebootTaken) {
		return nil
	}
	return &protocol.Fault{Source: source, Message: message}
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.facts.Uptime += d
}

func (w *world) edit(values map[string]string, key, value string) {
	values[key] = value
	if value == "none" {
		delete(values, key)
	}
	w.version++
}

func (w *world) read() agent.Node {
	node := w.node
	node.Current, node.ResourceVersion = true, strconv.Itoa(w.version)
	node.Labels, node.Annotations = maps.Clone(node.Labels), maps.Clone(node.Annotations)
	return node
}

func (w *world) perform(t *testing.T, p *process, effect agent.Effect, write string) string {
	switch effect := effect.(type) {
	case agent.Look:
		survey := w.survey()
		p.memory = effect.Done(p.memory, survey, w.now)
		return "look"
	case agent.Mask:
		if w.maskFault == nil {
			w.setUnit(t, effect.Unit, protocol.UnitMasked)
		}
		p.memory = effect.Done(p.memory, w.maskFault, w.survey(), w.now)
		return "mask " + short(effect.Unit)
	case agent.Unmask:
		state := protocol.UnitStopped
		if effect.Start {
			state = protocol.UnitRunning
		}
		w.setUnit(t, effect.Unit, state)
		p.memory = effect.Done(p.memory, nil, w.survey(), w.now)
		return fmt.Sprint("unmask ", short(effect.Unit), ", ", state)
	case agent.StartCheck:
		p.memory = effect.Done(p.memory).Checked(w.check, w.now)
		return "run the check"
	case agent.AttemptUpdate:
		p.memory = effect.Done(p.memory, w.now)
		return "attempt an update"
	case agent.AskLogind:
		w.pass(w.callTime)
		p.memory = effect.Done(p.memory, w.inhibitor, w.logindSays, w.now)
		return "ask logind"
	case agent.Reboot:
		p.memory = effect.Done(p.memory, w.reboot, faultUnlessOK(protocol.FaultLogind, string(w.reboot)), w.now)
		return "REBOOT: " + string(w.reboot)
	case agent.WriteReport:
		line := "write" + changes(t, p.node.Annotations[protocol.KeyReport], effect.Report.Encode())
		if effect.ResourceVersion != strconv.Itoa(w.version) {
			write = "conflict"
		}
		if write == "" || write == "unanswered" {
			w.edit(w.node.Annotations, protocol.KeyReport, effect.Report.Encode())
		}
		if write != "" {
			p.node.Current = false
			return line + " (" + write + ")"
		}
		p.node, p.memory = w.read(), effect.Done(p.memory)
		return line
	}
	t.Fatalf("unknown effect %T", effect)
	return ""
}

func short(unit protocol.Unit) string { return strings.TrimSuffix(string(unit), ".service") }

// setUnit is Rota's own doing, and so goes into the record.
func (w *world) setUnit(t *testing.T, unit protocol.Unit, state protocol.UnitState) {
	w.masked = slices.DeleteFunc(slices.Clone(w.masked), func(other protocol.Unit) bool { return other == unit })
	if state == protocol.UnitMasked {
		w.masked = append(w.masked, unit)
		slices.Sort(w.masked)
	}
	if unit == protocol.Locksmithd {
		w.locksmithd = state
	} else {
		w.setEngine(t, state)
	}
}

func (w *world) survey() agent.Survey {
	w.pass(w.callTime)
	if w.systemdFault != nil {
		unknown := host.UnitStatus{State: protocol.UnitUnknown}
		return agent.Survey{Locksmithd: unknown, Engine: unknown, Masked: w.masked, Fault: w.systemdFault}
	}
	return agent.Survey{
		Locksmithd: host.UnitStatus{State: w.locksmithd},
		Engine:     host.UnitStatus{State: w.engine, Off: w.engine == protocol.UnitMasked, ActiveFor: w.now.Sub(w.engineStart)},
		Masked:     w.masked,
	}
}

func (w *world) describeWait(decision agent.Decision) string {
	line := "wait"
	if !decision.Wake.IsZero() {
		line += " " + decision.Wake.Sub(w.now).String()
	}
	if decision.Problem != nil {
		line += " (" + decision.Problem.Error() + ")"
	}
	return line
}

// changes lists the fields that differ between two reports, with - for one that has gone.
func changes(t *testing.T, before, after string) string {
	var was, is map[string]json.RawMessage
	for text, fields := range map[*string]*map[string]json.RawMessage{&before: &was, &after: &is} {
		if err := json.Unmarshal([]byte(cmp.Or(*text, `{"format":1}`)), fields); err != nil {
			t.Fatal(err)
		}
	}
	var list []string
	for key, value := range is {
		if string(value) != string(was[key]) {
			list = append(list, " "+key+"="+strings.NewReplacer(`"`, "", ".service", "").Replace(string(value)))
		}
	}
	for key := range was {
		if is[key] == nil {
			list = append(list, " -"+key)
		}
	}
	slices.Sort(list)
	return strings.Join(list, "")
}
