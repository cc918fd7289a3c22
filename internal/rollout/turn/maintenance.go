package turn

// A turn for a repair is drained like any other, and then handed over to a person in place of a grant. Its
// slot is never committed, so deleting the Node, as one does to replace a worker's machine, frees that and halts nothing.

import (
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/eviction"
)

func (t turn) handOverForMaintenance() step {
	after := t.edit(protocol.Draining)
	after.Turn.Maintenance = &protocol.Maintenance{Since: t.Stamp()}
	after.Turn.Baseline = t.AfterDrain(t.record.Baseline, t.node)
	return doing("Drained; handing the node over.", t.write(action.HandOver, after))
}

// inMaintenance keeps the node empty until the repair is over. Nothing backs the turn out, since the host may be open, or off.
func (t turn) inMaintenance() step {
	if !t.node.WantsMaintenance() {
		after := t.edit(protocol.Verifying)
		if !t.rebooted() { // its pods are still in the same containers
			after.Turn.Baseline.Containers = nil
		}
		startHook(after, protocol.AfterReboot, t.settings().Hooks.AfterReboot)
		return doing("The repair is over.", t.write(action.Verify, after))
	}
	if !t.node.Cordoned {
		after := t.edit(protocol.Draining)
		setMarks(after)
		return doing("Someone uncordoned the node during its repair; cordoning it again.", t.write(action.Amend, after))
	}
	if leaving := eviction.MustLeave(t.View, t.node, t.record, t.PodsOn(t.node.Name)); len(leaving) > 0 && t.Stale == nil {
		return t.evictPods(leaving)
	}
	return step{condition: t.describeMaintenance()}
}

func (t turn) describeMaintenance() protocol.Condition {
	var but string
	if t.node.UserAnnotation(protocol.KeySkipPods).Set {
		but = ", apart from the pods that " + protocol.KeySkipPods + " selects"
	}
	return protocol.NewCondition(protocol.InMaintenance, "The node has been drained for a repair%s since %s%s, and may be rebooted or switched off; when that is over, run `kubectl rota undrain %s`.",
		protocol.Parenthesize(t.node.UserAnnotation(protocol.KeyMaintenance).Text), t.Time(t.record.Maintenance.Since), but, t.node.Name)
}
