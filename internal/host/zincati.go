package host

import (
	"context"
	"strconv"
	"strings"

	"github.com/rota/rota/internal/protocol"
)

// ZincatiService is Fedora CoreOS's updater.
const ZincatiService protocol.Unit = "zincati.service"

// Zincati is what a running zincati says of itself in its metrics. They show the settings
// that it started with, which its files may not, and whether its checks succeed, which nothing else does.
type Zincati struct {
	Enabled bool
	// FleetLock means that it asks a FleetLock server before it reboots. With any other strategy, it asks nobody.
	FleetLock bool
	// These count from its start.
	GoodChecks, FailedChecks, FailedDeploys int
}

// zincatiScript reads the metrics on the host, because only zincati's own user may connect to their socket without capabilities.
const zincatiScript = `part zincati timeout 5 socat -u UNIX-CONNECT:/run/zincati/public/metrics.promsock -
`

func parseZincati(found parts) *Zincati {
	metrics := found["zincati"]
	if metrics.status != 0 || !strings.Contains(metrics.text, "\nzincati_") {
		return nil
	}
	// total adds up the samples of a metric, over all its labels.
	total := func(metric string) (sum int) {
		for line := range strings.Lines(metrics.text) {
			if rest, found := strings.CutPrefix(line, metric); found && strings.IndexAny(rest, " {") == 0 {
				value, _ := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndexByte(rest, ' ')+1:]), 64) // what is not a number counts as none
				sum += int(value)
			}
		}
		return sum
	}
	failed := total("zincati_cincinnati_update_checks_errors_total")
	return &Zincati{
		Enabled:    total("zincati_update_agent_updates_enabled") > 0,
		FleetLock:  total(`zincati_updates_strategy_mode{strategy="fleet_lock"}`) > 0,
		GoodChecks: total("zincati_cincinnati_update_checks_total") - failed, FailedChecks: failed,
		FailedDeploys: total("zincati_rpm_ostree_deploy_failures_total"),
	}
}

// RestartZincati has zincati look for updates again. Once it has staged one, it looks for no other while it runs.
func (b Bus) RestartZincati(ctx context.Context) error {
	ctx, conn, err := b.connectSystemd(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return runJob(ctx, "restarting", ZincatiService, conn.TryRestartUnitContext)
}
