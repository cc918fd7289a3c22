package protocol

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// TurnID names one turn. It is never reused.
type TurnID string

// Phase is how far a turn has got.
type Phase string

// The phases of a turn that goes well, in order, and then the two ways out.
const (
	Preparing Phase = "Preparing"
	Draining  Phase = "Draining"
	Rebooting Phase = "Rebooting" // this is the grant
	Verifying Phase = "Verifying"
	Settling  Phase = "Settling"
	Done      Phase = "Done"

	// BackingOut has undone Rota's marks, and waits for what it evicted.
	BackingOut Phase = "BackingOut"
	// Released has no slot, but keeps the cordon until the node is back and healthy.
	Released Phase = "Released"
)

// Idle is the phase that status shows outside a turn. It is never stored in one.
const Idle Phase = "Idle"

// Phases lists every phase that a turn can be in.
func Phases() []Phase {
	return []Phase{Preparing, Draining, Rebooting, Verifying, Settling, Done, BackingOut, Released}
}

// Ended reports whether a turn in this phase has no more need of a slot.
func (p Phase) Ended() bool { return p == Done || p == Released }

// Outcome is how a turn ended.
type Outcome string

// The outcomes of a turn.
const (
	OutcomeRebooted  Outcome = "Rebooted"
	OutcomeBackedOut Outcome = "BackedOut"
	OutcomeReleased  Outcome = "Released"
	// OutcomeRolledBack is a reboot that did not bring the staged version.
	OutcomeRolledBack Outcome = "RolledBack"
	// OutcomeLost is a reboot after which another machine took the Node over.
	OutcomeLost Outcome = "Lost"
	// OutcomeMaintained is a repair after which the node has passed its checks.
	OutcomeMaintained Outcome = "Maintained"
)

// Outcomes lists them all.
func Outcomes() []Outcome {
	return []Outcome{OutcomeRebooted, OutcomeBackedOut, OutcomeReleased, OutcomeRolledBack, OutcomeLost, OutcomeMaintained}
}

// Turn is the coordinator's record of a node's current or last turn.
type Turn struct {
	ID    TurnID `json:"id"`
	Phase Phase  `json:"phase"`
	// Times says when each phase was entered.
	Times map[Phase]time.Time `json:"times,omitempty"`

	// BootID is the boot that this turn is to end. A grant is good for no other.
	BootID BootID  `json:"bootID,omitempty"`
	Need   Need    `json:"need,omitempty"`
	OS     string  `json:"os,omitempty"`
	From   Version `json:"from,omitempty"`
	Target Version `json:"target,omitempty"`
	// Booted is the version that the host ran after its reboot. It is nil until the coordinator has
	// checked that.
	Booted *Version `json:"booted,omitempty"`
	// BootedID is that boot's id, and Machine says which machine it was, as the policy's identity tells them apart.
	BootedID BootID `json:"bootedID,omitempty"`
	Machine  string `json:"machine,omitempty"`
	// Untried means that the host's boot loader is known not to have tried the target.
	Untried bool `json:"untried,omitempty"`
	// Request is the request that this turn serves. One that is set or changed
	// after the grant is left for another turn.
	Request *string `json:"request,omitempty"`
	// Requested is the same, but stays in the record once the request has been served or withdrawn.
	Requested *string `json:"requested,omitempty"`

	// NeedSince is when the host first had its need. NeededAt is that or the time of the request, whichever is earlier. By is who made the request.
	NeedSince time.Time `json:"needSince,omitzero"`
	NeededAt  time.Time `json:"neededAt,omitzero"`
	By        string    `json:"by,omitempty"`
	// Maintenance is set in a turn for a repair.
	Maintenance *Maintenance `json:"maintenance,omitempty"`

	Marks    Marks    `json:"marks,omitzero"`
	Baseline Baseline `json:"baseline,omitzero"`
	PodTest  *PodTest `json:"podTest,omitempty"`
	// MoveBack can begin after the turn has ended, and is carried on to the next while its verdict is bad.
	MoveBack *MoveBack `json:"moveBack,omitempty"`

	Outcome Outcome `json:"outcome,omitempty"`
	// Suspect means that the turn was released after the node came back unhealthy on an unproven
	// version.
	Suspect bool `json:"suspect,omitempty"`
	// Unrecovered are the workloads that were still short of pods when it ended.
	Unrecovered []Workload `json:"unrecovered,omitempty"`
	// Cause is why the turn was backed out.
	Cause *Condition `json:"cause,omitempty"`
	// Blockers are the UIDs of the workloads, or of the pods without one, that kept the last drain from ending.
	Blockers []string `json:"blockers,omitempty"`
	// Blocker is the UID of one such pod, as the first release recorded it.
	Blocker string `json:"blocker,omitempty"`
	// Failures counts the turns in a row that timed out, and sets NotBefore.
	Failures    int         `json:"failures,omitempty"`
	NotBefore   time.Time   `json:"notBefore,omitzero"`
	NoOpReboots NoOpReboots `json:"streak,omitzero"`
}

// Maintenance is the record of a repair. Its turn stays in Draining, which every release reads as no grant.
type Maintenance struct {
	// Since is when the node was drained and handed over. From then on the turn is never backed out.
	Since time.Time `json:"since,omitzero"`
}

// HandedOver reports whether the turn is for a repair that may have begun.
func (t Turn) HandedOver() bool { return t.Maintenance != nil && !t.Maintenance.Since.IsZero() }

// NoOpReboots counts the reboots in a row that the host asked for, and that changed no version.
type NoOpReboots struct {
	Reboots int     `json:"reboots"`
	Target  Version `json:"target,omitempty"`
}

// Origin is the release that the host ran before its reboot.
func (t Turn) Origin() Release { return Release{t.OS, t.From} }

// Goal is the release that the reboot is to bring. Its version may be unknown.
func (t Turn) Goal() Release { return Release{t.OS, t.Target} }

// Brought is the new release that the turn brought. It has no version if the turn brought none.
func (t Turn) Brought() Release {
	target := t.Goal()
	switch {
	case t.Booted != nil && !t.Origin().Same(target.With(*t.Booted)):
		return target.With(*t.Booted)
	case t.Untried:
		return target.With("")
	}
	return target
}

// RolledBack reports whether the host came back on its old version, though it
// had staged another, or one that it could not name.
func (t Turn) RolledBack() bool {
	return t.Need == NeedUpdate && t.Booted != nil && !t.Untried &&
		t.Origin().Same(t.Origin().With(*t.Booted)) && !t.Goal().Same(t.Origin())
}

// Expects reports whether the host still has the same update staged as the turn records, or still
// has none. A grant is valid only then, because that is the version that the coordinator checked.
func (t Turn) Expects(report Report) bool {
	return (t.Need == NeedUpdate) == (report.Need == NeedUpdate) && t.Target == report.Update()
}

// Marks are the changes to the Node that this turn made, and so may undo.
type Marks struct {
	Cordon       bool `json:"cordon,omitempty"`
	LoadBalancer bool `json:"loadBalancer,omitempty"`
	// Autoscalers are the annotations that were set, with what each held before.
	Autoscalers map[string]*string `json:"autoscalers,omitempty"`
	// Hooks are the annotations that were cleared for the hook now running.
	Hooks []string `json:"hooks,omitempty"`
}

// Baseline is what the node ran when it was cordoned.
type Baseline struct {
	// Daemons are those that were ready, and must be so again before the cordon lifts.
	Daemons []NodeDaemon `json:"residents,omitempty"`
	// Workloads had ready pods here, and must recover before the slot is freed.
	Workloads []Workload `json:"workloads,omitempty"`
	// Volumes are those of the pods that must leave, and must detach before the reboot. It is nil
	// in a record of the first release, whose turns wait for every volume that no pod uses.
	Volumes []string `json:"volumes,omitzero"`
	// Containers are digests of the ids of containers from the old boot, whose
	// pods can still show as ready in the new one.
	Containers []string `json:"containers,omitempty"`
	// IgnoringCordon lists the pods whose replacements a cordon does not keep away, by
	// UID, under the UID of their owner. Any later pod of that owner on this node is such
	// a replacement, and is not evicted.
	IgnoringCordon map[string][]string `json:"returners,omitempty"`
	// Surges are the UIDs of the pods that the drain may take out of their ReplicaSets. Any other that is out is put back.
	Surges []string `json:"surges,omitempty"`
}

// Workload is the owner of pods that a turn displaces.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	// Ready counts its pods across the cluster; Pinned, those that can run only on this node.
	Ready  int `json:"ready"`
	Pinned int `json:"pinned,omitempty"`
	// Short means that it lacked pods before Rota evicted any.
	Short bool `json:"short,omitempty"`
	// Since is when it first kept a node waiting. It is set only in [Roll.Degraded].
	Since time.Time `json:"since,omitzero"`
}

func (w Workload) String() string { return Clean(w.Kind + " " + w.Namespace + "/" + w.Name) }

// FindWorkload gives the workload with this UID, or nil.
func FindWorkload(workloads []Workload, uid string) *Workload {
	if at := slices.IndexFunc(workloads, func(w Workload) bool { return w.UID == uid }); at >= 0 {
		return &workloads[at]
	}
	return nil
}

// NodeDaemon is a DaemonSet or a static pod: something that runs on a node and is not evicted from it.
type NodeDaemon struct {
	Static    bool   `json:"static,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Since is when the turn entered its present phase.
func (t Turn) Since() time.Time { return t.Times[t.Phase] }

// Encode gives the value of rota/turn.
func (t Turn) Encode() string { return encode(t) }

// DecodeTurn reads rota/turn.
func DecodeTurn(value string) (Turn, error) {
	t, err := decode[Turn]([]byte(value), annotationLimits)
	switch {
	case err != nil:
		return Turn{}, err
	case t.ID == "":
		return Turn{}, errors.New("no turn id")
	case !slices.Contains(Phases(), t.Phase):
		return Turn{}, fmt.Errorf("unknown phase %q", cleanToken(t.Phase))
	}
	return t, nil
}
