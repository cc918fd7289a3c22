package protocol

import (
	"slices"
	"time"
)

const (
	// CheckResolution is how far Source.Checked may lag behind while checks
	// succeed. It keeps routine checks to two Node writes a day.
	CheckResolution = 12 * time.Hour
	// MaxFailedDownloads is how many downloads in a row must fail for updates to count as failing.
	// The count stops there.
	MaxFailedDownloads = 3

	maxSources = 6
)

// SourceName names a source of updates. The coordinator only quotes it.
type SourceName string

// Source is what one source of updates knows about its host.
type Source struct {
	Name SourceName `json:"name"`
	// Can lists what the agent can do about this source.
	Can []Ability `json:"can,omitempty"`
	// Off, if set, says why this source cannot be relied on to bring the host updates. It completes
	// the sentence "No updates are known to reach this host: ...".
	Off string `json:"off,omitempty"`
	// Problem is a sentence that says why updates do not take effect, and what to do.
	Problem string `json:"problem,omitempty"`
	// Log is a command that shows on the host why checks fail.
	Log string `json:"log,omitempty"`

	Need Need `json:"need,omitempty"`
	// Staged means that the next boot may run another version. Target is that version, if it is known.
	Staged bool    `json:"staged,omitempty"`
	Target Version `json:"target,omitempty"`
	// Locked means that a reboot which Rota did not order would discard Target, and not apply it.
	Locked bool `json:"locked,omitempty"`
	// Untried means that the host has booted since Target was staged, and its boot loader did not try it.
	Untried bool `json:"untried,omitempty"`
	// Installing means that an update is being written. Incoming is its version, if that is known.
	Installing bool    `json:"installing,omitempty"`
	Incoming   Version `json:"incoming,omitempty"`
	// Unmarked means that this boot is not marked good yet, so a reboot would roll the host back.
	Unmarked bool `json:"unmarked,omitempty"`
	// Unstaged is the version that the agent has taken out of the next boot, as rota/unstage asked.
	Unstaged Version `json:"unstaged,omitempty"`
	// CannotUnstage, if set, is a clause that says why the agent would leave Target staged.
	CannotUnstage string `json:"cannotUnstage,omitempty"`
	// FleetLock means that the updater asks a FleetLock server before it reboots the host.
	FleetLock bool `json:"fleetLock,omitempty"`

	// Since is the time from which the source has been expected to check for updates. It is zero
	// while no checks are expected, as when the source is off or its update is waiting for a
	// reboot.
	Since time.Time `json:"since,omitzero"`
	// Checked is its last good check: exact if CheckFailed, and otherwise up to
	// CheckResolution old. It is carried from each boot's report to the next, as are
	// Since and the two fields below.
	Checked time.Time `json:"checked,omitzero"`
	// CheckFailed means that its latest check failed.
	CheckFailed bool `json:"checkFailed,omitempty"`
	// FailedDownloads counts the updates in a row that it found and could not stage.
	FailedDownloads int `json:"failedDownloads,omitempty"`

	// OwnSentinel is the modification time, in Unix nanoseconds, of the sentinel file
	// that this source left. With it, a restarted agent can tell that another program has touched the file.
	OwnSentinel int64 `json:"ownSentinel,omitempty"`
}

// Ability is something that an agent can do about a source.
type Ability string

// The abilities.
const (
	CanHold    Ability = "hold"    // keep it from rebooting the host
	CanFreeze  Ability = "freeze"  // switch its updates off
	CanCheck   Ability = "check"   // have it look for an update now
	CanUnstage Ability = "unstage" // take its update out of the next boot
)

// Source gives the first source that matches, or nil.
func (r Report) Source(matches func(Source) bool) *Source {
	if at := slices.IndexFunc(r.Sources, matches); at >= 0 {
		return &r.Sources[at]
	}
	return nil
}

// Can reports whether the agent has an ability for any source. An agent of an older release reports
// no sources. It cannot unstage, and has the other abilities if its host has update-engine.
func (r Report) Can(ability Ability) bool {
	if r.Sources == nil {
		return r.Updater != UpdaterAbsent && ability != CanUnstage
	}
	return r.Source(func(s Source) bool { return s.Has(ability) }) != nil
}

// Has reports whether the agent has an ability for this source.
func (s Source) Has(ability Ability) bool { return slices.Contains(s.Can, ability) }

// Installing gives a source that is writing an update, or nil.
func (r Report) Installing() *Source { return r.Source(func(s Source) bool { return s.Installing }) }

// Unmarked reports whether a reboot now would roll the host back.
func (r Report) Unmarked() bool { return r.Source(func(s Source) bool { return s.Unmarked }) != nil }

// Unstaged gives the release that the agent has taken out of the next boot. It has no version if there is none.
func (r Report) Unstaged() Release {
	if source := r.Source(func(s Source) bool { return s.Unstaged != "" }); source != nil {
		return Release{r.OS, source.Unstaged}
	}
	return Release{OS: r.OS}
}

// TargetUnknown reports whether something is staged whose version the host cannot name.
func (r Report) TargetUnknown() bool {
	return r.Staged == "" && (r.Need == NeedUpdate || r.Source(func(s Source) bool { return s.Staged }) != nil)
}

func cleanSources(sources []Source) []Source {
	cleaned := slices.Clone(sources[:min(len(sources), maxSources)]) // nil stays nil, and empty stays empty
	for i, s := range cleaned {
		s.Name, s.Can, s.Need = cleanToken(s.Name), cleanTokens(s.Can), cleanToken(s.Need)
		s.Off, s.Problem, s.Log = Clean(s.Off), Clean(s.Problem), cleanToken(s.Log)
		s.Target, s.Incoming = leaseSafe(ParseVersion(string(s.Target))), leaseSafe(ParseVersion(string(s.Incoming)))
		s.Unstaged, s.CannotUnstage = leaseSafe(ParseVersion(string(s.Unstaged))), Clean(s.CannotUnstage)
		s.Since, s.Checked = s.Since.UTC(), s.Checked.UTC()
		cleaned[i] = s
	}
	return cleaned
}
