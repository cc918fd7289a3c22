package updater

import (
	"time"

	"github.com/rota/rota/internal/protocol"
)

// checkName names the check command in a report.
const checkName protocol.SourceName = "check-command"

// Check is the last result of the check command. Needed is always false if there is a Fault.
type Check struct {
	// At is when the answer came. It is zero before the first one.
	At     time.Time
	Needed bool
	Fault  *protocol.Fault
}

// Name implements Source.
func (Check) Name() protocol.SourceName { return checkName }

// Describe implements Source.
func (k Check) Describe(c Context) Answer {
	a := Answer{Checks: true, Fault: k.Fault}
	a.Log = "journalctl -u 'rota-check-*'"
	switch {
	case k.At.IsZero():
		// The command has not run yet. Keep the reported need, so that a restart of the agent does
		// not withdraw it.
		a.Need = c.ThisBoot.Need
	case k.Needed:
		a.Need = protocol.NeedCheck
	}
	if k.Fault == nil {
		a.Checked = k.At
	}
	return a
}
