package ledger

// For canary.watchTime after its turn, a node's failure counts against the update that it took. This
// file keeps the watches, and finds the updates that are suspect.

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

const (
	// maxWatches bounds the Lease. In a roll that is faster than that, the watched nodes are a sample.
	maxWatches = 64
	// oneIn is the share of an update's nodes that must fail for it to be suspect. Fewer are ordinary churn.
	oneIn = 20
)

// beginWatch also drops the watches that have ended well. That needs no write of its own, since they count for nothing.
func (l *Ledger) beginWatch(slot protocol.Slot, record *protocol.Turn) {
	roll, watchTime := &l.desired.Roll, l.view.Policy.Canary.WatchTime
	roll.Watches = slices.DeleteFunc(roll.Watches, func(w protocol.Watch) bool { return w.UID == slot.UID || !w.Failed() && l.hasEnded(w) })
	if watchTime > 0 && record.BootedID != "" && len(roll.Watches) < maxWatches {
		roll.Watches = append(roll.Watches, protocol.Watch{
			Release: l.spelling(record.Brought()), Node: slot.Node, UID: slot.UID, Turn: slot.Turn, BootID: record.BootedID, Until: l.view.Stamp().Add(watchTime),
		})
	}
}

// endWatch is for a node that gets another turn. A failure still counts after a repair, which says nothing about the update.
func (l *Ledger) endWatch(slot protocol.Slot) {
	roll := &l.desired.Roll
	roll.Watches = slices.DeleteFunc(roll.Watches, func(w protocol.Watch) bool { return w.UID == slot.UID && (!slot.Maintenance || !w.Failed()) })
	if at := slices.IndexFunc(roll.Watches, func(w protocol.Watch) bool { return w.UID == slot.UID }); at >= 0 {
		roll.Watches[at].Turn = slot.Turn
	}
}

func (l *Ledger) hasEnded(watch protocol.Watch) bool { return !l.view.Now().Before(watch.Until) }

// Overrules reports whether a person has just said to go on, although the move-back on a node keeps its update suspect.
func (l *Ledger) Overrules(node *cluster.Node) bool {
	moved := node.SuspectingMoveBack()
	return moved != nil && (l.trusts(moved.Release, node.Turn.ID) || l.ReleaseRequested(moved.By))
}

// trusts reports whether a person has just said to go on with a release, or without a turn's node.
func (l *Ledger) trusts(release protocol.Release, turn protocol.TurnID) bool {
	trust := l.view.LeaseAnnotation(protocol.KeyTrust)
	return l.ReleaseRequested(turn) || trust.Set && protocol.ParseBlocked(trust.Text).Has(release)
}

// DropTrust removes rota/trust, for when it has had its effect.
func (l *Ledger) DropTrust() { delete(l.desired.Annotations, protocol.KeyTrust) }

func (l *Ledger) updateWatches() {
	roll := &l.desired.Roll
	var kept []protocol.Watch
	for _, watch := range roll.Watches {
		if watch.Failed() || !l.hasEnded(watch) {
			var counts bool
			if watch, counts = l.look(watch); !counts {
				continue
			}
		}
		kept = append(kept, watch)
	}
	// An outage outlasts its watch for as long as it keeps an update suspect.
	roll.Watches = kept
	suspects := l.suspectsAmongWatches()
	roll.Watches = slices.DeleteFunc(kept, func(watch protocol.Watch) bool {
		holds := watch.Outage != "" && slices.ContainsFunc(suspects, func(s protocol.Suspect) bool { return s.Release == watch.Release })
		return watch.Failed() && l.view.Reached(watch.Until) && (!holds || l.isForgotten(watch))
	})
}

// look brings a watch up to date, and reports whether it still counts.
func (l *Ledger) look(watch protocol.Watch) (_ protocol.Watch, counts bool) {
	node := l.view.HolderOf(protocol.Slot{Node: watch.Node, UID: watch.UID})
	again := l.view.Stamp().Add(l.view.Policy.Canary.WatchTime)
	switch {
	case l.view.Policy.Canary.WatchTime == 0 || watch.Failed() && (l.trusts(watch.Release, watch.Turn) || l.BlockOf(watch.Release) != nil):
		return watch, false
	case node == nil && watch.Outage != protocol.OutageDeleted:
		watch.Outage, watch.Rebooted, watch.Until = protocol.OutageDeleted, false, again
	case node == nil || node.Turn == nil || node.Turn.ID != watch.Turn || node.Turn.Phase != protocol.Done: // the cache is behind
	case !watch.Failed() && (node.Terminating || node.Cordoned && !node.Turn.Marks.Cordon): // someone is taking it away, or working on it
		return watch, false
	case !node.Ready:
		watch.Outage = protocol.OutageNotReady
	case node.BootID != watch.BootID:
		watch.Outage, watch.Rebooted, watch.BootID, watch.Until = "", true, node.BootID, again
	default:
		watch.Outage = ""
	}
	return watch, true
}

// isForgotten reports whether a failure is too old to say anything about the next update that names no version.
func (l *Ledger) isForgotten(watch protocol.Watch) bool {
	waits := func(node *cluster.Node) bool { return node.Target() == watch.Release && node.WantsTurn() }
	return watch.Version == "" && l.view.Reached(watch.Until.Add(proofLasts)) && !slices.ContainsFunc(l.view.AllNodes(), waits)
}

func (l *Ledger) findSuspects() []protocol.Suspect {
	suspects := l.suspectsAmongWatches()
	for _, node := range l.view.AllNodes() {
		if moved := node.SuspectingMoveBack(); moved != nil {
			suspect := protocol.Suspect{Release: l.spelling(moved.Release), Evidence: moved.Evidence(node.Name)}
			if due := moved.Since.Add(l.view.Settings(node).Recovery.Timeout); moved.IsOpen() && len(moved.Pods) > 0 && !l.view.Reached(due) {
				suspect.Until = due
			}
			suspects = append(suspects, suspect)
		}
	}
	return suspects
}

func (l *Ledger) suspectsAmongWatches() (suspects []protocol.Suspect) {
	var judged []protocol.Release
	for _, watch := range l.desired.Roll.Watches {
		if watch.Failed() && !slices.Contains(judged, watch.Release) {
			judged = append(judged, watch.Release)
			if suspect, found := l.judgeWatches(watch.Release); found {
				suspects = append(suspects, suspect)
			}
		}
	}
	return suspects
}

// judgeWatches weighs the failures among a release's watched nodes against the number of nodes that have it.
func (l *Ledger) judgeWatches(release protocol.Release) (suspect protocol.Suspect, found bool) {
	var watched int
	var failed, deleted []protocol.Watch
	for _, watch := range l.desired.Roll.Watches {
		switch {
		case watch.Release != release || !watch.Failed() && l.hasEnded(watch):
			continue
		case watch.Outage == protocol.OutageDeleted:
			deleted = append(deleted, watch)
		case watch.Failed():
			failed = append(failed, watch)
		}
		watched++
	}
	if len(deleted) > 1 || l.view.Policy.OnNodeLost != policy.Continue {
		failed = append(failed, deleted...)
	}
	running := len(deleted)
	for _, node := range l.view.AllNodes() {
		if node.Report != nil && node.Report.Running() == release {
			running++
		}
	}
	if len(failed) == 0 || len(failed)*oneIn < min(max(watched, running), maxWatches) {
		return suspect, false
	}

	if at := slices.IndexFunc(failed, func(w protocol.Watch) bool { return w.Outage != "" }); at >= 0 {
		what := map[protocol.Outage]string{protocol.OutageNotReady: "went NotReady", protocol.OutageDeleted: "was deleted"}[failed[at].Outage]
		return protocol.Suspect{Release: release, Evidence: protocol.Evidence{Node: failed[at].Node, What: what + " soon after its turn"}}, true
	}
	last := slices.MaxFunc(failed, func(a, b protocol.Watch) int { return time.Time.Compare(a.Until, b.Until) })
	return protocol.Suspect{Release: release, Evidence: protocol.Evidence{Node: last.Node, What: "rebooted unplanned soon after its turn"}, Until: last.Until}, true
}
