package updater

import (
	"time"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// Suse is the source for SUSE's hosts, where zypper and transactional-update ask for a reboot through a file. They name no version.
type Suse struct {
	// State is nil while the settings cannot be read.
	State *host.Suse
	// File has no path if an admin has moved the sentinel or switched it off, and so decides when the host reboots.
	File  Sentinel
	Units Units
	// LockedSince is zero unless transactional-update or rpm is running.
	LockedSince time.Time
}

// Name implements Source.
func (Suse) Name() protocol.SourceName { return "reboot-needed" }

// Describe implements Source.
func (s Suse) Describe(c Context) Answer {
	a := Answer{Checks: true, Fault: s.File.Fault}
	if !s.Units.describeJobs(&a, c.Last, host.TransactionalUpdate, host.OSUpdate) {
		a.Off = "neither transactional-update.timer nor os-update.timer is active"
	}
	// Neither is held. With rebootmgr masked they would reboot the host at once, and with their timers masked it would get no updates.
	if s.State != nil && s.State.TransactionalReboots && s.Units.Running(host.TransactionalUpdate.Timer()) {
		a.Rebooters = []Rebooter{{"transactional-update", "set `REBOOT_METHOD=none` in /etc/transactional-update.conf, and do not mask rebootmgr"}}
	}
	if s.State != nil && s.State.OSUpdateReboots && s.Units.Running(host.OSUpdate.Timer()) {
		a.Rebooters = append(a.Rebooters, Rebooter{"os-update", "set `REBOOT_CMD=none` in /etc/os-update.conf"})
	}
	if !s.LockedSince.IsZero() {
		a.awaitLock(c.Now, s.LockedSince, protocol.FaultFiles, "transactional-update or rpm")
	}
	switch {
	case a.Installing: // each run removes the file at its start, and writes it again at its end
		a.repeat(c.ThisBoot)
	case s.File.Exists:
		a.Need = protocol.NeedSentinel
	}
	return a
}
