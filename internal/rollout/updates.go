package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// notUpdating says why there is no evidence that a host gets its updates. It
// keeps no node from a turn, so it is not among the obstacles to admission.
func (d *decider) notUpdating(node *cluster.Node) *protocol.Condition {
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

func (d *decider) sourceFailing(node string, source protocol.Source) *protocol.Condition {
	switch {
	case source.Problem != "":
		return new(say(protocol.UpdatesFailing, "%s", source.Problem))
	case source.Since.IsZero():
		return nil
	case source.FailedDownloads >= protocol.MaxFailedDownloads:
		return new(downloadsFailing(node, source))
	}
	// Unless a check has failed, a later good one may not have been reported yet.
	good := source.Checked
	if !source.CheckFailed {
		good = good.Add(protocol.CheckResolution)
	}
	if due := slices.MaxFunc([]time.Time{source.Since, good}, time.Time.Compare).Add(d.Policy.Updates.StaleAfter); d.reached(due) {
		return new(checksStale(node, source))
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

// unsafeToReboot is a state of the host that passes by itself, and in which a
// reboot would boot a version that nobody has judged.
func unsafeToReboot(node *cluster.Node) *protocol.Condition {
	switch report := node.Report; {
	case report == nil:
	case report.Installing() != nil:
		source := report.Installing()
		return new(installing(source.Name, cmp.Or(source.Incoming, "an update")))
	case report.Unmarked():
		return new(bootUnmarked())
	}
	return nil
}
