// Package protocol holds everything that Rota stores in the API: the keys, and
// the versioned formats of their values. The agent imports it, so it stays free
// of Kubernetes types.
package protocol

import (
	"slices"
	"strings"
)

// Names of the objects in Rota's namespace.
const (
	DefaultNamespace = "rota-system"
	RebootLease      = "rota-reboot"
	LeaderLease      = "rota-leader"
	ConfigMapName    = "rota-config"
	ConfigKey        = "config.yaml"
	StatusMapName    = "rota-status"
	StatusKey        = "status.json.gz" // in binaryData
	SummaryKey       = "summary"
	PrometheusSecret = "rota-prometheus"
)

// KeyPrefix starts each of Rota's labels, annotations and taints.
const KeyPrefix = "rota/"

// Keys on a Node.
const (
	KeyManaged = "rota/managed"
	KeyRequest = "rota/request"
	KeyHold    = "rota/hold"
	// KeyMaintenance asks for a turn that drains the node and keeps its slot, with no reboot.
	KeyMaintenance = "rota/maintenance"
	KeyReport      = "rota/report"
	KeyTurn        = "rota/turn"
	// KeyUnstage is set by the coordinator. It names a blocked version, for the agent to take out of the next boot.
	KeyUnstage = "rota/unstage"

	KeyMinVersion   = "rota/min-version"
	KeyUrgent       = "rota/urgent"
	KeySkipDrain    = "rota/skip-drain"
	KeySkipPods     = "rota/skip-pods"
	KeyKeepCordoned = "rota/keep-cordoned"

	KeyHook    = "rota/hook"    // a label, whose value is a Hook
	KeyPending = "rota/pending" // a taint
	// KeyWaiting is a taint, and also the annotation that says since when the node's pods have put its turn off.
	KeyWaiting = "rota/waiting"
)

// Annotations of a pod.
const (
	KeySurge     = "rota/surge"
	KeyNotBefore = "rota/not-before"
	// KeySurged is set by the coordinator, on a pod that it takes out of its ReplicaSet.
	KeySurged = "rota/surged"
)

// UrgentForRepair is the value of rota/urgent that makes a repair urgent, and no reboot.
const UrgentForRepair = "repair"

// OneShotKeys are the keys that a person sets for one turn. Rota removes them after it.
func OneShotKeys() []string { return []string{KeyUrgent, KeySkipDrain, KeySkipPods, KeyKeepCordoned} }

// Hook is a point in a turn at which someone else's checks run.
type Hook string

// The hooks.
const (
	BeforeDrain Hook = "before-drain"
	AfterReboot Hook = "after-reboot"
)

// Annotations of the reboot Lease.
const (
	KeySlots   = "rota/slots"
	KeyPaused  = "rota/paused"
	KeyRelease = "rota/release"
	KeyRoll    = "rota/roll"
	KeyApprove = "rota/approve"
	KeyBlocked = "rota/blocked-versions"
	KeyBlocks  = "rota/blocks"
	KeyTrust   = "rota/trust"
)

// Mode is the value of the rota/managed label, known to Rota or not.
type Mode string

// The modes of a node.
const (
	ModeManaged Mode = "true"    // its reboots are coordinated
	ModeFrozen  Mode = "frozen"  // and its automatic updates are off
	ModeRestore Mode = "restore" // the units that Rota masked are unmasked again
)

// TakesTurns reports whether Rota may reboot a node in this mode.
func (m Mode) TakesTurns() bool { return m == ModeManaged || m == ModeFrozen }

// UserAnnotation is the value of a key that a person sets, such as a request or a hold.
type UserAnnotation struct {
	Set bool
	// Text is the value, cleaned for display.
	Text string
}

// ReadUserAnnotation reads a key that a person sets. It also counts a key that
// was set as a label, since that is an easy mistake to make with kubectl.
func ReadUserAnnotation(key string, annotations, labels map[string]string) UserAnnotation {
	for _, values := range []map[string]string{annotations, labels} {
		if value, ok := values[key]; ok && !MeansUnset(value) {
			return UserAnnotation{Set: true, Text: Clean(value)}
		}
	}
	return UserAnnotation{}
}

// MeansUnset reports whether a value such as "false" says that its key is not set.
func MeansUnset(value string) bool {
	return slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(Unquote(value)))
}
