package lab_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/tools"
	"github.com/rota/rota/test/workload"
)

// hostile would retitle and clear a terminal, and forge a line.
const hostile = "a\x1b]0;x\x07b\u009b2J\x7f\u202e\r\n\tc"

// TestPlugin runs the built plugin through the scripts in testdata/script. They
// have testscript's own commands, those of pluginCommands and labSteps, and the
// variables $OLD and $NEW (versions), $NAMESPACE (for workloads), $PLUGIN and $HOSTILE.
// To run in the background: exec kubectl-rota ARG... &
func TestPlugin(t *testing.T) {
	t.Parallel()
	commands := pluginCommands()
	for name, step := range labSteps {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			step(scriptOf(ts), args)
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Cmds: commands, Setup: setUpScript})
}

// A script is the state of one, whose story begins with the step "lab".
type script struct {
	*labtest.Story
	t       testing.TB
	ts      *testscript.TestScript
	unblock func()
}

type scriptKey struct{}

func setUpScript(env *testscript.Env) error {
	t := env.T().(testing.TB)
	kubectl, err := tools.Find(t.Context(), tools.Kubectl)
	if err != nil {
		return err
	}
	checkout, err := labtest.Build()
	if err != nil {
		return err
	}
	env.Values[scriptKey{}] = &script{t: t}
	env.Setenv("PATH", filepath.Dir(checkout.Path(lab.Plugin))+string(os.PathListSeparator)+filepath.Dir(kubectl))
	env.Setenv("PLUGIN", checkout.Path(lab.Plugin))
	env.Setenv("HOME", env.WorkDir)
	// Until there is a lab, there is no cluster to fall back on either.
	env.Setenv("KUBECONFIG", "no-cluster")
	env.Setenv("OLD", standin.DefaultVersion)
	env.Setenv("NEW", lab.NextVersion)
	env.Setenv("HOSTILE", hostile)
	return os.WriteFile(filepath.Join(env.WorkDir, "no-cluster"), []byte("clusters: [\n"), 0o600)
}

func scriptOf(ts *testscript.TestScript) *script {
	s := ts.Value(scriptKey{}).(*script)
	s.ts = ts
	return s
}

func pluginCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		// [!] rota ARG... runs the plugin, and expects exit code 0, or with ! code 1.
		"rota": func(ts *testscript.TestScript, negated bool, args []string) {
			runPlugin(ts, map[bool]int{true: 1}[negated], args)
		},
		// exits CODE rota ARG... expects another.
		"exits": func(ts *testscript.TestScript, _ bool, args []string) {
			runPlugin(ts, scriptOf(ts).number(args[0]), args[2:])
		},
		// [!] kubectl ARG... runs the real one.
		"kubectl": func(ts *testscript.TestScript, negated bool, args []string) {
			if err := ts.Exec("kubectl", args...); (err != nil) != negated {
				ts.Fatalf("kubectl ended with error %v", err)
			}
		},
	}
}

// runPlugin also fails if a control character was printed.
func runPlugin(ts *testscript.TestScript, want int, args []string) {
	got, err := 0, ts.Exec(string(lab.Plugin), args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
	printed := ts.ReadFile("stdout") + ts.ReadFile("stderr")
	if strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		ts.Fatalf("control characters reached the terminal: %q", printed)
	}
}

var labSteps = map[string]func(s *script, args []string){
	// lab MANAGED [UNMANAGED] starts Rota on so many nodes, named node-1 and so on.
	"lab": func(s *script, args []string) {
		args = append(args, "0")
		s.start(lab.Options{Nodes: s.number(args[0]), Unmanaged: s.number(args[1])})
	},
	// mixed-lab starts it on two Flatcar hosts, and on node-3, which runs Debian.
	"mixed-lab": func(s *script, _ []string) {
		s.start(lab.Options{Nodes: 3, Hosts: []standin.Config{{}, {}, {OSRelease: standin.Debian, NoLocksmithd: true, NoUpdateEngine: true}}})
	},
	// policy ['KEY: VALUE, ...'] sets the quick policy, with these keys as well.
	"policy": func(s *script, args []string) {
		s.Must(s.SetPolicy(s.Context(), lab.QuickPolicyWith(strings.Join(args, " "))))
	},
	// stage NODE... installs $NEW.
	"stage": func(s *script, args []string) { s.Stage(s.nodes(args)...) },
	// offer NODE... has the update server offer $NEW, which a host installs at its next check.
	"offer": func(s *script, args []string) {
		for _, node := range s.nodes(args) {
			node.Host.Offer(lab.NextVersion)
		}
	},
	// need-reboot NODE creates the file with which a package manager asks for one.
	"need-reboot": func(s *script, args []string) {
		s.Must(s.node(args[0]).Host.WriteFile(standin.RebootRequired, "", time.Now()))
	},
	// deploy-web NODE runs an app whose two pods gather there.
	"deploy-web": func(s *script, args []string) { s.Deploy(on(s.node(args[0]), "web", 2)) },

	"block-drains":   func(s *script, _ []string) { s.unblock = s.BlockDrains() },
	"unblock-drains": func(s *script, _ []string) { s.unblock() },

	// keep-down NODE keeps the host down after its next shutdown, until: boot NODE.
	"keep-down":  func(s *script, args []string) { s.node(args[0]).KeepDown() },
	"await-down": func(s *script, args []string) { s.AwaitDown(s.node(args[0])) },
	"boot":       func(s *script, args []string) { s.Must(s.node(args[0]).Boot(s.Context())) },
	// switch-off NODE takes the host down with nobody asking, until: boot NODE.
	"switch-off": func(s *script, args []string) { s.Must(s.node(args[0]).Crash(s.Context())) },
	// roll-back NODE has the host come back on its old version.
	"roll-back": func(s *script, args []string) { s.node(args[0]).Host.SetFaults(standin.Faults{RollBack: true}) },

	// deploy-daemon runs a DaemonSet, whose pod break-daemon NODE makes unready.
	"deploy-daemon": func(s *script, _ []string) {
		s.Must(s.daemon().Create(s.Context(), s.Client))
		s.Await(func() error { return s.daemon().CheckReady(s.Context(), s.Client) })
	},
	"break-daemon": func(s *script, args []string) { setUnready(s.Story, s.node(args[0]), s.daemon(), `"true"`) },
	// unit NODE UNIT masked|running
	"unit": func(s *script, args []string) {
		want := standin.UnitState{Masked: args[2] == "masked", Active: args[2] == "running"}
		s.Await(func() error {
			if got := s.node(args[0]).Host.Unit(args[1]); got != want {
				return fmt.Errorf("%s is %+v, want %+v", args[1], got, want)
			}
			return nil
		})
	},

	"stop-agent":        func(s *script, args []string) { s.node(args[0]).Agent().Kill() },
	"stop-coordinator":  func(s *script, _ []string) { s.Terminate(s.Coordinators[len(s.Coordinators)-1]) },
	"start-coordinator": func(s *script, _ []string) { s.CrashCoordinator() },

	// await-phase NODE PHASE also sets $TURN to the turn's id.
	"await-phase": func(s *script, args []string) {
		s.ts.Setenv("TURN", string(s.AwaitPhase(s.node(args[0]), protocol.Phase(args[1])).ID))
	},
	// await-reason NODE REASON [MENTION...]
	"await-reason": func(s *script, args []string) { s.AwaitReason(s.node(args[0]), protocol.Reason(args[1]), args[2:]...) },
	// await-outcome NODE OUTCOME
	"await-outcome": func(s *script, args []string) { s.AwaitOutcome(s.node(args[0]), protocol.Outcome(args[1])) },
	// await-summary MENTION
	"await-summary": func(s *script, args []string) { s.AwaitSummary(args[0]) },
	// rebooted [NODE...] expects that so far these hosts have gone down, once for each mention, and no other.
	"rebooted": func(s *script, args []string) { s.ExpectRebooted(s.nodes(args)...) },
	// went-down NODE... is rebooted for hosts that a person may have taken down. It also expects that no two were ever out together.
	"went-down": func(s *script, args []string) {
		s.Must(s.History().CheckWentDown(args...))
		s.ExpectOneAtATime()
	},
	// await-history TURNS ACTIONS waits until the history has so many.
	"await-history": func(s *script, args []string) { awaitHistory(s.Story, s.number(args[0]), s.number(args[1])) },
}

func (s *script) start(options lab.Options) {
	s.Story = labtest.Start(s.t, options)
	s.ts.Setenv("KUBECONFIG", s.Kubeconfig)
	s.ts.Setenv("NAMESPACE", s.Namespace)
}

func (s *script) daemon() workload.Daemon {
	return workload.Daemon{Namespace: s.Namespace, Name: "network"}
}

func (s *script) number(text string) int {
	number, err := strconv.Atoi(text)
	s.ts.Check(err)
	return number
}

func (s *script) node(name string) *lab.Node {
	i := slices.IndexFunc(s.Nodes, func(node *lab.Node) bool { return node.Name == name })
	if i < 0 {
		s.ts.Fatalf("the lab has no node %s", name)
	}
	return s.Nodes[i]
}

func (s *script) nodes(names []string) (nodes []*lab.Node) {
	for _, name := range names {
		nodes = append(nodes, s.node(name))
	}
	return nodes
}
