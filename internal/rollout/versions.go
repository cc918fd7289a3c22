package rollout

import (
	"fmt"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

const (
	// A need that comes this soon after a boot was not cured by it.
	needReturnsWithin = 30 * time.Minute
	// The first such reboot may have been followed by a real second update.
	breakerTripsAfter = 2
)

func targetOf(node *cluster.Node) protocol.Release {
	if node.Report == nil {
		return protocol.Release{}
	}
	return node.Report.Target()
}

func targetUnknown(node *cluster.Node) bool { return node.Report != nil && node.Report.TargetUnknown() }

// versionObstacle holds even against a request: any reboot applies what is staged.
func (d *decider) versionObstacle(node *cluster.Node) *protocol.Condition {
	report := node.Report
	if report == nil {
		return nil
	}
	if source := report.Installing(); source != nil && d.blockedVersions.Has(report.Running().With(source.Incoming)) {
		return new(installingBlocked(source.Name, source.Incoming))
	}
	if report.Need == "" && report.Staged == "" && !targetUnknown(node) {
		return nil
	}
	if d.blockedVersions.Has(report.Target()) {
		return new(versionBlocked(report.Staged))
	}
	if targetUnknown(node) {
		for _, blocked := range d.blockedVersions.For(report.OS) {
			if order, ok := blocked.Compare(report.Running()); !ok || order > 0 {
				return new(maybeBlocked(blocked.Version))
			}
		}
	}
	if report.Target().Before(report.Running()) && !d.Policy.AllowDowngrade {
		return new(downgrade(report.Version, report.Staged))
	}
	if d.Policy.MinVersionAge == 0 || urgent(node) {
		return nil
	}
	since := report.NeedSince
	if report.Staged != "" {
		since = d.now
		if seen := sighting(&d.books.Roll, report.Target()); seen != nil {
			since = seen.FirstSeen
		}
	}
	if ripe := since.Add(d.Policy.MinVersionAge); !d.reached(ripe) {
		return new(versionTooNew(report.Staged, ripe))
	}
	return nil
}

// streakOf is the run of useless reboots that the node's present need continues.
func streakOf(node *cluster.Node) protocol.NoOpReboots {
	last, report := node.Turn, node.Report
	if last == nil || report == nil || report.Need == "" || report.NeedSince.Sub(report.BootTime) > needReturnsWithin ||
		report.Staged != "" && !report.Target().Same(report.Target().With(last.NoOpReboots.Target)) {
		return protocol.NoOpReboots{}
	}
	return last.NoOpReboots
}

func (d *decider) loopObstacle(node *cluster.Node) *protocol.Condition {
	streak := streakOf(node)
	// A check says what the host lacks now, so one reboot that left it unmoved is proof.
	tripped := streak.Reboots >= breakerTripsAfter || streak.Reboots > 0 && node.Report.Need == protocol.NeedCheck && node.Turn.Need == protocol.NeedCheck
	if tripped && (!requested(node) || asksForVersion(node)) {
		return new(rebootLoop(node.Name, streak.Reboots))
	}
	return nil
}

// judgeVersion notes what the host came back on, once, and reports whether it
// asked for a write. A rollback reaches the Lease before it reaches the record,
// so that no crash can lose it.
func (t turn) judgeVersion() bool {
	report := t.node.Report
	if t.record.Booted != nil || report == nil || report.BootID == t.record.BootID {
		return false
	}
	after := t.edit(t.record.Phase)
	t.noteBooted(after)
	record, lease := after.Turn, t.books.Edit()
	target := record.Goal()
	switch {
	case !record.RolledBack():
		return false // the next write notes it
	case target.Version != "" && !t.blockedVersions.Has(target):
		lease.Block(target)
	case target.Version == "" && !lease.UserAnnotation(protocol.KeyPaused).Set:
		lease.Annotations[protocol.KeyPaused] = fmt.Sprintf("node %s rolled back from an update of unknown version", t.node.Name)
	default:
		t.write(Amend, after)
		return true
	}
	t.writeLease(WriteLease{Step: Block, After: lease, Slot: t.slotFor(t.node, record.ID)})
	return true
}

// noteBooted completes the record with what judgeVersion has passed.
func (t turn) noteBooted(after *cluster.Node) {
	record, report := after.Turn, t.node.Report
	if t.record.Booted != nil || report == nil || report.BootID == record.BootID {
		return
	}
	record.Booted = new(report.Version)
	record.Untried = report.Source(func(s protocol.Source) bool { return s.Untried && s.Target == record.Target }) != nil
	if record.Need != "" && report.Version == record.From {
		record.NoOpReboots = protocol.NoOpReboots{Reboots: record.NoOpReboots.Reboots + 1, Target: record.Target}
	} else {
		record.NoOpReboots = protocol.NoOpReboots{}
	}
}
