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
	case ReadUpdaters:
		answer, source, err := host.ReadUpdaters(ctx, root, bus, effect.Family, effect.NeedsRestarting)
		a.memory = effect.Done(a.memory, answer, fault(source, err), time.Now())
	case ChangeBootc:
		change, message := host.ReleaseBootc, "Removing the drop-in that keeps bootc from rebooting"
		if effect.Hold {
			change, message = host.HoldBootc, "Adding a drop-in that keeps bootc from rebooting"
		}
		a.logChange(ctx, slog.LevelInfo, message, slog.String("file", host.BootcDropIn))
		err := change(ctx, root, bus)
		states := a.unitStates(ctx)
		a.memory = effect.Done(a.memory, fault(protocol.FaultSystemd, err), states, time.Now())
	case ChangeNextBoot:
		slog.Info(string(effect.Kind), "version", cmp.Or(effect.Unstaged.Version, a.memory.units.Unstaged.Version, a.memory.report.Staged))
		failure := a.changeNextBoot(ctx, effect)
		states := a.unitStates(ctx)
		a.memory = effect.Done(a.memory, failure, states, time.Now())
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
		result, failure := a.reboot(ctx, effect)
		a.memory = effect.Done(a.memory, result, failure, time.Now())
	}
}

func (a *Agent) reboot(ctx context.Context, effect Reboot) (RebootResult, *protocol.Fault) {
	if effect.Unlock.Deployment != "" {
		slog.Info("Unlocking the staged deployment", "deployment", effect.Unlock.Deployment)
		if err := host.Unlock(ctx, a.config.Root, a.config.Bus, effect.Unlock); err != nil {
			return RebootRefused, fault(protocol.FaultOstree, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	slog.Info("Rebooting the host", "turn", a.memory.attempt.turn)
	err := a.config.Bus.Reboot(ctx)
	return rebootResult(err), fault(protocol.FaultLogind, err)
}

func (a *Agent) changeNextBoot(ctx context.Context, change ChangeNextBoot) *protocol.Fault {
	// This bounds all the steps together, so that the agent's watchdog is still fed in time.
	ctx, cancel := context.WithTimeout(ctx, 2*host.ScriptTimeout)
	defer cancel()
	root, bus := a.config.Root, a.config.Bus
	var failure *protocol.Fault
	switch change.Kind {
	case Relock:
		return fault(protocol.FaultOstree, host.Relock(ctx, root, bus, change.Deployment))
	case ForgetEarlierBoots:
		return fault(protocol.FaultFiles, root.ForgetEarlierBoots(a.memory.report.BootID))
	case UnstageDeployment:
		return fault(protocol.FaultOstree, host.UnstageDeployment(ctx, root, bus, change.Unstaged, change.Deployment))
	case UnstagePartition:
		return fault(protocol.FaultUpdater, host.UnstagePartition(ctx, root, bus, change.Unstaged))
	case ResetEngine:
		failure = fault(protocol.FaultUpdater, host.ResetEngine(ctx, root, bus, change.RemoveSentinel))
	case RestartZincati:
		failure = fault(protocol.FaultSystemd, bus.RestartZincati(ctx))
	case ForgetUnstaged:
	}
	if failure != nil {
		return failure
	}
	return fault(protocol.FaultFiles, root.ForgetUnstaged())
}

// logChange logs a change to a unit, unless it is the retry of a failed one. That failure is
// already in the report.
func (a *Agent) logChange(ctx context.Context, level slog.Level, message string, attrs ...slog.Attr) {
	if a.memory.units.changeFault == nil {
		slog.LogAttrs(ctx, level, message, attrs...)
	}
}

// unitStates reads the units from systemd, and the host's record. It has its own deadline,
// because after a Mask or Unmask that timed out it would otherwise fail too, and report the bus as
// down.
func (a *Agent) unitStates(ctx context.Context) UnitStates {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	root, bus := a.config.Root, a.config.Bus
	units, err := bus.Units(ctx, a.units()...)
	record, recordErr := root.Record()
	states := UnitStates{
		Locksmithd:  units[protocol.Locksmithd],
		Engine:      units[protocol.UpdateEngine],
		Others:      units,
		Masked:      record.Masked,
		Changes:     record.Changes,
		AptReboots:  root.AptReboots(),
		Fault:       fault(protocol.FaultSystemd, err),
		RecordFault: fault(protocol.FaultFiles, recordErr),
	}
	delete(states.Others, protocol.Locksmithd)
	delete(states.Others, protocol.UpdateEngine)
	if err == nil {
		states.Scheduled = bus.ScheduledShutdown(ctx)
	}
	return states
}

// units lists those that may update or reboot this host.
func (a *Agent) units() []protocol.Unit {
	return append([]protocol.Unit{protocol.Locksmithd, protocol.UpdateEngine}, a.family.Units()...)
}

// watchHost starts watching the bus and the files that ask for a reboot, and returns a wake-up channel for each.
func (a *Agent) watchHost(ctx context.Context) (signals, files <-chan struct{}) {
	signals, signal := newWakeChannel()
	go a.config.Bus.Watch(ctx, signal, a.units()...)
	files, touch := newWakeChannel()
	for _, file := range []host.Sentinel{a.config.Sentinel, a.family.Sentinel()} {
		if file == "" {
			continue
		}
		go func() {
			if err := a.config.Root.WatchSentinel(ctx, file, touch); err != nil {
				slog.Warn("Cannot watch a file; reading it once a minute instead", "file", file, "error", err)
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
