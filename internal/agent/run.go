package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// hostTimeout bounds one effect on the host. A reload of systemd is the slowest.
const hostTimeout = 30 * time.Second

// Config names the Node and the host that an agent joins together.
type Config struct {
	NodeName string
	Cluster  *rest.Config
	Root     host.Root
	Bus      host.Bus
	// Pulse, if set, is called with a line of status for as long as the loop turns.
	Pulse func(status string)
}

// Agent is the loop around Step.
type Agent struct {
	config  Config
	link    link
	memory  Memory
	updater Updater
	problem string // the last one logged
}

// New checks the configuration. It makes no request and changes nothing.
func New(config Config) (*Agent, error) {
	if len(validation.IsDNS1123Subdomain(config.NodeName)) > 0 {
		return nil, fmt.Errorf("--node-name %q is not a Node's name: use lower-case letters, digits, '-' and '.'", config.NodeName)
	}
	if _, err := readFacts(config.Root, Updater{}); err != nil {
		return nil, err
	}
	client, err := newNodeClient(config.Cluster, config.NodeName)
	if err != nil {
		return nil, fmt.Errorf("setting up the cluster's client: %w", err)
	}
	return &Agent{config: config, link: link{client: client}}, nil
}

// Ready returns nil while the agent is in touch with its Node. A fault on the
// host goes into the report instead.
func (a *Agent) Ready() error {
	if !a.link.reachable.Load() {
		return errors.New("not in touch with the API server")
	}
	return nil
}

// Run works until ctx ends, and then leaves the host as it is: a locksmithd
// started on the way out would reboot at once over a staged update.
func (a *Agent) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := a.link.open(ctx); err != nil {
		return err
	}
	readings := watchUpdater(ctx, a.config.Bus)
	for ctx.Err() == nil {
		facts, err := readFacts(a.config.Root, a.updater)
		if err != nil {
			return err
		}
		decision := Step(a.link.node, facts, a.memory, time.Now())
		a.memory = decision.Memory

		var wake <-chan time.Time
		if decision.Effect != nil {
			a.perform(ctx, decision.Effect)
			wake = time.After(0) // through the select, so that a run of slow effects starves no news
		} else {
			a.link.settle()
			a.logProblem(decision.Problem)
			if !decision.Wake.IsZero() {
				wake = time.After(time.Until(decision.Wake))
			}
		}
		a.pulse(a.status())
		select {
		case <-time.After(pulseEvery):
		case event := <-a.link.events:
			a.link.observe(ctx, event)
		case a.updater = <-readings:
		case <-wake:
		case <-ctx.Done():
		}
	}
	return nil
}

func (a *Agent) perform(ctx context.Context, effect Effect) {
	hostCtx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	switch effect := effect.(type) {
	case CheckLocksmithd:
		state, err := a.checkLocksmithd(hostCtx, effect.Mask)
		a.memory = effect.Done(a.memory, state, fault(protocol.FaultSystemd, err), time.Now())
	case AskLogind:
		err := a.config.Bus.CheckReboot(hostCtx)
		a.memory = effect.Done(a.memory, fault(protocol.FaultLogind, err), time.Now())
	case WriteReport:
		if a.link.write(ctx, effect) {
			a.memory = effect.Done(a.memory)
			logReport(ctx, effect.Report)
		}
	case Reboot:
		slog.Info("Rebooting the host", "turn", a.memory.attempt.turn)
		err := a.config.Bus.Reboot(hostCtx)
		a.memory = effect.Done(a.memory, rebootResult(err), fault(protocol.FaultLogind, err), time.Now())
	}
}

func (a *Agent) checkLocksmithd(ctx context.Context, mask bool) (protocol.UnitState, error) {
	found, err := a.config.Bus.UnitState(ctx, protocol.Locksmithd)
	if err != nil || !mask || found == protocol.UnitMasked || found == protocol.UnitAbsent {
		return found, err
	}
	switch last := a.memory.locksmithd; {
	case last.state == protocol.UnitMasked:
		slog.Warn("Someone unmasked locksmithd; masking it again", "found", found)
	case last.fault == nil:
		slog.Info("Masking and stopping locksmithd", "found", found)
	}
	return a.config.Bus.Mask(ctx, protocol.Locksmithd)
}

func rebootResult(err error) RebootResult {
	switch {
	case err == nil:
		return RebootTaken
	case errors.Is(err, host.ErrRefused):
		return RebootRefused
	default:
		return RebootUnknown
	}
}

func logReport(ctx context.Context, report protocol.Report) {
	level := slog.LevelInfo
	attrs := []slog.Attr{slog.String("version", string(report.Version)), slog.String("updater", string(report.Updater))}
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("staged", string(report.Staged))
	add("locksmithd", string(report.Units[protocol.Locksmithd]))
	add("acknowledged", string(report.Acknowledged))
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
