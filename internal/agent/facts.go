package agent

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/updateengine"
)

// readFacts fails only for what no report can do without.
func readFacts(config Config) (Facts, error) {
	root := config.Root
	bootID, err := root.BootID()
	if err != nil {
		return Facts{}, fmt.Errorf("no boot id below --host-root %q: %w", root, err)
	}
	uptime, err := host.Uptime()
	if err != nil {
		return Facts{}, err
	}
	kernel, err := host.Kernel()
	if err != nil {
		return Facts{}, err
	}
	needed, sentinelErr := root.Exists(config.Sentinel)
	release, err := root.Release()
	return Facts{
		BootID:     bootID,
		Uptime:     uptime,
		OS:         release.OS,
		Version:    release.Version,
		FilesFault: fault(protocol.FaultFiles, err),
		Kernel:     kernel,
		Sentinel:   Finding{Needed: needed, Fault: fault(protocol.FaultFiles, sentinelErr)},
		HasCheck:   len(config.Check) > 0,
	}, nil
}

func watchUpdater(ctx context.Context, bus host.Bus) <-chan Updater {
	readings := make(chan Updater)
	go func() {
		for status, err := range (updateengine.Client{Address: string(bus)}).Watch(ctx) {
			deliver(ctx, readings, describeUpdater(status, err))
		}
	}()
	return readings
}

func describeUpdater(status updateengine.Status, err error) Updater {
	if err == nil {
		switch status.Operation {
		case updateengine.Idle:
			return Updater{State: protocol.UpdaterIdle, Checked: !status.LastChecked.IsZero()}
		case updateengine.CheckingForUpdate:
			return Updater{State: protocol.UpdaterChecking}
		case updateengine.UpdateAvailable, updateengine.Downloading, updateengine.Verifying, updateengine.Finalizing:
			return Updater{State: protocol.UpdaterDownloading}
		case updateengine.UpdatedNeedReboot:
			return Updater{State: protocol.UpdaterStaged, Staged: protocol.ParseVersion(status.NewVersion)}
		case updateengine.ReportingError:
			return Updater{State: protocol.UpdaterFailing}
		}
		err = fmt.Errorf("update-engine reports an unknown operation, %q", status.Operation)
	}
	return Updater{State: protocol.UpdaterUnknown, Fault: fault(protocol.FaultUpdater, err)}
}

// connectionName is in the bus's denials. It is new with each try, so each would cost a write.
var connectionName = regexp.MustCompile(`sender=":[\d.]+" ?`)

// fault is nil for a nil error.
func fault(source protocol.FaultSource, err error) *protocol.Fault {
	if err == nil {
		return nil
	}
	if host.DeniedByAppArmor(err) {
		return &protocol.Fault{Source: protocol.FaultBus, Message: "AppArmor denies the agent the system bus; " +
			"set securityContext.appArmorProfile.type to Unconfined for its container in DaemonSet rota-node-agent"}
	}
	if errors.Is(err, host.ErrNoBus) {
		source = protocol.FaultBus
	}
	if errors.Is(err, host.ErrRecord) {
		source = protocol.FaultFiles
	}
	return &protocol.Fault{Source: source, Message: protocol.Clean(connectionName.ReplaceAllString(err.Error(), ""))}
}
