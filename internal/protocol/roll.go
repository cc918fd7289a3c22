package protocol

import (
	"slices"
	"strings"
	"time"
	"unicode"
)

// Roll is what the coordinator knows beyond the running turns.
type Roll struct {
	// Started is zero between rolls, as are the three fields after it.
	Started time.Time `json:"started,omitzero"`
	// Zone is that of the last node admitted.
	Zone string `json:"zone,omitempty"`
	// Finished counts the turns that ended well.
	Finished int `json:"finished,omitempty"`
	// Canaries lists each OS on which a reboot with no target version has succeeded in this roll.
	// The entry ends in "/request" if that reboot was only requested, and the host itself did not
	// need it.
	Canaries []string `json:"tried,omitempty"`

	// Last is how far the previous roll got.
	Last *Progress `json:"last,omitempty"`
	// Proofs says, by OS, when an update that names no version was last tried with success, or approved.
	Proofs map[string]time.Time `json:"proofs,omitempty"`

	Versions []VersionRecord `json:"versions,omitempty"`
	// Checkpoint is the one that awaits approval.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	// Losses counts the nodes lost in their reboot since a turn last ended well.
	Losses int `json:"losses,omitempty"`
	// Unrecovered are the workloads that an ended turn left short of pods, and that still are.
	Unrecovered []Workload `json:"unrecovered,omitempty"`
	// Degraded are the workloads that have kept a node waiting because they are short of pods, and that still are.
	Degraded []Workload `json:"degraded,omitempty"`
	// TurnSeconds is a running mean over the turns that ended well.
	TurnSeconds float64 `json:"turnSeconds,omitempty"`
}

// VersionRecord is what is known of a version that some node has run or staged.
type VersionRecord struct {
	Release
	FirstSeen time.Time `json:"firstSeen"`
	// Proven means that a node has rebooted into this version, and its turn ended well.
	Proven bool `json:"proven,omitempty"`
	// Evidence is why Rota blocked it. It is nil if it is not blocked, or if a person blocked it.
	Evidence *Evidence `json:"evidence,omitempty"`
}

// Evidence is what a node showed of a bad version.
type Evidence struct {
	Node string `json:"node"`
	// What is a clause that follows the node's name, such as "rolled back to 1.0.0".
	What string `json:"what"`
}

func (e Evidence) String() string { return "node " + e.Node + " " + e.What }

// Checkpoint is a point at which a roll waits for a person.
type Checkpoint struct {
	// Name is the value of the policy's approval, and of rota/approve.
	Name string `json:"name"`
	// After is the node that reached it, and Release what that node moved to.
	After   string  `json:"after"`
	Release Release `json:"release,omitzero"`
	// Update means that the node's host had asked for its reboot, and not only a person.
	Update bool `json:"update,omitempty"`
}

// Version gives the record of a release, however that is spelled, or nil.
func (r *Roll) Version(release Release) *VersionRecord {
	at := slices.IndexFunc(r.Versions, func(v VersionRecord) bool { return v.Release == release }) // try the cheap exact match first
	if at < 0 {
		at = slices.IndexFunc(r.Versions, func(v VersionRecord) bool { return v.Same(release) })
	}
	if at < 0 {
		return nil
	}
	return &r.Versions[at]
}

// Unproven reports whether no node has yet finished a successful turn into this release. It is
// false if the version is unknown.
func (r *Roll) Unproven(release Release) bool {
	if release.Version == "" {
		return false
	}
	record := r.Version(release)
	return record == nil || !record.Proven
}

// Encode gives the value of rota/roll.
func (r Roll) Encode() string { return encode(r) }

// DecodeRoll reads rota/roll.
func DecodeRoll(value string) (Roll, error) { return decode[Roll]([]byte(value), annotationLimits) }

// Blocked lists the versions that no node may be rebooted into. An entry without an OS blocks that
// version on every OS.
type Blocked []Release

// ParseBlocked reads rota/blocked-versions, which people type too: VERSION or
// OS/VERSION, with any usual separator, quotes or brackets around them.
func ParseBlocked(value string) (blocked Blocked) {
	separator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"'[]`, r) }
	for _, word := range strings.FieldsFunc(value, separator) {
		release := ParseRelease(word)
		if release.Version != "" && release.String() != "-" && !MeansUnset(release.String()) {
			blocked = append(blocked, release)
		}
	}
	return blocked
}

func dropUnprintable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return -1
}

// Has reports whether a release is blocked.
func (b Blocked) Has(release Release) bool { return b.Covering(release) != nil }

// Covering gives the first entry that blocks a release, or nil. It may leave out the release's OS or flavour.
func (b Blocked) Covering(release Release) *Release {
	if at := slices.IndexFunc(b, func(r Release) bool { return r.Covers(release) }); at >= 0 {
		return &b[at]
	}
	return nil
}

// For returns the entries that apply to one OS.
func (b Blocked) For(os string) Blocked {
	return slices.DeleteFunc(slices.Clone(b), func(r Release) bool { return r.OS != "" && !strings.EqualFold(r.OS, os) })
}

// String gives the value of rota/blocked-versions.
func (b Blocked) String() string {
	words := make([]string, len(b))
	for i, release := range b {
		words[i] = release.String()
	}
	return strings.Join(words, ", ")
}
