package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// hostTimeout bounds one effect on the host. A reload of systemd is the slowest.
var hostTimeout = 30 * time.Second

// Config says which Node and which host an agent manages.
type Config struct {
	NodeName string
	Cluster  *rest.Config
	Root     host.Root
	Bus      host.Bus
	Sentinel host.Sentinel
	Check    host.Command
	// Heartbeat, if set, is called with a line of status on each pass of the agent's loop. The
	// calls stop if the loop hangs.
	Heartbeat func(status string)
}

// Agent is the loop around Step.
type Agent struct {
	config  Config
	watcher nodeWatcher
	memory  Memory
	family  host.Family // as in the last Facts
	signals int
	checks  chan updater.Check
	problem string // the last one logged
}

// New checks the configuration. It makes no request and changes nothing.
func New(config Config) (*Agent, error) {
	if len(validation.IsDNS1123Subdomain(config.NodeName)) > 0 {
		return nil, fmt.Errorf("--node-name %q is not a Node's name: use lower-case letters, digits, '-' and '.'", config.NodeName)
	}
	facts, err := readFacts(config)
	if err != nil {
		return nil, err
	}
	client, err := newNodeClient(config.Cluster, config.NodeName)
	if err != nil {
		return nil, fmt.Errorf("setting up the cluster's client: %w", err)
	}
	return &Agent{config: config, watcher: nodeWatcher{client: client}, family: facts.Family, checks: make(chan updater.Check)}, nil
}

// Ready returns nil while the agent can reach the API server. A fault on the host does not make it
// unready; that goes into the report instead.
func (a *Agent) Ready() error {
	if !a.watcher.reachable.Load() {
		return errors.New("cannot reach the API server")
	}
	return nil
}

// Run manages the host until ctx ends. It unmasks nothing when it returns, because locksmithd would
// reboot the host at once if an update were staged.
func (a *Agent) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := a.watcher.open(ctx); err != nil {
		return err
	}
	// Log only the check command's program, because its arguments may be secret.
	slog.Info("Watching the host", "root", a.config.Root, "sentinel", a.config.Sentinel, "checkProgram", a.config.Check[:min(1, len(a.config.Check))])
	var engine atomic.Pointer[updater.Daemon]
	engine.Store(&updater.Daemon{})
	readings, read := newWakeChannel()
	go watchEngine(ctx, a.config.Bus, &engine, read)
	signals, files := a.watchHost(ctx)
	for ctx.Err() == nil {
		facts, err := readFacts(a.config)
		if err != nil {
			return err
		}
		a.family = facts.Family
		facts.Engine, facts.Signals = *engine.Load(), a.signals
		decision := Step(a.watcher.node, facts, a.memory, time.Now())
		a.memory = decision.Memory

		var wake <-chan time.Time
		if decision.Effect != nil {
			a.perform(ctx, decision.Effect)
			// Go through the select even so, or a series of slow effects would keep events from
			// being read.
			wake = time.After(0)
		} else {
			a.watcher.logRecovery()
			a.logProblem(decision.Problem)
			if !decision.Wake.IsZero() {
				wake = time.After(time.Until(decision.Wake))
			}
		}
		a.heartbeat(a.status())
		select {
		case <-time.After(heartbeatInterval):
		case event := <-a.watcher.events:
			a.watcher.observe(ctx, event)
		case <-readings:
		case answer := <-a.checks:
			a.memory = a.memory.Checked(answer)
		case <-signals:
			a.signals++
		case <-files:
		case <-wake:
		case <-ctx.Done():
		}
	}
	return nil
}

func logReport(ctx context.Context, report protocol.Report) {
	level := slog.LevelInfo
	attrs := []slog.Attr{slog.String("version", string(report.Version)), slog.String("updater", string(report.Updater))}
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("mode", string(report.Mode))
	add("awaiting", report.Awaiting)
	add("need", string(report.Need))
	add("staged", string(report.Staged))
	if source := report.Installing(); source != nil {
		add("installing", string(source.Incoming))
	}
	add("unstaged", string(report.Unstaged().Version))
	add("locksmithd", string(report.Units[protocol.Locksmithd]))
	add("acknowledged", string(report.Acknowledged))
	if report.Inhibitor != nil {
		add("inhibitor", report.Inhibitor.Who)
	}
	if report.Refused {
		add("gaveBack", string(report.Accepted))
	} else {
		add("accepted", string(report.Accepted))
	}
	if report.Fault != nil {
		level = slog.LevelWarn
		add("fault", report.Fault.Message)
	}
	slog.LogAttrs(ctx, level, "Reported", attrs...)
}

func (a *Agent) logProblem(problem error) {
	if problem == nil {
		a.problem = ""
	} else if problem.Error() != a.problem {
		a.problem = problem.Error()
		slog.Warn("Cannot read an annotation of the Node", "error", problem)
	}
}
