package protocol

import (
	"slices"
	"time"
)

// Status is the coordinator's view of the cluster. It is derived, so losing it
// loses nothing.
type Status struct {
	Paused bool  `json:"paused"`
	State  State `json:"state"`
	// Summary is the state of the whole cluster in one line.
	Summary string `json:"summary"`
	// Blockers are the conditions that keep every node from a turn.
	Blockers []Condition `json:"obstacles,omitempty"`
	Blocked  Versions    `json:"blockedVersions,omitempty"`
	// BlockedByRota are the versions among those that Rota blocked itself, each with its evidence.
	BlockedByRota []VersionRecord `json:"blockedByRota,omitempty"`
	// Suspects are the updates that no node takes until it is clear whether they are bad.
	Suspects []Suspect `json:"suspects,omitempty"`
	// Checkpoint is the one that awaits approval.
	Checkpoint *Checkpoint    `json:"checkpoint,omitempty"`
	Notify     []TargetStatus `json:"notify,omitempty"`
	// Roll is nil between rolls.
	Roll *Progress `json:"roll,omitempty"`
	// LastRoll is the one that ended last.
	LastRoll *Progress `json:"lastRoll,omitempty"`
	// Forecast is nil unless some node wants a turn.
	Forecast *Forecast `json:"forecast,omitempty"`
	// TimeZone is the policy's, in which the messages give their times. ClusterName is the policy's too.
	TimeZone    string `json:"timeZone,omitempty"`
	ClusterName string `json:"clusterName,omitempty"`
	// HistoryProblem says why the history cannot be written, or which part of it cannot be read.
	HistoryProblem string       `json:"historyProblem,omitempty"`
	Nodes          []NodeStatus `json:"nodes"` // by name
}

// Forecast is when the turns that are wanted now will have ended.
type Forecast struct {
	// Finish is zero if that cannot be said, and Unknown then says why.
	Finish  time.Time `json:"finish,omitzero"`
	Unknown string    `json:"unknown,omitempty"`
}

// Zone is the policy's time zone, or UTC if the status names none that this machine knows.
func (s Status) Zone() *time.Location {
	if zone, err := time.LoadLocation(s.TimeZone); err == nil {
		return zone
	}
	return time.UTC
}

// EvidenceAgainst gives why Rota blocked a release, or nil if a person did.
func (s Status) EvidenceAgainst(release Release) *Evidence {
	if record := (&Roll{Versions: s.BlockedByRota}).Version(release); record != nil {
		return record.Evidence
	}
	return nil
}

// State is the verdict on the whole cluster.
type State string

// The states of a cluster.
const (
	StateIdle    State = "Idle"    // no node wants a turn
	StateRolling State = "Rolling" // a turn is under way
	StateWaiting State = "Waiting" // for something that ends by itself, such as a window
	StateHalted  State = "Halted"  // nothing goes on until a person acts
)

// Progress is how far a roll has got.
type Progress struct {
	Started time.Time `json:"started"`
	// Finished turns ended well. Remaining nodes are in a turn, or can expect one in this roll.
	Finished  int `json:"finished"`
	Remaining int `json:"remaining"`
	// TurnSeconds is a running mean over the turns that ended well, in this roll and before it.
	TurnSeconds float64 `json:"turnSeconds,omitempty"`
	// Updates are what its turns are for.
	Updates []RollUpdate `json:"updates,omitempty"`
}

// NodeStatus says where one node stands, and why.
type NodeStatus struct {
	Name    string `json:"name"`
	Phase   Phase  `json:"phase"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Cause is the reason that the last turn failed for, during its back-off.
	Cause Reason `json:"cause,omitempty"`
	// NeedsPerson means that this will not pass by itself.
	NeedsPerson bool `json:"needsPerson,omitempty"`
	// OtherReasons lists the conditions that apply besides the first.
	OtherReasons []Condition `json:"also,omitempty"`
	// Warnings are problems that do not block a turn.
	Warnings []string `json:"warnings,omitempty"`

	OS        string  `json:"os,omitempty"`
	Version   Version `json:"version"`
	OSVersion Version `json:"osVersion,omitempty"` // where Version is the kernel's
	Staged    Version `json:"staged,omitempty"`
	// Behind is the newer version that half of the fleet runs, or that a turn has proven.
	Behind    Version   `json:"behind,omitempty"`
	NeedSince time.Time `json:"needSince,omitzero"`
	// Start is when the forecast has its turn begin. Deadline is when patchWithin ends, and is set only if the node will be Late.
	Start    time.Time `json:"start,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	Late     bool      `json:"late,omitempty"`
	// LastCheck is the oldest of the last good checks of the node's sources of updates.
	LastCheck time.Time `json:"lastUpdateCheck,omitzero"`
	// Unplanned is when the host last booted without Rota having ordered it.
	Unplanned time.Time `json:"unplannedReboot,omitzero"`

	// WantsTurn is set from a need or a request until the turn has ended.
	WantsTurn bool      `json:"wantsTurn,omitempty"`
	Turn      TurnID    `json:"turn,omitempty"`
	Since     time.Time `json:"since,omitzero"` // when the turn entered its phase
}

// NotUpdating gives the node's UpdatesFailing or NoUpdateSource, even if another reason comes first.
func (n NodeStatus) NotUpdating() (Condition, bool) {
	matches := func(o Condition) bool { return o.Reason == UpdatesFailing || o.Reason == NoUpdateSource }
	if first := (Condition{Reason: n.Reason, Message: n.Message}); matches(first) {
		return first, true
	}
	if at := slices.IndexFunc(n.OtherReasons, matches); at >= 0 {
		return n.OtherReasons[at], true
	}
	return Condition{}, false
}

// maxPackedStatus leaves room for the rest of the ConfigMap, which may hold 1 MiB.
const maxPackedStatus = 960 << 10

// Encode gives the value of status.json.gz. Packed, 5,000 nodes fit in a ConfigMap, unless thousands of them quote
// long texts of their own. The nodes that are not in a turn then lose their messages, or the status could not be stored at all.
func (s Status) Encode() []byte {
	if packed := pack(encode(s)); len(packed) <= maxPackedStatus {
		return packed
	}
	s.Nodes = slices.Clone(s.Nodes)
	for i := range s.Nodes {
		node := &s.Nodes[i]
		if node.Phase != Idle {
			continue
		}
		node.Message, node.Warnings, node.OtherReasons = omittedMessage, nil, slices.Clone(node.OtherReasons)
		for j := range node.OtherReasons {
			node.OtherReasons[j].Message = omittedMessage
		}
	}
	return pack(encode(s))
}

const omittedMessage = "The message is left out, because the status is too large for its ConfigMap; see the runbook for this reason, and the Node's annotations."

// DecodeStatus reads status.json.gz.
func DecodeStatus(packed []byte) (Status, error) {
	data, err := unpack(packed, statusLimits)
	if err != nil {
		return Status{}, err
	}
	return decode[Status](data, statusLimits)
}
