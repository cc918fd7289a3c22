package protocol

import (
	"slices"
	"time"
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
	// Proofs are those of the updates that are in use, and Watches the nodes that have lately had a turn.
	Proofs  []Proof `json:"proofs,omitempty"`
	Watches []Watch `json:"watches,omitempty"`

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
	// Timings are the same for each scope, for the forecast.
	Timings []Timing `json:"timings,omitempty"`
	// Updates are those that the running roll has admitted a node for.
	Updates []RollUpdate `json:"updates,omitempty"`
	// Ended are the last turns, kept until the history is known to have them.
	Ended []TurnRecord `json:"ended,omitempty"`
}

// Timing is a running mean over a scope's turns that ended well.
type Timing struct {
	Scope
	// Seconds leaves out settleTime, so that it still holds when that changes.
	Seconds float64 `json:"seconds"`
	// GrantSeconds is the part up to the grant, which must fit in a window.
	GrantSeconds float64 `json:"grantSeconds"`
}

// RollUpdate is what some turns of a roll are for. Its version is empty for an update that names none.
type RollUpdate struct {
	Release
	// Requested means that those hosts needed no reboot, and only a person asked for one.
	Requested bool `json:"requested,omitempty"`
	// Rebooted counts those turns that have ended well.
	Rebooted int `json:"rebooted,omitempty"`
}

// VersionRecord is what is known of a version that some node has run or staged.
type VersionRecord struct {
	Release
	FirstSeen time.Time `json:"firstSeen"`
	// Proven means that it is proven for some workers, or for the control plane if that is all that runs its OS.
	Proven   bool      `json:"proven,omitempty"`
	ProvenAt time.Time `json:"provenAt,omitzero"`
	// NoPod means that no ordinary pod has been seen ready on a first node.
	NoPod bool `json:"noPod,omitempty"`
	// Everywhere means that the first release proved it, which had no scopes. ProvenAt is then when a later one first read that.
	Everywhere bool `json:"everywhere,omitempty"`
	// Evidence is why Rota blocked it. It is nil if it is not blocked, or if a person blocked it.
	Evidence *Evidence `json:"evidence,omitempty"`
}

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

// Unproven reports whether a release is not proven for any workers yet. It is false if the version is unknown.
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
