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

// Notified is what has been announced, so that a new leader does not repeat it.
type Notified struct {
	// Roll is the start of the roll whose end has yet to be announced.
	Roll  time.Time `json:"roll,omitzero"`
	Halts []string  `json:"halts,omitempty"`
	Test  string    `json:"test,omitempty"`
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
