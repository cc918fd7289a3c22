package updater

import (
	"time"

	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// ZincatiChecks is what one process of the agent has learned from zincati's counters. It is the zero value before the first reading.
type ZincatiChecks struct {
	// checked is a time since which a check is known to have succeeded. failed means that the last check that was seen did not.
	checked time.Time
	failed  bool

	// seen holds the highest counts so far. zincati counts a check as it begins, so one that fails looks good until it ends.
	seen host.Zincati
	read time.Time
}

// Observe returns the state after one more reading. started is when this zincati began to count.
func (z ZincatiChecks) Observe(counts host.Zincati, started, now time.Time) ZincatiChecks {
	if started.After(z.read) {
		z.seen, z.read = host.Zincati{}, started
	}
	switch {
	case counts.FailedDeploys > z.seen.FailedDeploys:
		z.failed = true
	case counts.GoodChecks > z.seen.GoodChecks:
		z.checked, z.failed = z.read, false
	case counts.FailedChecks > z.seen.FailedChecks:
		z.failed = true
	}
	counts.GoodChecks = max(counts.GoodChecks, z.seen.GoodChecks)
	z.seen, z.read = counts, now
	return z
}

// describeZincati adds what a running zincati says of itself.
func (o Ostree) describeZincati(a *Answer) {
	a.Log = "journalctl -u zincati"
	a.Checked = later(a.Checked, o.Zincati.checked)
	a.CheckFailed = o.Zincati.failed || a.CheckFailed && o.Zincati.checked.IsZero()
	if o.State == nil {
		return
	}
	switch zincati := o.State.Zincati; {
	case zincati == nil:
		a.Rebooters = append(a.Rebooters, Rebooter{"zincati", "that is not so if its updates.strategy is fleet_lock, but the agent cannot read its metrics to tell, so check that the host has socat"})
	case zincati.FleetLock:
		a.FleetLock = true
	default:
		a.Rebooters = append(a.Rebooters, Rebooter{"zincati", `set updates.strategy = "fleet_lock" in /etc/zincati/config.d, with the Service of deploy/fleetlock as updates.fleet_lock.base_url`})
	}
	if !a.Staged {
		a.FailedDownloads = min(o.Zincati.seen.FailedDeploys, protocol.MaxFailedDownloads)
	}
}
