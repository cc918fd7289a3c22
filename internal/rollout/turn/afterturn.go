package turn

// A node whose turn has ended may still roll back, or carry marks that are for the proof of its update.

import (
	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// hasLooseEnds tells the few nodes whose ended turn needs a closer look.
func hasLooseEnds(node *cluster.Node) bool {
	record := node.Turn
	changedVersion := record.Booted != nil && node.Report != nil && node.Report.Version != *record.Booted
	return changedVersion || record.Marks.Cordon || record.Marks.Autoscalers != nil || record.MoveBack.IsOpen() || record.MoveBack.IsBad()
}

// afterTurn gives a step with a condition only while the node is busy with a move-back.
func (t turn) afterTurn() step {
	moved := t.record.MoveBack
	only := func(s step) step { return step{actions: s.actions} }
	switch {
	case t.justRolledBack():
		return only(t.recordRollback())
	case t.record.Marks.Cordon && !t.node.Cordoned:
		return only(t.dropCordonClaim())
	case t.Stale != nil:
		return step{}
	case moved.IsOpen():
		return t.moveBack()
	case t.Ledger.Overrules(t.node) || moved.IsBad() && moved.Version != "" && t.mayComeBack():
		return step{actions: []action.Action{t.write(action.Amend, t.editWithVerdict(moved.With(protocol.VerdictCleared)))}}
	case t.record.Marks.Autoscalers != nil && !t.Ledger.IsProving(t.node):
		after := t.edit(protocol.Done)
		restoreAutoscalerKeys(after)
		return step{actions: []action.Action{t.write(action.Amend, after)}}
	}
	return step{}
}

// mayComeBack reports whether a node that is set aside has left its bad version, or that has been unblocked.
// A pause may mean that the Lease was rebuilt, and has lost its blocks.
func (t turn) mayComeBack() bool {
	release := t.record.MoveBack.Release
	return t.node.Report != nil && !t.node.RunsExactly(release) || t.Ledger.BlockOf(release) == nil && t.Pause() == nil
}
