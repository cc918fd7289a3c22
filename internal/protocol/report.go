package protocol

import (
	"cmp"
	"errors"
	"maps"
	"strings"
	"time"
)

// BootID is the kernel's id of one boot of one host.
type BootID string

// Report is what the agent says about one boot of its host. The first report of a new boot starts
// with no turn acknowledged or accepted.
type Report struct {
	BootID BootID `json:"bootID"`
	// BootTime is the host's clock less its uptime. The agent rewrites it only
	// when the clock has stepped by several seconds.
	BootTime time.Time `json:"bootTime,omitzero"`
	OS       string    `json:"os,omitempty"` // os-release's ID
	// Version is the one that a reboot can change: the image's on a host that is updated
	// as a whole, and otherwise the kernel's, with the OS's in OSVersion.
	Version   Version `json:"version,omitempty"`
	OSVersion Version `json:"osVersion,omitempty"`
	// Unplanned is the time of the last boot that Rota did not order. It is carried from each
	// boot's report to the next.
	Unplanned time.Time `json:"unplanned,omitzero"`

	// Sources are the host's sources of updates. An agent that finds none reports an empty list. It
	// is nil only in reports from older releases, which lack this field.
	Sources []Source `json:"sources,omitzero"`
	// Updater is update-engine's state, for coordinators that do not read Sources.
	Updater UpdaterState `json:"updater,omitempty"`
	// Need and Staged sum up the sources. Any reboot applies what is staged,
	// whether or not the host asks for one.
	Need   Need    `json:"need,omitempty"`
	Staged Version `json:"staged,omitempty"`
	// NeedSince is when this boot first had a need, by the clock of BootTime.
	NeedSince time.Time `json:"needSince,omitzero"`

	Units map[Unit]UnitState `json:"units,omitempty"`
	// Masked are the units that the host's record says Rota masked.
	Masked []Unit `json:"masked,omitempty"`
	// DropIns are the units that the record says Rota gave a drop-in, so that they do not reboot the host.
	DropIns []Unit `json:"dropIns,omitempty"`
	// Mode is the value of rota/managed, once the host is fully in that mode. Until then, Awaiting
	// may say why not. It completes the sentence "it waits for ...".
	Mode     Mode   `json:"mode,omitempty"`
	Awaiting string `json:"awaiting,omitempty"`
	// Remasks counts the times in this boot that someone unmasked a unit, and the agent masked it
	// again.
	Remasks int `json:"remasks,omitempty"`
	// OtherRebooters are the other programs that are set to reboot the host, such as zincati.
	OtherRebooters []string `json:"rivals,omitempty"`
	// Remedies are clauses that say how to keep those programs from rebooting, and leave their updates on.
	Remedies []string `json:"remedies,omitempty"`
	// Scheduled is a shutdown that some program has scheduled with logind.
	Scheduled *Shutdown `json:"scheduledShutdown,omitempty"`
	// Inhibitor is a block on shutdown. Once the agent has seen one, it watches it until it ends.
	Inhibitor *Inhibitor `json:"inhibitor,omitempty"`

	// Acknowledged is the turn for which logind said that it would allow a reboot.
	Acknowledged TurnID `json:"acknowledged,omitempty"`
	// Accepted is the turn whose grant the agent took. Until the boot id changes
	// or Refused is set, the host may go down at any moment.
	Accepted TurnID `json:"accepted,omitempty"`
	// Accepts counts the accepts of this boot, so that a repeated accept still changes the Node.
	Accepts int `json:"accepts,omitempty"`
	// Refused withdraws the accept, because logind refused the first call to reboot.
	Refused bool `json:"refused,omitempty"`

	// Fault is what is wrong on the host now. A node with one is not admitted.
	Fault *Fault `json:"fault,omitempty"`
}

// UpdaterState is what update-engine is doing.
type UpdaterState string

// The states of update-engine.
const (
	UpdaterUnknown     UpdaterState = "unknown" // it or the bus does not answer
	UpdaterAbsent      UpdaterState = "absent"  // the host has no such unit
	UpdaterOff         UpdaterState = "off"     // it is masked, which is no fault
	UpdaterIdle        UpdaterState = "idle"
	UpdaterChecking    UpdaterState = "checking"
	UpdaterDownloading UpdaterState = "downloading" // from finding an update until it is staged
	UpdaterStaged      UpdaterState = "staged"
	UpdaterFailing     UpdaterState = "failing" // only agents of the first release report it
)

// Need is why a host wants a reboot. Empty means that it does not.
type Need string

// The needs of a host.
const (
	NeedUpdate   Need = "update"   // the next boot is to run another version
	NeedSentinel Need = "sentinel" // a file that asks for a reboot exists
	NeedCheck    Need = "check"    // the check command, or dnf's needs-restarting, says so
)

// Inhibitor is who has asked logind to block shutdown, and why.
type Inhibitor struct {
	Who string `json:"who"`
	Why string `json:"why,omitempty"`
}

// Shutdown is a reboot or a power-off that is to come.
type Shutdown struct {
	// Kind is logind's word for it, such as "reboot" or "poweroff".
	Kind string    `json:"kind"`
	At   time.Time `json:"at"`
}

// Unit is the name of a systemd unit.
type Unit string

// The units that reboot and update a Flatcar host when left alone.
const (
	Locksmithd   Unit = "locksmithd.service"
	UpdateEngine Unit = "update-engine.service"
)

// UnitState says whether a unit is running, and whether it can start.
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
	FaultBus       FaultSource = "dbus"
	FaultUpdater   FaultSource = "update-engine"
	FaultSystemd   FaultSource = "systemd"
	FaultLogind    FaultSource = "logind"
	FaultApt       FaultSource = "apt"
	FaultOstree    FaultSource = "ostree"
	FaultSysupdate FaultSource = "systemd-sysupdate"
	FaultDnf       FaultSource = "dnf"
	FaultCheck     FaultSource = "check-command"
	FaultFiles     FaultSource = "files"
)

// Running is the release that the host runs.
func (r Report) Running() Release { return Release{r.OS, r.Version} }

// Target is the release that a reboot would bring. Its version may be unknown.
func (r Report) Target() Release { return Release{r.OS, r.Staged} }

// Update is the version that the host asks to be rebooted into, if it names one.
// One that is staged with no such need may not boot, so it is left out.
func (r Report) Update() Version {
	if r.Need != NeedUpdate {
		return ""
	}
	return r.Staged
}

// VersionUnreadable reports whether a fault keeps the agent from naming the version that the host runs.
func (r Report) VersionUnreadable() bool { return r.Version == "" && r.Fault != nil }

// MayBeGoingDown reports whether the accept of any turn stands.
func (r Report) MayBeGoingDown() bool { return r.Accepted != "" && !r.Refused }

// AcceptStands reports whether the host may be going down for this turn.
func (r Report) AcceptStands(turn TurnID) bool { return r.Accepted == turn && !r.Refused }

// Encode gives the value of rota/report.
func (r Report) Encode() string { return encode(r) }

// DecodeReport reads rota/report. A node wrote it, so all its text is cleaned.
func DecodeReport(value string) (Report, error) {
	r, err := decode[Report]([]byte(value), reportLimits)
	if err != nil {
		return Report{}, err
	}
	if r = r.Cleaned(); r.BootID == "" {
		return Report{}, errors.New("no boot id")
	}
	return r, nil
}

// Cleaned is the report as it reads back, with its text plain and bounded.
func (r Report) Cleaned() Report {
	r.BootID, r.OS = cleanToken(r.BootID), leaseSafe(cmp.Or(r.OS, "linux")) // os-release's own default
	r.BootTime, r.NeedSince, r.Unplanned = r.BootTime.UTC(), r.NeedSince.UTC(), r.Unplanned.UTC()
	r.Version, r.Staged = ParseVersion(string(r.Version)), leaseSafe(ParseVersion(string(r.Staged)))
	r.Updater, r.Need = cleanToken(r.Updater), cleanToken(r.Need)
	r.Sources = cleanSources(r.Sources)
	units := r.Units
	r.Units = maps.Clone(units)
	for unit, state := range units {
		delete(r.Units, unit)
		r.Units[cleanToken(unit)] = cleanToken(state)
	}
	r.OSVersion, r.Mode, r.Awaiting = cleanToken(r.OSVersion), cleanToken(r.Mode), Clean(r.Awaiting)
	r.Masked, r.OtherRebooters = cleanTokens(r.Masked), cleanTokens(r.OtherRebooters)
	r.DropIns, r.Remedies = cleanTokens(r.DropIns), cleanTexts(r.Remedies, MaxText)
	if r.Scheduled != nil {
		r.Scheduled = &Shutdown{Kind: cleanToken(r.Scheduled.Kind), At: r.Scheduled.At.UTC()}
	}
	if r.Inhibitor != nil {
		r.Inhibitor = &Inhibitor{Who: cleanToken(r.Inhibitor.Who), Why: Clean(r.Inhibitor.Why)}
	}
	if r.Fault != nil {
		r.Fault = &Fault{Source: cleanToken(r.Fault.Source), Message: Clean(r.Fault.Message)}
	}
	return r
}

// cleanToken cleans a short value such as an id or a state, and limits it to maxToken characters.
func cleanToken[T ~string](text T) T { return T(CleanTo(string(text), maxToken)) }

// leaseSafe limits text that may be copied to the Lease to 64 plain characters. There a separator
// would split it into two entries, and JSON's escapes would multiply its size.
func leaseSafe[T ~string](text T) T {
	const most = 64
	plain := strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || strings.ContainsRune(".+~-", r) {
			return r
		}
		return '_'
	}, string(text))
	return T(plain[:min(len(plain), most)])
}

func cleanTokens[T ~string](texts []T) []T { return cleanTexts(texts, maxToken) }

func cleanTexts[T ~string](texts []T, limit int) (cleaned []T) {
	const most = 8
	for _, text := range texts[:min(len(texts), most)] {
		cleaned = append(cleaned, T(CleanTo(string(text), limit)))
	}
	return cleaned
}
