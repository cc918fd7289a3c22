package rollout

import (
	"fmt"

	"github.com/rota/rota/internal/protocol"
)

func frozen(node string, report protocol.Report) protocol.Obstacle {
	switch {
	case report.Need != "":
		return say(protocol.Frozen, "The node is frozen but already wants a reboot, which it gets only on request; run `kubectl rota request %s`.", node)
	case report.Mode != protocol.ModeFrozen:
		return say(protocol.Frozen, "The node gets a turn only on request; to switch its updates off, the agent waits for %s.", awaited(report))
	}
	return say(protocol.Frozen, "Updates are off, and the node gets a turn only on request; run `kubectl rota opt-in %s` to have them again.", node)
}

func frozenBelow(node string, wanted protocol.Version) protocol.Obstacle {
	return say(protocol.Frozen, "The request is for %s, but a frozen node fetches no update; run `kubectl rota opt-in %s`.", wanted, node)
}

func awaitingUpdate(wanted protocol.Version, updater protocol.UpdaterState) protocol.Obstacle {
	return say(protocol.AwaitingUpdate, "The request is for %s or later, and nothing is staged yet (update-engine is %s); if that lasts, check that the host is offered it.",
		wanted, updater)
}

func restoring(node string, report *protocol.Report) protocol.Obstacle {
	switch {
	case report == nil:
		return noReport(node)
	case report.Mode != protocol.ModeRestore:
		return say(protocol.Restoring, "To hand the host back, the agent waits for %s.", awaited(*report))
	}
	return say(protocol.Restored, "The host looks after itself again; finish with `kubectl rota opt-out %s`.", node)
}

func awaited(report protocol.Report) string {
	if report.Awaiting == "" {
		return "systemd"
	}
	return clause(report.Awaiting)
}

func leftHeld(node string, masked []protocol.Unit) protocol.Obstacle {
	units := make([]string, len(masked))
	for i, unit := range masked {
		units[i] = string(unit)
	}
	return say(protocol.NotManaged, "The label is gone but %s is still masked, so nothing reboots this host; run `kubectl rota opt-out %s` to hand it back, or opt-in.",
		list(units), node)
}

func inhibited(inhibitor protocol.Inhibitor) protocol.Obstacle {
	return say(protocol.Inhibited, "On the host, %s blocks shutdown%s; wait for it, or find it with `systemd-inhibit --list`.", inhibitor.Who, protocol.Aside(inhibitor.Why))
}

func rivalsAtWork(rivals []string) string {
	return fmt.Sprintf("The host can still be rebooted out of turn, by %s; switch that off.", list(rivals))
}
