package protocol

import (
	"slices"
	"time"
)

// The names of the history's objects.
const (
	// KeyActions, on a Node or the reboot Lease, lists the last commands that changed that object.
	KeyActions = "rota/actions"
	// KeyHistory labels the ConfigMaps of the history, and HistoryKey is in their binaryData.
	KeyHistory = "rota/history"
	HistoryKey = "history.json.gz"
)

// MaxRecordText is the most characters that the history keeps of a reason, a cause or a user's name.
const MaxRecordText = 200

// TurnRecord is an ended turn, as the history has it.
type TurnRecord struct {
	ID      TurnID  `json:"id"`
	Cluster string  `json:"cluster,omitempty"`
	Node    string  `json:"node"`
	Outcome Outcome `json:"outcome"`
	Need    Need    `json:"need,omitempty"`
	OS      string  `json:"os,omitempty"`
	From    Version `json:"from"`
	// To is the version that the host ran afterwards or, if it was not seen again, the one that it was to boot.
	To        Version   `json:"to"`
	NeededAt  time.Time `json:"neededAt,omitzero"`
	StartedAt time.Time `json:"startedAt"`
	EndedAt   time.Time `json:"endedAt"`
	// Late means that it served a need later than patchWithin allowed.
	Late    bool   `json:"late,omitempty"`
	Request string `json:"request"`
	By      string `json:"by"`
	// Cause is why it was backed out.
	Cause Reason `json:"cause,omitempty"`
}

// Patched reports whether the turn served its host's need, or left it on another version.
func (r TurnRecord) Patched() bool {
	return r.Outcome == OutcomeRebooted && r.Need != "" || (r.Outcome == OutcomeRebooted || r.Outcome == OutcomeMaintained) && r.To != "" && r.From != r.To
}

// Command is something that a person has Rota do. It is the name of the plugin's command.
type Command string

// The commands that Rota also tells from a change that was made without the plugin.
const (
	CommandRequest Command = "request"
	CommandCancel  Command = "cancel"
	CommandHold    Command = "hold"
	CommandUnhold  Command = "unhold"
	CommandDrain   Command = "drain"
	CommandUndrain Command = "undrain"
	CommandOptIn   Command = "opt-in"
	CommandOptOut  Command = "opt-out"
	CommandPause   Command = "pause"
	CommandResume  Command = "resume"
	CommandApprove Command = "approve"
	CommandRelease Command = "release"
	CommandBlock   Command = "block"
	CommandUnblock Command = "unblock"
)

// ActionRecord is one action of a person, on one node or on the roll.
type ActionRecord struct {
	// ID is shared by the records of one command.
	ID      string  `json:"id"`
	Cluster string  `json:"cluster,omitempty"`
	Action  Command `json:"action"`
	// Target is a node, a version, a turn or a checkpoint. It is empty for the whole cluster.
	Target string `json:"target"`
	Reason string `json:"reason"`
	// Options are the flags that shape the turn which the command asks for, as in "urgent, min-version=flatcar/4593.2.5".
	Options string `json:"options,omitempty"`
	// By is empty if the change was not made with the plugin.
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// Cleaned is the record with its text plain and bounded, since whoever may patch the object can write it.
func (r ActionRecord) Cleaned() ActionRecord {
	r.ID, r.Action, r.Target, r.At = cleanToken(r.ID), cleanToken(r.Action), Clean(r.Target), r.At.UTC()
	r.Reason, r.Options, r.By = CleanTo(r.Reason, MaxRecordText), CleanTo(r.Options, MaxRecordText), CleanTo(r.By, MaxRecordText)
	return r
}

// Actions is the value of rota/actions, oldest first. The plugin adds to it in the write that makes
// a change, so the coordinator learns of every command, even if it was not running then.
type Actions []ActionRecord

const (
	maxActions = 16
	// actionsLast is how long an action stays in the list once there is a later one.
	actionsLast = 7 * 24 * time.Hour
)

type storedActions struct {
	Actions Actions `json:"actions"`
}

// With gives the list with one more action, and without those that are old.
func (as Actions) With(action ActionRecord) Actions {
	as = slices.DeleteFunc(slices.Clone(as), func(a ActionRecord) bool { return action.At.Sub(a.At) > actionsLast || a.ID == action.ID })
	return append(as[max(0, len(as)-maxActions+1):], action.Cleaned())
}

// Encode gives the value of rota/actions.
func (as Actions) Encode() string { return encode(storedActions{as}) }

// DecodeActions reads rota/actions.
func DecodeActions(value string) (Actions, error) {
	stored, err := decode[storedActions]([]byte(value), annotationLimits)
	actions := stored.Actions[max(0, len(stored.Actions)-maxActions):]
	for i := range actions {
		actions[i] = actions[i].Cleaned()
	}
	return actions, err
}

// HistoryPage is the content of one of the history's ConfigMaps.
type HistoryPage struct {
	// Sequence rises by one from each page to the next.
	Sequence int `json:"sequence"`
	// Dropped is the time of the last record that has been dropped from the history to make room.
	Dropped time.Time      `json:"dropped,omitzero"`
	Turns   []TurnRecord   `json:"turns,omitempty"`
	Actions []ActionRecord `json:"actions,omitempty"`
}

var pageLimits = limits{bytes: 16 << 20, lastYear: annotationLimits.lastYear}

// Encode gives the value of history.json.gz.
func (p HistoryPage) Encode() []byte { return pack(encode(p)) }

// DecodeHistoryPage reads history.json.gz.
func DecodeHistoryPage(packed []byte) (HistoryPage, error) {
	data, err := unpack(packed, pageLimits)
	if err != nil {
		return HistoryPage{}, err
	}
	return decode[HistoryPage](data, pageLimits)
}
