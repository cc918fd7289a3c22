package optout

import (
	"strings"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

// summarize describes the state that a node and its host are left in. clean is the node with Rota's keys erased.
func summarize(node, clean *cluster.Node, goingDown bool) []string {
	clauses := []string{"opted out, with no trace left on the Node"}
	switch {
	case goingDown && clean.Cordoned:
		clauses = append(clauses, "it stays cordoned, as its host may still be going down; once it is back: kubectl uncordon "+node.Name)
	case goingDown:
		clauses = append(clauses, "its host may still be going down")
	case clean.Cordoned:
		clauses = append(clauses, "it stays cordoned, because a person cordoned it or set "+protocol.KeyKeepCordoned)
	case node.Cordoned:
		clauses = append(clauses, "uncordoned")
	}
	switch report := node.Report; {
	case report == nil:
	case len(report.Masked) > 0:
		clauses = append(clauses, "still masked on its host: "+joinUnits(report.Masked))
	case len(report.DropIns) > 0:
		clauses = append(clauses, "still with Rota's drop-in on its host: "+joinUnits(report.DropIns))
	case report.Source(func(s protocol.Source) bool { return s.FleetLock }) != nil:
		clauses = append(clauses, "its updater still asks FleetLock, and Rota's endpoint never grants a reboot: give the updater another strategy or server, or the host is never patched")
	case report.Mode == protocol.ModeRestore && report.Need == protocol.NeedUpdate && report.Updater != protocol.UpdaterAbsent:
		clauses = append(clauses, "an update is staged, so locksmithd was not started: the host needs one reboot by hand")
	case report.Mode == protocol.ModeRestore && report.Units[protocol.Locksmithd] == protocol.UnitStopped:
		clauses = append(clauses, "its host is restored, but locksmithd does not run: once an update is staged, the host needs one reboot by hand")
	case report.Mode == protocol.ModeRestore:
		clauses = append(clauses, "its host is restored")
	}
	return clauses
}

func joinUnits(units []protocol.Unit) string {
	names := make([]string, len(units))
	for i, unit := range units {
		names[i] = string(unit)
	}
	return strings.Join(names, " ")
}
