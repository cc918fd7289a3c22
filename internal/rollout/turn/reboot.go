package turn

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

func (t turn) grant() step {
	after := t.edit(protocol.Rebooting)
	recordNeed(after)
	after.Turn.Baseline = t.AfterDrain(t.record.Baseline, t.node)
	return doing("Granting the reboot.", t.write(action.Grant, after))
}

// rebooting waits for the agent to accept its grant, and then for the host to come
// back. No timer ends an accepted turn: only a new boot or a release does.
func (t turn) rebooting() step {
	switch {
	case t.accepted():
		return t.await("the host to come back with a new boot id")
	case t.node.Report.Accepted == t.record.ID: // the agent has given its accept back
		return t.fail(t.Checker.HostProblem(t.node).Or(protocol.NewCondition(protocol.HostError, "logind refused the reboot; see the agent's log on %s.", t.node.Name)))
	case t.Reached(t.record.Since().Add(answerTimeout)):
		return t.fail(t.agentSilent("accept its grant"))
	}
	return doing("Waiting for the agent to accept its grant.")
}

// await is the step of a turn that waits for something after its grant. Once rebootTimeout has passed, the turn is overdue.
func (t turn) await(what string) step {
	if !t.rebootIsLate() {
		return doing("Waiting for " + what + ".")
	}
	return step{overdue: true, condition: protocol.NewCondition(protocol.Overdue, "Still waiting for %s, after a reboot due at %s; repair %s, or give up on its turn with %s.",
		what, t.Time(t.rebootDue()), t.node.Name, releaseCommand(t.node.Name))}
}

// rebootDue is the time of the grant or, if the host rebooted unasked, when that was seen.
func (t turn) rebootDue() time.Time {
	return cmp.Or(t.record.Times[protocol.Rebooting], t.record.Times[protocol.Verifying])
}

func (t turn) rebootIsLate() bool { return t.Reached(t.rebootDue().Add(t.Policy.RebootTimeout)) }

// bootedRecord gives the turn's record with the version that the host came back on. It gives the record
// as it is if that is already in it and the host has not fallen back since, or if the agent has not reported the new boot's version.
func (t turn) bootedRecord() protocol.Turn {
	record, report := *t.record, t.node.Report
	if t.hasFallenBack() {
		record.Target, record.Booted = *record.Booted, new(report.Version)
		if record.Outcome == protocol.OutcomeRebooted {
			record.Outcome = protocol.OutcomeRolledBack
		}
		return record
	}
	if record.Booted != nil || record.Phase == protocol.Done || report == nil || report.BootID == record.BootID || report.VersionUnreadable() {
		return record
	}
	record.Booted, record.BootedID, record.Machine = new(report.Version), report.BootID, t.node.Machine(t.Policy.Identity)
	record.Untried = report.Source(func(s protocol.Source) bool { return s.Untried && s.Target == record.Target }) != nil
	if record.NoOpReboots = (protocol.NoOpReboots{}); record.Need != "" && report.Version == record.From {
		record.NoOpReboots = protocol.NoOpReboots{Reboots: t.record.NoOpReboots.Reboots + 1, Target: record.Target}
	}
	return record
}

// hasFallenBack reports whether the host has booted its new version, and has since gone back to the old one.
// After the turn, another machine may have taken the Node over, so the record must name this one.
func (t turn) hasFallenBack() bool {
	record := t.record
	return record.Need == protocol.NeedUpdate && record.Booted != nil && t.node.RunsExactly(record.Origin()) && t.node.Report.BootID != record.BootID && t.node.Report.BootID != record.BootedID &&
		!record.Origin().Same(record.Origin().With(*record.Booted)) && (record.Phase != protocol.Done || record.Machine == t.node.Machine(t.Policy.Identity))
}

// withBootedVersion gives the turn with its record completed by bootedRecord, for the next write to carry.
func (t turn) withBootedVersion() turn {
	t.record = new(t.bootedRecord())
	return t
}

// justRolledBack reports whether the host has come back on its old version, and the record does not say so yet.
func (t turn) justRolledBack() bool { return !t.record.RolledBack() && t.bootedRecord().RolledBack() }

// recordRollback blocks the version on the Lease before it writes the turn's record, so that no crash can lose the block.
func (t turn) recordRollback() step {
	const message = "The host came back on its old version."
	if block, due := t.Ledger.StopAfterRollback(t.node, t.withBootedVersion().record); due {
		return doing(message, block)
	}
	return doing(message, t.write(action.Amend, t.withBootedVersion().edit(t.record.Phase)))
}
