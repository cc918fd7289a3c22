package protocol

// Trait is a set of facts about a reason, which the coordinator and the notifier go by.
type Trait uint8

// The traits.
const (
	// Harmless means that a node with this reason needs no person: the reason
	// passes by itself, or holds nothing up.
	Harmless Trait = 1 << iota
	// Ineligible means that the node cannot get a turn until someone changes something on it, unless
	// its condition has a time at which it ends. A roll ends without waiting for such a node.
	Ineligible
	// SkippedInGroupOrder means that later groups do not wait for a node with this reason.
	SkippedInGroupOrder
	// Brief means that the reason comes and goes between two turns, so a waiting
	// node keeps its rota/pending taint through it.
	Brief
	// Definite means that the reason does not pass by itself, or has had its
	// timeout already. It is notified at once.
	Definite
)

// traits must have a row for each reason, which a test checks.
var traits = map[Reason]Trait{
	UpToDate:   Harmless,
	Queued:     Harmless,
	InProgress: Harmless,

	UpdatesFailing: Harmless,
	NoUpdateSource: Harmless,

	Paused:         0,
	Held:           Ineligible | SkippedInGroupOrder,
	InMaintenance:  Harmless,
	Cordoned:       Ineligible,
	Frozen:         Ineligible | SkippedInGroupOrder,
	Restoring:      Harmless,
	Restored:       Harmless,
	Inhibited:      Harmless,
	AwaitingUpdate: Harmless | Ineligible,
	Cancelled:      0,
	NotManaged:     0,
	InvalidLabel:   Ineligible | SkippedInGroupOrder,

	MarkedForRemoval:  Harmless | Ineligible | SkippedInGroupOrder,
	InvalidAnnotation: Ineligible,

	OutsideWindow:    Harmless,
	ClusterUnhealthy: Brief,
	GateFailing:      Harmless | Brief,
	AwaitingApproval: Definite,
	AwaitingHook:     Harmless,

	VersionBlocked:    Ineligible | Definite,
	VersionSuspect:    Ineligible,
	VersionNotAllowed: Harmless | Ineligible | SkippedInGroupOrder,
	Soaking:           Harmless,
	VersionTooNew:     Harmless,
	Downgrade:         Ineligible,
	RebootLoop:        Ineligible | Definite,

	NodeNotReady:     Ineligible,
	RecentlyBooted:   Harmless | Brief,
	BackOff:          SkippedInGroupOrder | Definite,
	AgentUnavailable: Ineligible,
	HostError:        Ineligible,

	BarePod:             Ineligible,
	BlockingPod:         Harmless | Brief | SkippedInGroupOrder,
	AwaitingPods:        Harmless | Brief | SkippedInGroupOrder,
	NoRoom:              Ineligible | SkippedInGroupOrder,
	LocalData:           Ineligible,
	LastReadyPod:        Ineligible | SkippedInGroupOrder,
	ReplacementRefused:  Ineligible | SkippedInGroupOrder,
	VolumesAttached:     0,
	WorkloadsRecovering: Ineligible | SkippedInGroupOrder | Definite,
	DisruptionBudget:    0,
	DrainFailing:        Ineligible | SkippedInGroupOrder,

	Overdue:       Definite,
	TurnReleased:  0,
	NodeLost:      Definite,
	InvalidConfig: 0,
	InvalidState:  0,

	MissingPermission: 0,
	RequestFailing:    0,
	APIUnavailable:    Harmless,
}

// Is reports whether the reason has a trait. A reason from a newer release has none.
func (r Reason) Is(trait Trait) bool { return traits[r]&trait != 0 }
