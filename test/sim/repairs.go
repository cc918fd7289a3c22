package sim

import (
	"slices"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// repair is a person who asks for a node, switches its host off once Rota has handed it over, and gives it back later.
var repair = &fault{name: "a repair", explains: reasons(protocol.InMaintenance), strike: func(m *machine, _ *process) func() {
	m.annotate(protocol.KeyMaintenance, "a disk")
	return func() {
		m.annotate(protocol.KeyMaintenance, "")
		m.start()
	}
}}

// checkRepair holds a turn for a repair to invariant 10.
func (w *world) checkRepair(m *machine, old *cluster.Node) {
	record := m.node.Turn
	if record == nil || record.Maintenance == nil {
		return
	}
	handedOver := old.Turn != nil && old.Turn.ID == record.ID && old.Turn.HandedOver()
	switch {
	case record.Phase == protocol.Rebooting:
		w.violate("10: the repair of %s leads to a grant", m.name)
	case handedOver && record.Phase == protocol.BackingOut:
		w.violate("10: the repair of %s is backed out, though it may have begun", m.name)
	case handedOver && old.Cordoned && !m.node.Cordoned && old.Turn.Phase == protocol.Draining && record.Phase != protocol.Released:
		w.violate("10: %s is uncordoned during its repair", m.name)
	case !handedOver && record.HandedOver():
		w.Reached["event hands a node over"]++
		w.checkDrained(m)
		if w.lease != nil && !hasTurn(w.holders(), record.ID) && !w.truth(record.ID).released {
			w.violate("10: %s is handed over with no slot", m.name)
		}
		if w.chance(0.5) {
			m.soon(time.Minute, m.during(m.switchOffForRepair))
		}
	}
}

func (m *machine) switchOffForRepair() {
	if slices.ContainsFunc(m.conditions, func(c *condition) bool { return c.fault == repair && c.machine == m }) {
		m.logf("%s: is switched off for its repair", m.name)
		m.powerOff()
	}
}
