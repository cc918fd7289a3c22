// Package agent is the node's half of the protocol. Step decides, with no I/O
// and no clock, and Run performs what it decides.
package agent

import (
	"time"

	"github.com/rota/rota/internal/agent/updater"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
)

// Node is what the agent last saw of its Node. The zero value is no Node.
type Node struct {
	// Current is false from a failed write or a broken watch until the next
	// read. The agent then still looks after the host, but writes nothing.
	Current         bool
	ResourceVersion string
	Labels          map[string]string
	Annotations     map[string]string
	Cordoned        bool
}

func (n Node) mode() (mode protocol.Mode, labelled bool) {
	value, labelled := n.Labels[protocol.KeyManaged]
	return protocol.Mode(value), labelled
}

// Facts are what the host says without being asked by an effect.
type Facts struct {
	BootID  protocol.BootID
	Uptime  time.Duration
	OS      string
	Version protocol.Version
	Kernel  protocol.Version
	// FilesFault is why OS and Version could not be read.
	FilesFault *protocol.Fault
	// Sentinel has no path if the agent watches none.
	Sentinel updater.Sentinel
	// Apt is nil unless the OS is of Debian's family.
	Apt *updater.Apt
	// HasCheck says that there is a check command to run.
	HasCheck bool
	Engine   updater.Daemon
	// Signals counts the hints from systemd and logind that something has changed.
	Signals int
}

// UnitStates is one look at the host's units, its record of masks, and its rivals.
type UnitStates struct {
	Locksmithd, Engine host.UnitStatus
	Masked             host.Masked
	OtherRebooters     []string
	// Fault is from systemd, and RecordFault is why Masked could not be read.
	Fault, RecordFault *protocol.Fault
}

// Decision is the result of a step.
type Decision struct {
	// Memory is for the next step, after the effect's Done has added to it.
	Memory Memory
	// Effect is the one thing to do before the next step. With none, wait for
	// a change of the Node or the facts, or until Wake if that is set.
	Effect Effect
	Wake   time.Time
	// Problem is state on the Node that the agent cannot read, and leaves alone.
	Problem error
}

// Effect is one of the types below. Each has a Done, which records its outcome.
type Effect interface{ effect() }

// ReadUnits takes a UnitStates.
type ReadUnits struct {
	// What prompted it: when any of these changes, another is due.
	mode    protocol.Mode
	updater protocol.UpdaterState
	signals int
}

// ReadPartitions reads the flags of Flatcar's /usr partitions.
type ReadPartitions struct {
	// What prompted it: when any of these changes, another is due.
	mode     protocol.Mode
	updater  protocol.UpdaterState
	sentinel int64
	turn     protocol.TurnID
}

// Mask records, masks and stops a unit, and then takes a UnitStates.
type Mask struct {
	Unit protocol.Unit
	// Again means that it was held before, and someone has freed it.
	Again bool
}

// Unmask hands back a unit that Rota masked, and then takes a UnitStates.
type Unmask struct {
	Unit  protocol.Unit
	Start bool
}

// StartCheck starts the check command, whose answer comes later, to Memory.Checked.
type StartCheck struct{}

// AttemptUpdate has update-engine look for an update now.
type AttemptUpdate struct{}

// AskLogind asks whether a reboot would be allowed.
type AskLogind struct {
	turnPhase turnPhase
	signals   int
}

// WriteReport sets rota/report, provided that the Node is still at ResourceVersion.
// After a failure of any kind the Node is not Current until it is read again.
type WriteReport struct {
	Report          protocol.Report
	ResourceVersion string

	accept *attempt // set if this write is an accept
}

// Reboot calls logind.
type Reboot struct{}

func (ReadUnits) effect()      {}
func (ReadPartitions) effect() {}
func (Mask) effect()           {}
func (Unmask) effect()         {}
func (StartCheck) effect()     {}
func (AttemptUpdate) effect()  {}
func (AskLogind) effect()      {}
func (WriteReport) effect()    {}
func (Reboot) effect()         {}

// RebootResult is what is known of a call to logind.
type RebootResult string

// The results of a reboot call.
const (
	RebootTaken   RebootResult = "taken" // or a shutdown was already under way
	RebootRefused RebootResult = "refused"
	RebootUnknown RebootResult = "unknown"
)
