package ledger

import (
	"cmp"
	"slices"

	"github.com/rota/rota/internal/protocol"
)

// endedRoom is the size up to which ended turns may fill the Lease while the history cannot be written. It holds about a hundred.
const endedRoom = 32 << 10

// keepForHistory lists an ended turn on the Lease, in the write that frees its slot. Any coordinator can then copy it to the
// history, however late, so that neither a crash loses it nor a turn waits for that. The turns that the history has are dropped.
func (l *Ledger) keepForHistory(slot protocol.Slot, record *protocol.Turn) {
	ended := protocol.TurnRecord{
		ID: slot.Turn, Cluster: l.view.Policy.ClusterName, Node: slot.Node, Outcome: record.Outcome, Need: record.Need, OS: record.OS,
		From: record.From, To: record.Target, By: record.By,
		NeededAt: record.NeededAt, StartedAt: cmp.Or(slot.Admitted, l.view.Stamp()), EndedAt: cmp.Or(record.Since(), l.view.Stamp()),
	}
	if record.Booted != nil {
		ended.To = *record.Booted
	}
	if record.Requested != nil {
		ended.Request = protocol.CleanTo(*record.Requested, protocol.MaxRecordText)
	}
	if record.Cause != nil {
		ended.Cause = record.Cause.Reason
	}
	if deadline, has := l.view.Deadline(record.NeedSince); has && record.Need != "" && record.Outcome == protocol.OutcomeRebooted {
		ended.Late = ended.EndedAt.After(deadline)
	}
	roll := &l.desired.Roll
	roll.Ended = append(slices.DeleteFunc(roll.Ended, func(earlier protocol.TurnRecord) bool { return l.view.Recorded[earlier.ID] }), ended)
	for len(roll.Ended) > 1 && len(protocol.Roll{Ended: roll.Ended}.Encode()) > endedRoom {
		roll.Ended = roll.Ended[1:]
	}
}
