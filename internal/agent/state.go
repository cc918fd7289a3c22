// Package agent is the node's half of the protocol. Step decides, with no I/O
// and no clock, and Run performs what it decides.
package agent

import (
	"time"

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
	// FilesFault is why OS and Version could not be read.
	FilesFault *protocol.Fault
	Updater    Updater
}

// Updater is the last reading of update-engine: the zero value before the first.
type Updater struct {
	State  protocol.UpdaterState
	Staged protocol.Version
	Fault  *protocol.Fault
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

// Effect is one of CheckLocksmithd, AskLogind, WriteReport and Reboot.
type Effect interface{ effect() }

// CheckLocksmithd reads the state of the unit.
type CheckLocksmithd struct {
	// Mask says to mask and stop it too, unless it is absent or masked already.
	Mask bool

	updater protocol.UpdaterState
}

// AskLogind asks whether a reboot would be allowed.
type AskLogind struct{ occasion occasion }

// WriteReport sets rota/report, provided that the Node is still at ResourceVersion.
// After a failure of any kind the Node is not Current until it is read again.
type WriteReport struct {
	Report          protocol.Report
	ResourceVersion string

	accept *attempt // set if this write is an accept
}

// Reboot calls logind.
type Reboot struct{}

func (CheckLocksmithd) effect() {}
func (AskLogind) effect()       {}
func (WriteReport) effect()     {}
func (Reboot) effect()          {}

// RebootResult is what is known of a call to logind.
type RebootResult string

// The results of a reboot call.
const (
	RebootTaken   RebootResult = "taken" // or a shutdown was already under way
	RebootRefused RebootResult = "refused"
	RebootUnknown RebootResult = "unknown"
)
