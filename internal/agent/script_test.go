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
	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/updateengine"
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
// second process, steps=N stops early, and write=lost or write=unanswered fails a
// write before or after it lands. A write is shown as the fields that it changes.
// A try at cgpt on a host without it is not shown.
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

	locksmithd, engine protocol.UnitState
	engineStart        time.Time
	masked             host.Masked
	maskFault          *protocol.Fault
	inhibitor          *protocol.Inhibitor
	check              updater.Check
	// next is the version that the next boot runs, if that is another. status is what update-engine last said.
	next   protocol.Version
	status updateengine.Status
	// hasCgpt lets the agent read next and unmarked.
	hasCgpt, unmarked, restartsStaged bool
	systemdFault, logindSays          *protocol.Fault
	reboot                            agent.RebootResult
	callTime                          time.Duration // how long a call on the bus takes

	// ostree is nil on any other host. Its deployments are named after their versions.
	ostree  *host.Ostree
	changes host.Changes
	// scriptFault fails each script that reads ostree, and changeFault each that changes the next boot.
	scriptFault, changeFault *protocol.Fault
}

func newWorld() *world {
	w := &world{
		now:         time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC),
		node:        agent.Node{Labels: map[string]string{protocol.KeyManaged: "true"}, Annotations: map[string]string{}},
		boots:       1,
		facts:       agent.Facts{BootID: "b1", Uptime: time.Hour, OS: "flatcar", Version: "1.0.0", Kernel: "6.1.0"},
		processes:   map[string]*process{},
		locksmithd:  protocol.UnitRunning,
		engine:      protocol.UnitRunning,
		engineStart: time.Date(2027, 1, 1, 11, 0, 0, 0, time.UTC),
		reboot:      agent.RebootTaken,
	}
	w.announce(updateengine.Idle, "")
	return w
}

func (w *world) command(t *testing.T, d *datadriven.TestData) string {
	name, steps, write := "", 0, ""
	if d.Cmd == "boot" {
		w.boots++
		w.facts.BootID, w.facts.Uptime = protocol.BootID("b"+strconv.Itoa(w.boots)), 0
		w.facts.Version = cmp.Or(w.next, w.facts.Version)
		w.facts.Sentinel, w.facts.Engine, w.next = updater.Sentinel{Path: w.facts.Sentinel.Path}, updater.Daemon{}, ""
		w.setEngine(t, w.engine)
	}
	if d.Cmd == "restart" && w.facts.Engine.Answers() { // a new process has seen only the present state
		w.facts.Engine = updater.Daemon{}.Observe(w.status, w.now)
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
	for left := cmp.Or(steps, 20); left > 0; {
		decision := agent.Step(p.node, w.facts, p.memory, w.now)
		p.memory = decision.Memory
		if decision.Effect == nil {
			return out.String() + w.describeWait(decision)
		}
		if line := w.perform(t, p, decision.Effect, write); line != "" {
			fmt.Fprintln(&out, line)
			left--
		}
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
		if report, err := protocol.DecodeReport(w.node.Annotations[protocol.KeyReport]); err == nil {
			w.turn.Need, w.turn.Target = report.Need, report.Update()
		}
		w.node.Cordoned = w.turn.Phase != protocol.Preparing && w.turn.Phase != protocol.Done
		w.set(t, "raw-turn", w.turn.Encode())
	case "cordoned":
		w.node.Cordoned = value == "yes"
		w.version++
	case "updater":
		switch protocol.UpdaterState(value) {
		case "": // it has yet to be asked
			w.facts.Engine = updater.Daemon{}
		case protocol.UpdaterUnknown:
			w.facts.Engine = w.facts.Engine.ObserveFault(faultUnlessOK(protocol.FaultUpdater, "not running"), w.now)
		case protocol.UpdaterChecking:
			w.announce(updateengine.CheckingForUpdate, "")
		default: // after a staged update, this is ResetStatus
			w.announce(updateengine.Idle, "")
		}
	case "downloading":
		w.announce(updateengine.CheckingForUpdate, "")
		w.status.LastChecked = w.now
		w.announce(updateengine.Downloading, value)
	case "staged":
		w.next = cmp.Or(protocol.ParseVersion(value), w.next)
		w.announce(updateengine.UpdatedNeedReboot, value)
	case "locksmithd":
		w.locksmithd = protocol.UnitState(value)
	case "engine":
		w.setEngine(t, protocol.UnitState(value))
	case "checked": // a routine check that finds nothing
		w.announce(updateengine.CheckingForUpdate, "")
		w.status.LastChecked = w.now
		w.announce(updateengine.Idle, "")
	case "check-fails": // the server does not answer
		w.announce(updateengine.CheckingForUpdate, "")
		w.announce(updateengine.ReportingError, "")
		w.announce(updateengine.Idle, "")
	case "download-fails":
		w.set(t, "downloading", value)
		w.announce(updateengine.ReportingError, value)
		w.announce(updateengine.Idle, "")
	case "cgpt": // the host has it
		w.hasCgpt = true
	case "marked":
		w.unmarked = value == "no"
	case "unstage": // the boot order changes, which sends no signal
		w.next = ""
	case "os":
		w.facts.OS = value
	case "signal":
		w.facts.Signals++
	case "masking":
		w.maskFault = faultUnlessOK(protocol.FaultFiles, value)
	case "sentinel":
		answer := finding(protocol.FaultFiles, value)
		if w.facts.Sentinel = (updater.Sentinel{Path: host.DefaultSentinel, Exists: answer.Needed, Fault: answer.Fault}); answer.Needed {
			w.facts.Sentinel.Modified = w.now
		}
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
		w.setNextBoot(t, key, value)
	}
}

func (w *world) setEngine(t *testing.T, state protocol.UnitState) {
	w.engine, w.engineStart, w.status = state, w.now, updateengine.Status{}
	switch {
	case state != protocol.UnitRunning:
		w.set(t, "updater", "unknown")
	case w.restartsStaged:
		w.announce(updateengine.UpdatedNeedReboot, "")
	default:
		w.set(t, "updater", "idle")
	}
}

func (w *world) announce(operation updateengine.Operation, version string) {
	w.status.Operation, w.status.NewVersion = operation, version
	w.facts.Engine = w.facts.Engine.Observe(w.status, w.now)
}

func finding(source protocol.FaultSource, value string) updater.Check {
	if value == "yes" || value == "no" {
		return updater.Check{Needed: value == "yes"}
	}
	return updater.Check{Fault: faultUnlessOK(source, value)}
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
	case agent.ReadUnits:
		states := w.unitStates()
		p.memory = effect.Done(p.memory, states, w.now)
		return "read units"
	case agent.ReadPartitions:
		if !w.hasCgpt {
			p.memory = effect.Done(p.memory, host.Partitions{}, faultUnlessOK(protocol.FaultUpdater, "no cgpt"), w.now)
			return ""
		}
		p.memory = effect.Done(p.memory, host.Partitions{Marked: !w.unmarked, OtherFirst: w.next != ""}, nil, w.now)
		return "read the partitions"
	case agent.Mask:
		if w.maskFault == nil {
			w.setUnit(t, effect.Unit, protocol.UnitMasked)
		}
		p.memory = effect.Done(p.memory, w.maskFault, w.unitStates(), w.now)
		return "mask " + short(effect.Unit)
	case agent.Unmask:
		state := protocol.UnitStopped
		if effect.Start {
			state = protocol.UnitRunning
		}
		w.setUnit(t, effect.Unit, state)
		p.memory = effect.Done(p.memory, nil, w.unitStates(), w.now)
		return fmt.Sprint("unmask ", short(effect.Unit), ", ", state)
	case agent.StartCheck:
		w.check.At = w.now
		p.memory = effect.Done(p.memory).Checked(w.check)
		return "run the check"
	case agent.AttemptUpdate:
		p.memory = effect.Done(p.memory, w.now)
		return "attempt an update"
	case agent.AskLogind:
		w.pass(w.callTime)
		p.memory = effect.Done(p.memory, w.inhibitor, w.logindSays, w.now)
		return "ask logind"
	case agent.ReadUpdaters:
		answer := host.Updaters{Ostree: &host.Ostree{Deployments: slices.Clone(w.ostree.Deployments)}}
		p.memory = effect.Done(p.memory, answer, w.scriptFault, w.now)
		return "read the deployments"
	case agent.ChangeNextBoot:
		line := w.changeNextBoot(effect)
		p.memory = effect.Done(p.memory, w.changeFault, w.unitStates(), w.now)
		return line
	case agent.Reboot:
		unlock := w.unlock(effect.Unlock)
		p.memory = effect.Done(p.memory, w.reboot, faultUnlessOK(protocol.FaultLogind, string(w.reboot)), w.now)
		return unlock + "REBOOT: " + string(w.reboot)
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

func (w *world) unitStates() agent.UnitStates {
	w.pass(w.callTime)
	if w.systemdFault != nil {
		unknown := host.UnitStatus{State: protocol.UnitUnknown}
		return agent.UnitStates{Locksmithd: unknown, Engine: unknown, Masked: w.masked, Fault: w.systemdFault}
	}
	return agent.UnitStates{
		Locksmithd: host.UnitStatus{State: w.locksmithd},
		Engine:     host.UnitStatus{State: w.engine, Off: w.engine == protocol.UnitMasked, ActiveFor: w.now.Sub(w.engineStart)},
		Masked:     w.masked,
		Changes:    w.changes,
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
		flattenSources(t, *fields)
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

// flattenSources gives each field of a source a key of its own. It leaves out
// those that are fixed, and those that the report's own fields repeat.
func flattenSources(t *testing.T, report map[string]json.RawMessage) {
	var sources []map[string]json.RawMessage
	if list := report["sources"]; list != nil {
		if err := json.Unmarshal(list, &sources); err != nil {
			t.Fatal(err)
		}
	}
	delete(report, "sources")
	for _, source := range sources {
		for key, value := range source {
			if key == "off" {
				value = json.RawMessage("true")
			}
			if !slices.Contains([]string{"name", "can", "log", "need", "target", "ownSentinel"}, key) {
				report[strings.Trim(string(source["name"]), `"`)+"."+key] = value
			}
		}
	}
}
