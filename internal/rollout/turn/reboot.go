package turn

import (
	"cmp"
	"time"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

func (t turn) grant() step {
	after := t.edit(protocol.Rebooting)
	recordNeed(after)
	after.Turn.Baseline.Containers = t.Containers(t.node)
	after.Turn.Baseline.Daemons = t.DaemonsAfterDrain(t.node, t.record.Baseline.Daemons)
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
		what, phrase.Time(t.rebootDue()), t.node.Name, releaseCommand(t.node.Name))}
}

// rebootDue is the time of the grant or, if the host rebooted unasked, when that was seen.
func (t turn) rebootDue() time.Time {
	return cmp.Or(t.record.Times[protocol.Rebooting], t.record.Times[protocol.Verifying])
}

func (t turn) rebootIsLate() bool { return t.Reached(t.rebootDue().Add(t.Policy.RebootTimeout)) }

// bootedRecord gives the turn's record with the version that the host came back on. It gives the record
// as it is if that is already in it, or if the agent has not reported the new boot.
func (t turn) bootedRecord() protocol.Turn {
	record, report := *t.record, t.node.Report
	if record.Booted != nil || report == nil || report.BootID == record.BootID {
		return record
	}
	record.Booted = new(report.Version)
	record.Untried = report.Source(func(s protocol.Source) bool { return s.Untried && s.Target == record.Target }) != nil
	if record.NoOpReboots = (protocol.NoOpReboots{}); record.Need != "" && report.Version == record.From {
		record.NoOpReboots = protocol.NoOpReboots{Reboots: t.record.NoOpReboots.Reboots + 1, Target: record.Target}
	}
	return record
}

// withBootedVersion gives the turn with its record completed by bootedRecord, for the next write to carry.
func (t turn) withBootedVersion() turn {
	t.record = new(t.bootedRecord())
	return t
}

// justRolledBack reports whether the host has come back on its old version, and the record does not say so yet.
func (t turn) justRolledBack() bool { return t.record.Booted == nil && t.bootedRecord().RolledBack() }

// recordRollback blocks the version on the Lease before it writes the turn's record, so that no crash can lose the block.
func (t turn) recordRollback() step {
	const message = "The host came back on its old version."
	if block, due := t.Ledger.StopAfterRollback(t.node, t.record); due {
		return doing(message, block)
	}
	return doing(message, t.write(action.Amend, t.withBootedVersion().edit(t.record.Phase)))
}
