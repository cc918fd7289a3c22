package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/updateengine"
)

const zincati protocol.Unit = "zincati.service"

// perform carries out one effect, and records its outcome in the agent's memory.
func (a *Agent) perform(ctx context.Context, effect Effect) {
	hostCtx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	root, bus := a.config.Root, a.config.Bus
	switch effect := effect.(type) {
	case ReadUnits:
		states := a.unitStates(ctx)
		a.memory = effect.Done(a.memory, states, time.Now())
	case ReadPartitions:
		flags, err := bus.Partitions(hostCtx)
		if err != nil && a.memory.partitions.at.IsZero() {
			slog.Info("Cannot read the partition flags with cgpt; inferring whether this boot is marked good from how long update-engine has run", "error", err)
		}
		a.memory = effect.Done(a.memory, flags, fault(protocol.FaultUpdater, err), time.Now())
	case Mask:
		if effect.Again {
			a.logChange(ctx, slog.LevelWarn, "A unit that Rota masked has been unmasked or started; masking it again", slog.Any("unit", effect.Unit))
		} else {
			a.logChange(ctx, slog.LevelInfo, "Masking and stopping a unit", slog.Any("unit", effect.Unit))
		}
		err := host.Mask(hostCtx, root, bus, effect.Unit)
		states := a.unitStates(ctx)
		a.memory = effect.Done(a.memory, fault(protocol.FaultSystemd, err), states, time.Now())
	case Unmask:
		a.logChange(ctx, slog.LevelInfo, "Unmasking a unit", slog.Any("unit", effect.Unit), slog.Bool("start", effect.Start))
		err := host.Unmask(hostCtx, root, bus, effect.Unit, effect.Start)
		states := a.unitStates(ctx)
		a.memory = effect.Done(a.memory, fault(protocol.FaultSystemd, err), states, time.Now())
	case StartCheck:
		a.memory = effect.Done(a.memory)
		go func() {
			needed, err := bus.Check(ctx, a.config.Check)
			deliver(ctx, a.checks, updater.Check{At: time.Now(), Needed: needed, Fault: fault(protocol.FaultCheck, err)})
		}()
	case AttemptUpdate:
		slog.Info("Asking update-engine to look for an update", "because", protocol.KeyMinVersion)
		if err := (updateengine.Client{Address: string(bus)}).AttemptUpdate(hostCtx); err != nil {
			slog.Warn("Cannot ask update-engine to look for an update; will try again", "error", err)
		}
		a.memory = effect.Done(a.memory, time.Now())
	case AskLogind:
		inhibitor, err := bus.CheckReboot(hostCtx)
		a.memory = effect.Done(a.memory, inhibitor, fault(protocol.FaultLogind, err), time.Now())
	case WriteReport:
		if a.watcher.write(ctx, effect) {
			a.memory = effect.Done(a.memory)
			logReport(ctx, effect.Report)
		}
	case Reboot:
		slog.Info("Rebooting the host", "turn", a.memory.attempt.turn)
		err := bus.Reboot(hostCtx)
		a.memory = effect.Done(a.memory, rebootResult(err), fault(protocol.FaultLogind, err), time.Now())
	}
}

// logChange logs a change to a unit, unless it is the retry of a failed one. That failure is
// already in the report.
func (a *Agent) logChange(ctx context.Context, level slog.Level, message string, attrs ...slog.Attr) {
	if a.memory.units.changeFault == nil {
		slog.LogAttrs(ctx, level, message, attrs...)
	}
}

// unitStates reads the units from systemd, and the record of masks. It has its own deadline,
// because after a Mask or Unmask that timed out it would otherwise fail too, and report the bus as
// down.
func (a *Agent) unitStates(ctx context.Context) UnitStates {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	locksmithd, locksmithdErr := a.config.Bus.Unit(ctx, protocol.Locksmithd)
	engine, engineErr := a.config.Bus.Unit(ctx, protocol.UpdateEngine)
	masked, recordErr := a.config.Root.Masked()
	states := UnitStates{
		Locksmithd:  locksmithd,
		Engine:      engine,
		Masked:      masked,
		Fault:       fault(protocol.FaultSystemd, cmp.Or(locksmithdErr, engineErr)),
		RecordFault: fault(protocol.FaultFiles, recordErr),
	}
	if a.config.Root.AptReboots() {
		states.OtherRebooters = append(states.OtherRebooters, "unattended-upgrades")
	}
	if status, err := a.config.Bus.Unit(ctx, zincati); err == nil && status.State == protocol.UnitRunning {
		states.OtherRebooters = append(states.OtherRebooters, "zincati")
	}
	return states
}

// watchHost starts watching the bus and the sentinel file, and returns a wake-up channel for each.
func (a *Agent) watchHost(ctx context.Context) (signals, files <-chan struct{}) {
	signals, signal := newWakeChannel()
	go a.config.Bus.Watch(ctx, signal, protocol.Locksmithd, protocol.UpdateEngine, zincati)
	files, touch := newWakeChannel()
	if a.config.Sentinel != "" {
		go func() {
			if err := a.config.Root.WatchSentinel(ctx, a.config.Sentinel, touch); err != nil {
				slog.Warn("Cannot watch the sentinel; reading it once a minute instead", "error", err)
			}
		}()
	}
	return signals, files
}

// newWakeChannel returns a channel and a function that signals it without blocking. Signals that
// arrive before the channel is read are merged into one.
func newWakeChannel() (<-chan struct{}, func()) {
	pending := make(chan struct{}, 1)
	return pending, func() {
		select {
		case pending <- struct{}{}:
		default:
		}
	}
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
