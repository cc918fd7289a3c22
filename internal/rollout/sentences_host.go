package rollout

import (
	"cmp"
	"fmt"

	"github.com/rota/rota/internal/protocol"
)

func frozen(node string, report protocol.Report) protocol.Condition {
	switch {
	case report.Need != "":
		return say(protocol.Frozen, "The node is frozen but already wants a reboot, which it gets only on request; run `kubectl rota request %s`.", node)
	case !report.Can(protocol.CanFreeze):
		return say(protocol.Frozen, "The node gets a turn only on request, though Rota cannot switch its updates off; run `kubectl rota opt-in %s` to have its turns again.", node)
	case report.Mode != protocol.ModeFrozen:
		return say(protocol.Frozen, "The node gets a turn only on request; to switch its updates off, the agent waits for %s.", awaited(report))
	}
	return say(protocol.Frozen, "Updates are off, and the node gets a turn only on request; run `kubectl rota opt-in %s` to have them again.", node)
}

func frozenBelow(node string, wanted protocol.Version) protocol.Condition {
	return say(protocol.Frozen, "The request is for %s, but a frozen node fetches no update; run `kubectl rota opt-in %s`.", wanted, node)
}

func awaitingUpdate(wanted protocol.Version, canCheck bool) protocol.Condition {
	if !canCheck {
		return say(protocol.AwaitingUpdate, "The request is for %s or later, and nothing is staged yet; install it on the host, or wait for the host's own updates.", wanted)
	}
	return say(protocol.AwaitingUpdate, "The request is for %s or later, and nothing is staged yet; if that lasts, check that the host is offered it.", wanted)
}

func installing(source protocol.SourceName, what protocol.Version) protocol.Condition {
	return say(protocol.AwaitingUpdate, "On the host, %s is installing %s, and a reboot now could boot it unchecked or half written; wait for that to end.", source, what)
}

func installingBlocked(source protocol.SourceName, version protocol.Version) protocol.Condition {
	return say(protocol.VersionBlocked, "On the host, %s is installing version %s, which is blocked; unstage it once it is staged, or run `kubectl rota unblock %[2]s`.", source, version)
}

func bootUnmarked() protocol.Condition {
	return say(protocol.RecentlyBooted, "The host has not marked this boot good yet, so a reboot now would roll it back; wait a minute or two for the mark.")
}

func downloadsFailing(node string, source protocol.Source) protocol.Condition {
	return say(protocol.UpdatesFailing, "The last %d updates that %s found failed to download or install; run `%s` on %s to see why.",
		protocol.MaxFailedDownloads, source.Name, source.Log, node)
}

func checksStale(node string, source protocol.Source) protocol.Condition {
	since := cmp.Or(source.Checked, source.Since)
	return say(protocol.UpdatesFailing, "No good check for updates by %s is known since %s (updates.staleAfter); run `%s` on %s to see why.",
		source.Name, clock(since), source.Log, node)
}

func noUpdateSource(sources []protocol.Source) protocol.Condition {
	why := "the agent has no updater, sentinel or check command to go by"
	if len(sources) > 0 {
		why = clause(sources[0].Off)
	}
	return say(protocol.NoUpdateSource, "No updates are known to reach this host: %s; switch its updates on, give the agent --check-command or a --sentinel of your own, "+
		"or set updates.staleAfter: 0 if that is meant.", why)
}

func restoring(node string, report *protocol.Report) protocol.Condition {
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

func leftHeld(node string, masked []protocol.Unit) protocol.Condition {
	units := make([]string, len(masked))
	for i, unit := range masked {
		units[i] = string(unit)
	}
	return say(protocol.NotManaged, "The label is gone but %s is still masked, so nothing reboots this host; run `kubectl rota opt-out %s` to hand it back, or opt-in.",
		list(units), node)
}

func inhibited(inhibitor protocol.Inhibitor) protocol.Condition {
	return say(protocol.Inhibited, "On the host, %s blocks shutdown%s; wait for it, or find it with `systemd-inhibit --list`.", inhibitor.Who, protocol.Parenthesize(inhibitor.Why))
}

func rivalsAtWork(rivals []string) string {
	return fmt.Sprintf("The host can still be rebooted out of turn, by %s; switch that off.", list(rivals))
}
