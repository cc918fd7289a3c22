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
	// Current is false after a failed write or a broken watch, until the Node has been read again.
	// Meanwhile the agent still manages the host's units, but writes nothing to the Node.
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

// Facts are the readings of the host that are taken before every step, without an effect.
type Facts struct {
	BootID  protocol.BootID
	Uptime  time.Duration
	OS      string
	Version protocol.Version
	Kernel  protocol.Version
	// FilesFault is why OS, Version or PackagesLocked could not be read.
	FilesFault *protocol.Fault
	// Sentinel has no path if the agent watches none.
	Sentinel updater.Sentinel
	Family   host.Family
	// Stamp changes whenever one of the family's updaters has installed something.
	Stamp string
	// Apt is nil unless the OS is of Debian's family.
	Apt *updater.Apt
	// PackagesLocked means that some program holds the lock of dpkg, rpm or transactional-update.
	PackagesLocked bool
	// RebootNeeded is SUSE's file. It has no path on any other host, or if the sentinel is not the default one.
	RebootNeeded updater.Sentinel
	// HasCheck says that there is a check command to run.
	HasCheck bool
	Engine   updater.Daemon
	// Signals counts the change notifications from systemd and logind. A new count prompts a new
	// read.
	Signals int
}

// UnitStates is one reading of the host's units, of the record of what Rota changed, and of what
// else is set to reboot the host.
type UnitStates struct {
	Locksmithd, Engine host.UnitStatus
	// Others are the units of the host's family of updaters.
	Others host.Units
	Masked host.Masked
	host.Changes
	AptReboots bool
	Scheduled  *protocol.Shutdown
	// Fault is why systemd could not be asked, and RecordFault is why the record could not be read.
	Fault, RecordFault *protocol.Fault
}

// Decision is the result of a step.
type Decision struct {
	// Memory is to be passed to the next step, after the effect's Done method has added the outcome
	// to it.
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

// ReadUnits reads the UnitStates.
type ReadUnits struct {
	// These are the inputs at the time of the read. When any of them changes, another read is due.
	mode    protocol.Mode
	updater protocol.UpdaterState
	signals int
}

// ReadPartitions reads the flags of Flatcar's /usr partitions.
type ReadPartitions struct {
	// These are the inputs at the time of the read. When any of them changes, another read is due.
	mode     protocol.Mode
	updater  protocol.UpdaterState
	sentinel int64
	turn     protocol.TurnID
}

// ReadUpdaters runs the programs that know of the host's updates, such as ostree or dnf.
type ReadUpdaters struct {
	Family host.Family
	// NeedsRestarting is false if an admin's own check command or sentinel decides whether packages need a reboot.
	NeedsRestarting bool

	// These are the other inputs at the time of the read. When any of them changes, another read is due.
	stamp   string
	turn    protocol.TurnID
	granted bool
}

// Mask adds a unit to the host's record, masks and stops it, and then reads the UnitStates.
type Mask struct {
	Unit protocol.Unit
	// Again means that the unit was masked before, and someone has unmasked it since.
	Again bool
}

// Unmask unmasks a unit that Rota masked, starts it if Start is set, and then reads the UnitStates.
type Unmask struct {
	Unit  protocol.Unit
	Start bool
}

// ChangeBootc adds the drop-in that keeps bootc from rebooting, or removes it, and then reads the UnitStates.
type ChangeBootc struct{ Hold bool }

// ChangeNextBoot changes what the next boot runs, or undoes that, and then reads the UnitStates.
type ChangeNextBoot struct {
	Kind NextBootChange
	// Unstaged is the entry for the record, when an update is unstaged.
	Unstaged host.Unstaged
	// Deployment is the one to unstage or to lock.
	Deployment host.DeploymentID
	// RemoveSentinel means that the sentinel file is the one that update-engine left.
	RemoveSentinel bool
}

// NextBootChange is a kind of ChangeNextBoot. Its value is the line that the agent logs.
type NextBootChange string

// The kinds of ChangeNextBoot. An update that was unstaged comes back through ResetEngine, RestartZincati or ForgetUnstaged.
const (
	UnstagePartition   NextBootChange = "Taking a blocked version out of the boot order"
	UnstageDeployment  NextBootChange = "Removing the deployment of a blocked version"
	ResetEngine        NextBootChange = "Having update-engine look for updates again"
	RestartZincati     NextBootChange = "Restarting zincati, so that it looks for updates again"
	ForgetUnstaged     NextBootChange = "Letting an unstaged version come back"
	ForgetEarlierBoots NextBootChange = "Removing the entries of earlier boots from the host's record"
	Relock             NextBootChange = "Locking the staged deployment again, since the host is not rebooting"
)

// StartCheck starts the check command in the background. Its result goes to Memory.Checked.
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

// Reboot asks logind to reboot the host.
type Reboot struct {
	// Unlock, if it names a deployment, is unlocked first. If that fails, logind is not called, and the reboot counts as refused.
	Unlock host.Unlocked
}

func (ReadUnits) effect()      {}
func (ReadPartitions) effect() {}
func (ReadUpdaters) effect()   {}
func (ChangeBootc) effect()    {}
func (ChangeNextBoot) effect() {}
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
