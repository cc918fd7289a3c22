package protocol

import (
	"errors"
	"maps"
	"time"
)

const maxReportBytes = 16 << 10

// BootID is the kernel's id of one boot of one host.
type BootID string

// Report is the agent's account of one boot of its host. The first report of a
// new boot starts with no turn acknowledged or accepted.
type Report struct {
	BootID BootID `json:"bootID"`
	// BootTime is the host's clock less its uptime. The agent rewrites it only
	// when the clock has stepped by several seconds.
	BootTime time.Time `json:"bootTime,omitzero"`
	OS       string    `json:"os,omitempty"` // os-release's ID
	Version  Version   `json:"version,omitempty"`

	Updater UpdaterState `json:"updater,omitempty"`
	// Need is kept through a spell of UpdaterUnknown: nothing unstages an update.
	Need   Need    `json:"need,omitempty"`
	Staged Version `json:"staged,omitempty"`
	// NeedSince is when this boot first had a need, by the clock of BootTime.
	NeedSince time.Time `json:"needSince,omitzero"`

	Units map[Unit]UnitState `json:"units,omitempty"`

	// Acknowledged is the turn for which logind said that it would allow a reboot.
	Acknowledged TurnID `json:"acknowledged,omitempty"`
	// Accepted is the turn whose grant the agent took. Until the boot id changes
	// or Refused is set, the host may go down at any moment.
	Accepted TurnID `json:"accepted,omitempty"`
	// Accepts counts the accepts of this boot, which makes a repeat a real write.
	Accepts int `json:"accepts,omitempty"`
	// Refused gives the accept back: logind refused the first call.
	Refused bool `json:"refused,omitempty"`

	// Fault is what is wrong on the host now. A node with one is not admitted.
	Fault *Fault `json:"fault,omitempty"`
}

// UpdaterState is what update-engine is doing.
type UpdaterState string

// The states of update-engine.
const (
	UpdaterUnknown     UpdaterState = "unknown" // it or the bus does not answer
	UpdaterIdle        UpdaterState = "idle"
	UpdaterChecking    UpdaterState = "checking"
	UpdaterDownloading UpdaterState = "downloading" // from finding an update until it is staged
	UpdaterStaged      UpdaterState = "staged"
	UpdaterFailing     UpdaterState = "failing"
)

// Need is why a host wants a reboot. Empty means that it does not.
type Need string

// NeedUpdate means that update-engine has staged an update.
const NeedUpdate Need = "update"

// Unit is the name of a systemd unit.
type Unit string

// Locksmithd is the unit that reboots a Flatcar host when left alone.
const Locksmithd Unit = "locksmithd.service"

// UnitState is how far a unit is kept from running.
type UnitState string

// The states of a unit.
const (
	UnitAbsent  UnitState = "absent"
	UnitMasked  UnitState = "masked"  // persistently, and stopped
	UnitStopped UnitState = "stopped" // but free to start
	UnitRunning UnitState = "running"
	UnitUnknown UnitState = "unknown"
)

// Fault is a host error, with the service that it came from.
type Fault struct {
	Source  FaultSource `json:"source"`
	Message string      `json:"message"`
}

// FaultSource is the part of the host that failed.
type FaultSource string

// The sources of a fault.
const (
	FaultBus     FaultSource = "dbus"
	FaultUpdater FaultSource = "update-engine"
	FaultSystemd FaultSource = "systemd"
	FaultLogind  FaultSource = "logind"
	FaultFiles   FaultSource = "files"
)

// Running is the release that the host runs.
func (r Report) Running() Release { return Release{r.OS, r.Version} }

// Target is the release that a reboot would bring. Its version may be unknown.
func (r Report) Target() Release { return Release{r.OS, r.Staged} }

// Stands reports whether the host may be going down for this turn.
func (r Report) Stands(turn TurnID) bool { return r.Accepted == turn && !r.Refused }

// Encode gives the value of rota/report.
func (r Report) Encode() string { return encode(r) }

// DecodeReport reads rota/report. A node wrote it, so all its text is cleaned.
func DecodeReport(value string) (Report, error) {
	r, err := decode[Report]([]byte(value), maxReportBytes)
	if err != nil {
		return Report{}, err
	}
	r.BootID, r.OS = token(r.BootID), token(r.OS)
	if r.BootID == "" {
		return Report{}, errors.New("no boot id")
	}
	r.Version, r.Staged = ParseVersion(string(r.Version)), ParseVersion(string(r.Staged))
	r.Updater, r.Need = token(r.Updater), token(r.Need)
	for unit, state := range maps.Clone(r.Units) {
		delete(r.Units, unit)
		r.Units[token(unit)] = token(state)
	}
	if r.Fault != nil {
		r.Fault = &Fault{Source: token(r.Fault.Source), Message: Clean(r.Fault.Message)}
	}
	return r, nil
}

func token[T ~string](text T) T { return T(CleanTo(string(text), maxToken)) }
