package protocol

import (
	"fmt"
	"time"
)

// Reason is the stable code for why a node is where it is.
type Reason string

// The reason codes. Scripts depend on them, so none is ever renamed or removed.
const (
	UpToDate   Reason = "UpToDate"
	Queued     Reason = "Queued"
	InProgress Reason = "InProgress"

	UpdatesFailing Reason = "UpdatesFailing"
	NoUpdateSource Reason = "NoUpdateSource"

	Paused         Reason = "Paused"
	Held           Reason = "Held"
	InMaintenance  Reason = "InMaintenance"
	Cordoned       Reason = "Cordoned"
	Frozen         Reason = "Frozen"
	Restoring      Reason = "Restoring"
	Restored       Reason = "Restored"
	Inhibited      Reason = "Inhibited"
	AwaitingUpdate Reason = "AwaitingUpdate"
	Cancelled      Reason = "Cancelled"
	NotManaged     Reason = "NotManaged"
	InvalidLabel   Reason = "InvalidLabel"

	MarkedForRemoval  Reason = "MarkedForRemoval"
	InvalidAnnotation Reason = "InvalidAnnotation"

	OutsideWindow    Reason = "OutsideWindow"
	ClusterUnhealthy Reason = "ClusterUnhealthy"
	GateFailing      Reason = "GateFailing"
	AwaitingApproval Reason = "AwaitingApproval"
	AwaitingHook     Reason = "AwaitingHook"

	VersionBlocked    Reason = "VersionBlocked"
	VersionSuspect    Reason = "VersionSuspect"
	VersionNotAllowed Reason = "VersionNotAllowed"
	Soaking           Reason = "Soaking"
	VersionTooNew     Reason = "VersionTooNew"
	Downgrade         Reason = "Downgrade"
	RebootLoop        Reason = "RebootLoop"

	NodeNotReady     Reason = "NodeNotReady"
	RecentlyBooted   Reason = "RecentlyBooted"
	BackOff          Reason = "BackOff"
	AgentUnavailable Reason = "AgentUnavailable"
	HostError        Reason = "HostError"

	BarePod             Reason = "BarePod"
	BlockingPod         Reason = "BlockingPod"
	AwaitingPods        Reason = "AwaitingPods"
	NoRoom              Reason = "NoRoom"
	LocalData           Reason = "LocalData"
	LastReadyPod        Reason = "LastReadyPod"
	ReplacementRefused  Reason = "ReplacementRefused"
	VolumesAttached     Reason = "VolumesAttached"
	WorkloadsRecovering Reason = "WorkloadsRecovering"
	DisruptionBudget    Reason = "DisruptionBudget"
	DrainFailing        Reason = "DrainFailing"

	Overdue       Reason = "Overdue"
	TurnReleased  Reason = "TurnReleased"
	NodeLost      Reason = "NodeLost"
	InvalidConfig Reason = "InvalidConfig"
	InvalidState  Reason = "InvalidState"

	MissingPermission Reason = "MissingPermission"
	RequestFailing    Reason = "RequestFailing"
	APIUnavailable    Reason = "APIUnavailable"
)

// Condition is a reason with its message, which names the object in the way and
// what to do about it. No code parses the message.
type Condition struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Until is when it ends by itself, if that is known.
	Until time.Time `json:"until,omitzero"`
}

// NewCondition formats a message as fmt.Sprintf does.
func NewCondition(reason Reason, format string, args ...any) Condition {
	return Condition{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// EndingAt gives the condition with the time at which it ends by itself.
func (c Condition) EndingAt(end time.Time) Condition {
	c.Until = end.UTC()
	return c
}

// Or gives the condition, or the fallback if there is none.
func (c *Condition) Or(fallback Condition) Condition {
	if c == nil {
		return fallback
	}
	return *c
}
