// Package policy reads the file that tells the coordinator how to roll.
package policy

import (
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rota/rota/internal/protocol"
)

// Policy is the effective policy: the file's values over the defaults.
type Policy struct {
	// Paused stops new turns, and backs out of those that can still be backed out of.
	Paused bool
	// MaxUnavailable is how many nodes may hold a slot at once. If a
	// percentage rounds down to 0, the caller uses 1.
	MaxUnavailable Amount
	// TolerateUnavailable is how many workers may be unavailable for reasons other than a turn.
	TolerateUnavailable Amount
	Order               Order
	Approval            Approval
	// RebootTimeout is how long a reboot may take before it shows as overdue.
	RebootTimeout time.Duration
	// MinUptime is how long a host must have been up before it gets a turn.
	MinUptime time.Duration
	// MinVersionAge is how long a new version must wait, from when this cluster first saw it.
	MinVersionAge  time.Duration
	AllowDowngrade bool
	// OnBlocked is Keep or Unstage. It says what happens to a blocked version that a host has staged.
	OnBlocked Choice
	// OnNodeLost is Halt or Continue.
	OnNodeLost Choice
	// Identity is what tells that another machine has taken over a Node.
	Identity Identity
	// TimeZone applies to every window and blackout.
	TimeZone  *time.Location
	Windows   []Window
	Blackouts []Blackout
	// AllowedVersions, if any of them is about a host's OS, are all that it may reboot into. BlockedVersions are never rebooted into.
	AllowedVersions, BlockedVersions protocol.Versions
	Canary                           Canary
	Updates                          Updates
	// Settings are those of a node whose group has none of its own. Decisions go by [Policy.SettingsOf].
	Settings Settings
	// Groups roll in this order. A node is in the first one that matches it.
	Groups []Group
	// PatchWithin is how soon a host's need for a reboot must be served, or zero for no limit. OnLate is Alert or IgnoreWindows.
	PatchWithin time.Duration
	OnLate      Choice
	// ClusterName is put in each notification and each record of the history.
	ClusterName string
	Notify      []Target
}

// Settings are the part of the policy that a group may override, key by key.
type Settings struct {
	// SettleTime is how long a node must stay healthy before its slot is freed.
	SettleTime time.Duration
	Drain      Drain
	Recovery   Recovery
	Gates      Gates
	Hooks      Hooks
}

// Order says when the control plane takes its turns.
type Order string

// The values of order.
const (
	ControlPlaneFirst Order = "control-plane-first"
	WorkersFirst      Order = "workers-first"
)

// Approval names the point after which a roll waits for a person.
type Approval string

// The values of approval.
const (
	ApproveNone         Approval = "none"
	ApproveFirstNode    Approval = "first-node"
	ApproveControlPlane Approval = "control-plane"
	ApproveEveryNode    Approval = "every-node"
)

// Identity names what stays the same while a Node is the same machine.
type Identity string

// The values of identity.
const (
	MachineID  Identity = "machine-id"
	SystemUUID Identity = "system-uuid"
	NodeUID    Identity = "node-uid"
)

// A Choice says what to do when something is in a turn's way. Each key of this type accepts two of the values.
type Choice string

// The choices.
const (
	Halt     Choice = "halt"
	Continue Choice = "continue"
	BackOut  Choice = "back-out"
	Wait     Choice = "wait"
	Block    Choice = "block"
	Evict    Choice = "evict"
	Keep     Choice = "keep"
	Warn     Choice = "warn"

	Alert         Choice = "alert"
	IgnoreWindows Choice = "ignore-windows"
	Unstage       Choice = "unstage"
)

// Canary is the part of the policy that says how a new version is proven.
type Canary struct {
	// SoakTime is how long the first node must run pods on a version before the others take it.
	SoakTime time.Duration
	// WatchTime is how long after its turn a node's failure counts against its version.
	WatchTime time.Duration
	// Group, unless it is empty, names the group that must prove each version before any other node takes it.
	Group string
}

// Updates is the part of the policy that decides when a host counts as not getting updates.
type Updates struct {
	// StaleAfter is how long a host may go without a successful check for updates.
	// Zero switches UpdatesFailing and NoUpdateSource off.
	StaleAfter time.Duration
}

// Drain is the part of the policy that governs evictions.
type Drain struct {
	// Timeout is how long a drain may take before OnTimeout applies.
	Timeout time.Duration
	// PostDelay is the wait between the last pod leaving and the reboot.
	PostDelay time.Duration
	// OnTimeout is BackOut or Wait.
	OnTimeout Choice
	// BarePods and EmptyDir are each Block or Evict.
	BarePods, EmptyDir Choice
	// Degraded is Wait or Evict. It is about the last ready pod of a workload that is already short of pods.
	Degraded Choice
	// WaitFor matches the pods that are left to finish.
	WaitFor []labels.Selector
	// MaxWait is the longest that any pod can put a turn off.
	MaxWait time.Duration
	// NoRoom is Warn or Block. It is about a pod that has room on no other node.
	NoRoom Choice
	// SkipSelector matches the pods to leave in place. It is nil if unset.
	SkipSelector labels.Selector
	// CheckReplacements asks by dry run whether each replacement would be admitted.
	CheckReplacements bool
}

// Recovery governs the wait for the workloads that a turn evicted to be ready again.
type Recovery struct {
	Timeout time.Duration
	// OnTimeout is Wait or Continue.
	OnTimeout Choice
}

// Gates keep a node from being admitted.
type Gates struct {
	BlockingPods []labels.Selector
	Prometheus   Prometheus
	Objects      []ObjectGate
}

// Prometheus is a gate that is in use if it has a URL.
type Prometheus struct {
	URL string
	// Alerts and IgnoreAlerts match the names of alerts. Each is nil if unset.
	Alerts, IgnoreAlerts *regexp.Regexp
	// Queries are PromQL expressions. The gate is closed while any of them returns a sample.
	Queries []string
}

// WatchesAlerts reports whether firing alerts can close the gate. They do
// unless the policy gives only queries.
func (p Prometheus) WatchesAlerts() bool {
	return p.URL != "" && (p.Alerts != nil || p.IgnoreAlerts != nil || len(p.Queries) == 0)
}

// Hooks name the Node annotations that someone else must set to "true".
type Hooks struct {
	BeforeDrain, AfterReboot []string
}

// A Group is a set of nodes that roll together.
type Group struct {
	Name     string
	Selector labels.Selector
	// MaxUnavailable is nil if unset.
	MaxUnavailable *Amount
	// Windows, if there are any, replace the policy's.
	Windows []Window
	// OwnKeys are the keys of Settings that the group sets. If it has any, Settings has the policy's values for the others.
	OwnKeys  map[string]bool
	Settings Settings
}

// SettingsOf returns the settings for a node with these labels.
func (p *Policy) SettingsOf(node labels.Set) *Settings {
	if _, group := p.GroupOf(node); group != nil && len(group.OwnKeys) > 0 {
		return &group.Settings
	}
	return &p.Settings
}

// LongestMaxWait is the greatest drain.maxWait of any node.
func (p *Policy) LongestMaxWait() time.Duration {
	longest := p.Settings.Drain.MaxWait
	for i := range p.Groups {
		longest = max(longest, p.Groups[i].Settings.Drain.MaxWait)
	}
	return longest
}

// GroupOf returns the first group that matches a node's labels, and its index in Groups.
// For a node in no group it returns len(p.Groups) and nil, so that such nodes sort last.
func (p *Policy) GroupOf(node labels.Set) (index int, group *Group) {
	for i := range p.Groups {
		if p.Groups[i].Selector.Matches(node) {
			return i, &p.Groups[i]
		}
	}
	return len(p.Groups), nil
}

// Default returns the policy that an empty file stands for.
func Default() Policy {
	return Policy{
		MaxUnavailable:      Amount{Value: 1},
		TolerateUnavailable: Amount{Value: 5, Percent: true},
		Order:               ControlPlaneFirst,
		Approval:            ApproveNone,
		RebootTimeout:       15 * time.Minute,
		// Flatcar marks a boot good only 45 s after its updater starts.
		MinUptime:  2 * time.Minute,
		OnBlocked:  Keep,
		OnLate:     Alert,
		OnNodeLost: Halt,
		Identity:   MachineID,
		TimeZone:   time.UTC,
		Canary:     Canary{WatchTime: time.Hour},
		Updates:    Updates{StaleAfter: 3 * 24 * time.Hour},
		Settings: Settings{
			SettleTime: 30 * time.Second,
			Drain: Drain{
				Timeout: 15 * time.Minute, PostDelay: 5 * time.Second, OnTimeout: BackOut, BarePods: Block, EmptyDir: Evict,
				Degraded: Wait, MaxWait: 24 * time.Hour, NoRoom: Warn,
			},
			Recovery: Recovery{Timeout: 15 * time.Minute, OnTimeout: Wait},
		},
	}
}
