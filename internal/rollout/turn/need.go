package turn

import (
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// recordNeed writes into an edit what a reboot from here on would serve: the request, the need and the versions.
// A repair serves none of those, so no boot during it is taken for a rollback.
func recordNeed(after *cluster.Node) {
	record, report := after.Turn, after.Report
	record.Request, record.Requested, record.By, record.NeedSince = nil, nil, "", time.Time{}
	if report != nil {
		record.OS, record.From = report.OS, report.Version
	}
	if record.Maintenance != nil {
		recordRequest(after, protocol.KeyMaintenance, protocol.CommandDrain)
		return
	}
	if report != nil {
		record.Need, record.Target, record.NeedSince = report.Need, report.Update(), report.NeedSince
	}
	recordRequest(after, protocol.KeyRequest, protocol.CommandRequest)
	record.Request = record.Requested
}

// recordRequest also says who asked and when, if the plugin's last such command is the one that stands.
func recordRequest(after *cluster.Node, key string, command protocol.Command) {
	record, request := after.Turn, after.UserAnnotation(key)
	if record.NeededAt = record.NeedSince; !request.Set {
		return
	}
	record.Requested = &request.Text
	if action := after.LastAction(command); action != nil && action.Reason == protocol.CleanTo(request.Text, protocol.MaxRecordText) {
		if record.By = action.By; record.NeededAt.IsZero() || action.At.Before(record.NeededAt) {
			record.NeededAt = action.At
		}
	}
}
