package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
)

// notUpdating says why there is no evidence that a host gets its updates. It
// keeps no node from a turn, so it is not one of the checks of admission.
func (d *describer) notUpdating(node *cluster.Node) *protocol.Condition {
	mode, _ := node.Mode()
	report := node.Report
	if d.Policy.Updates.StaleAfter == 0 || mode != protocol.ModeManaged || report == nil || report.BootID != node.BootID ||
		report.Mode != mode || report.Sources == nil || report.Need == protocol.NeedUpdate {
		return nil
	}
	for _, source := range report.Sources {
		if failing := d.sourceFailing(node.Name, source); failing != nil {
			return failing
		}
	}
	if !slices.ContainsFunc(report.Sources, func(source protocol.Source) bool { return source.Off == "" }) {
		return new(noUpdateSource(report.Sources))
	}
	return nil
}

func (d *describer) sourceFailing(node string, source protocol.Source) *protocol.Condition {
	switch {
	case source.Problem != "":
		return new(protocol.NewCondition(protocol.UpdatesFailing, "%s", source.Problem))
	case source.Since.IsZero():
		return nil
	case source.FailedDownloads >= protocol.MaxFailedDownloads:
		return new(protocol.NewCondition(protocol.UpdatesFailing, "The last %d updates that %s found failed to download or install; run `%s` on %s to see why.",
			protocol.MaxFailedDownloads, source.Name, source.Log, node))
	}
	// Unless a check has failed, a later good one may not have been reported yet.
	good := source.Checked
	if !source.CheckFailed {
		good = good.Add(protocol.CheckResolution)
	}
	if due := slices.MaxFunc([]time.Time{source.Since, good}, time.Time.Compare).Add(d.Policy.Updates.StaleAfter); d.Reached(due) {
		return new(protocol.NewCondition(protocol.UpdatesFailing, "No good check for updates by %s is known since %s (updates.staleAfter); run `%s` on %s to see why.",
			source.Name, d.Time(cmp.Or(source.Checked, source.Since)), source.Log, node))
	}
	return nil
}

// lastCheck is the oldest of the last good checks of a host's sources, or zero if none has had one.
func lastCheck(report *protocol.Report) (oldest time.Time) {
	for _, source := range report.Sources {
		if source.Off == "" && !source.Checked.IsZero() && (oldest.IsZero() || source.Checked.Before(oldest)) {
			oldest = source.Checked
		}
	}
	return oldest
}

func noUpdateSource(sources []protocol.Source) protocol.Condition {
	why := "the agent has no updater, sentinel or check command to go by"
	if len(sources) > 0 {
		why = phrase.Clause(sources[0].Off)
	}
	return protocol.NewCondition(protocol.NoUpdateSource, "No updates are known to reach this host: %s; switch its updates on, give the agent --check-command or a --sentinel of your own, "+
		"or set updates.staleAfter: 0 if that is meant.", why)
}
