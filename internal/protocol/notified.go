package protocol

import "time"

// Names that notifications use.
const (
	// NotifySecret holds each target's URL under the target's name.
	NotifySecret = "rota-notify"
	// KeyNotified is an annotation of rota-status.
	KeyNotified = "rota/notified"
	// KeyTestNotify on the reboot Lease sends one test message for each new value.
	KeyTestNotify = "rota/test-notify"
)

// NotificationKind is what a notification is about.
type NotificationKind string

// The kinds of notification.
const (
	NotifyRollStarted    NotificationKind = "RollStarted"
	NotifyRollFinished   NotificationKind = "RollFinished"
	NotifyApprovalWanted NotificationKind = "ApprovalWanted"
	NotifyHalted         NotificationKind = "Halted"
	NotifyNotUpdating    NotificationKind = "NotUpdating"
	NotifyLate           NotificationKind = "Late"
	NotifyTest           NotificationKind = "Test"
)

// NotificationKinds lists them all.
func NotificationKinds() []NotificationKind {
	return []NotificationKind{NotifyRollStarted, NotifyRollFinished, NotifyApprovalWanted, NotifyHalted, NotifyNotUpdating, NotifyLate, NotifyTest}
}

// Announcement says when a roll that brought an update was last announced.
type Announcement struct {
	Release
	At time.Time `json:"at"`
}

// Notified is what has been announced, so that a new leader does not repeat it.
type Notified struct {
	// Roll is the start of the roll whose end has yet to be announced.
	Roll  time.Time `json:"roll,omitzero"`
	Halts []string  `json:"halts,omitempty"`
	Test  string    `json:"test,omitempty"`
	// Updates are those of the rolls that have lately been announced. Quiet is the start of a roll that has not been, since it brings only those.
	Updates []Announcement `json:"updates,omitempty"`
	Quiet   time.Time      `json:"quiet,omitzero"`
}

// Encode gives the value of rota/notified.
func (n Notified) Encode() string { return encode(n) }

// DecodeNotified reads rota/notified.
func DecodeNotified(value string) (Notified, error) {
	return decode[Notified]([]byte(value), annotationLimits)
}

// TargetStatus is the delivery state of one of the policy's notify targets.
type TargetStatus struct {
	Name string `json:"name"`
	// Problem is why it cannot be used, or why its last message failed.
	Problem string `json:"problem,omitempty"`
	// Tested is the last value of rota/test-notify that it was tried with.
	Tested string `json:"tested,omitempty"`
}
