package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/pkg/updateengine"
)

// readFacts reads the host's files and clocks. It fails only if the boot id, the uptime or the
// kernel's release cannot be read, since every report needs those. Other errors become faults in
// the result.
func readFacts(config Config) (Facts, error) {
	root := config.Root
	bootID, err := root.BootID()
	if err != nil {
		return Facts{}, fmt.Errorf("cannot read the host's boot id below --host-root %q: %w", root, err)
	}
	uptime, err := host.Uptime()
	if err != nil {
		return Facts{}, err
	}
	kernel, err := host.Kernel()
	if err != nil {
		return Facts{}, err
	}
	release, err := root.Release()
	facts := Facts{
		BootID:     bootID,
		Uptime:     uptime,
		OS:         release.OS,
		Version:    release.Version,
		FilesFault: fault(protocol.FaultFiles, err),
		Kernel:     kernel,
		Sentinel:   readSentinel(root, config.Sentinel),
		HasCheck:   len(config.Check) > 0,
	}
	facts.Family = root.Family()
	facts.Stamp = root.Stamp(facts.Family.Files())
	switch family := facts.Family; {
	case family.Apt:
		apt, err := root.Apt(kernel)
		facts.Apt, facts.PackagesLocked = &updater.Apt{Apt: apt, Fault: fault(protocol.FaultApt, err)}, apt.Locked
	case family.Dnf:
		facts.PackagesLocked, err = root.RpmLocked()
		facts.FilesFault = cmp.Or(facts.FilesFault, fault(protocol.FaultDnf, err))
	case family.Suse:
		facts.PackagesLocked, err = root.SuseInstalling()
		facts.FilesFault = cmp.Or(facts.FilesFault, fault(protocol.FaultFiles, err))
		if config.Sentinel == host.DefaultSentinel {
			facts.RebootNeeded = readSentinel(root, host.RebootNeeded)
		}
	}
	return facts, nil
}

func readSentinel(root host.Root, path host.Sentinel) updater.Sentinel {
	sentinel := updater.Sentinel{Path: path}
	var err error
	if sentinel.Exists, err = root.Exists(path); sentinel.Exists {
		sentinel.Modified, err = root.Modified(string(path))
	}
	sentinel.Fault = fault(protocol.FaultFiles, err)
	return sentinel
}

// watchEngine folds every status of update-engine into seen, until ctx ends. It runs beside the
// agent's loop, so that no status is missed while the loop is busy.
func watchEngine(ctx context.Context, bus host.Bus, seen *atomic.Pointer[updater.Daemon], changed func()) {
	for status, err := range (updateengine.Client{Address: string(bus)}).Watch(ctx) {
		if err != nil {
			seen.Store(new(seen.Load().ObserveFault(fault(protocol.FaultUpdater, err), time.Now())))
		} else {
			seen.Store(new(seen.Load().Observe(status, time.Now())))
		}
		changed()
	}
}

// connectionName matches the sender's name in an access error from D-Bus. That name changes with
// each connection, so it is removed: otherwise each retry would change the report and cost a Node
// write.
var connectionName = regexp.MustCompile(`sender=":[\d.]+" ?`)

// fault turns an error into a fault for the report, with advice if AppArmor or SELinux is the
// cause. It returns nil for a nil error.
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
	return &protocol.Fault{Source: source, Message: protocol.Clean(host.SELinuxAdvice(err) + connectionName.ReplaceAllString(err.Error(), ""))}
}
