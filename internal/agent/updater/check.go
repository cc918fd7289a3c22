package updater

import (
	"time"

	"github.com/rota/rota/internal/protocol"
)

// CheckName names the check command in a report.
const CheckName protocol.SourceName = "check-command"

// Check is the last answer of the check command. With a fault it is never Needed.
type Check struct {
	// At is when the answer came. It is zero before the first one.
	At     time.Time
	Needed bool
	Fault  *protocol.Fault
}

// Name implements Source.
func (Check) Name() protocol.SourceName { return CheckName }

// Describe implements Source.
func (k Check) Describe(c Context) Answer {
	a := Answer{Checks: true, Fault: k.Fault}
	a.Log = "journalctl -u 'rota-check-*'"
	switch {
	case k.At.IsZero(): // a restart of the agent must not withdraw the need
		a.Need = c.ThisBoot.Need
	case k.Needed:
		a.Need = protocol.NeedCheck
	}
	if k.Fault == nil {
		a.Checked = k.At
	}
	return a
}
