package protocol

// This file has the records by which a version is proven, watched, or found to be bad.

import "time"

// Scope is a set of nodes for which one of them proves a version.
type Scope struct {
	Role  Role   `json:"role"`
	Group string `json:"group,omitempty"`
}

// Proof is how far the first node of a scope has got in proving an update. Its version is empty for an update that names none.
type Proof struct {
	Release
	Scope
	// Node and UID are the first node's, and Began is the end of its turn.
	Node  string    `json:"node"`
	UID   string    `json:"uid"`
	Began time.Time `json:"began"`
	// SoakingSince is when an ordinary pod was first ready on it. With NoPod, none came, and the soak counts from Began.
	SoakingSince time.Time `json:"soakingSince,omitzero"`
	NoPod        bool      `json:"noPod,omitempty"`
	ProvenAt     time.Time `json:"provenAt,omitzero"`
	// Tested means that a second node has offered it its pods, and has gone on to its reboot.
	Tested bool `json:"tested,omitempty"`
	// Approved is when a person last passed a checkpoint about an update with no version.
	Approved time.Time `json:"approved,omitzero"`
}

// Watch is a node whose failure counts against the update that its last turn brought.
type Watch struct {
	Release
	Node   string    `json:"node"`
	UID    string    `json:"uid"`
	Turn   TurnID    `json:"turn"`
	BootID BootID    `json:"bootID"`
	Until  time.Time `json:"until"`
	// Outage is empty while the node is there and Ready.
	Outage Outage `json:"outage,omitempty"`
	// Rebooted means that it has rebooted unplanned. Until then counts from that reboot.
	Rebooted bool `json:"rebooted,omitempty"`
}

// Outage is how a watched node is out.
type Outage string

// The outages.
const (
	OutageNotReady Outage = "NotReady"
	OutageDeleted  Outage = "Deleted"
)

// Failed reports whether the node counts against its update now.
func (w Watch) Failed() bool { return w.Outage != "" || w.Rebooted }

// Evidence is what a node showed of a bad version.
type Evidence struct {
	Node string `json:"node"`
	// What is a clause that follows the node's name, such as "rolled back to 1.0.0".
	What string `json:"what"`
}

func (e Evidence) String() string { return "node " + e.Node + " " + e.What }

// Suspect is an update that no node takes for now, because one that took it has failed.
type Suspect struct {
	Release
	Evidence Evidence `json:"evidence"`
	// Until is when that will have been settled with no person, if it is known.
	Until time.Time `json:"until,omitzero"`
}

// PodTest is the part of a turn in which it waits for its pods to be ready on the first node of its scope.
type PodTest struct {
	Release
	// Node is the first node.
	Node string `json:"node"`
	// Pod is the UID of the pod that is evicted before the others, if any, and Workload that of its workload.
	Pod      string `json:"pod,omitempty"`
	Workload string `json:"workload,omitempty"`
	// Passed is when the others were let go.
	Passed time.Time `json:"passed,omitzero"`
}

// MoveBack is the eviction, from a node on a new version, of the pods that did not get ready there.
// Whether they get ready elsewhere shows whether the version is at fault.
type MoveBack struct {
	Release
	// By is the turn whose pods they were.
	By    TurnID    `json:"by"`
	Since time.Time `json:"since"`
	// Pods are the UIDs of those to evict.
	Pods []string `json:"pods,omitempty"`
	// Workloads are those that are judged. Ready counts their pods on nodes without the update, when this began.
	Workloads []Workload `json:"workloads"`
	Verdict   Verdict    `json:"verdict,omitempty"`
}

// Verdict is what moving pods back has shown. It is empty while that is open.
type Verdict string

// The verdicts.
const (
	// VerdictBad keeps the node cordoned.
	VerdictBad Verdict = "Bad"
	// VerdictCleared means that the update is not at fault, or that a person has said to go on, or that the node has left it.
	VerdictCleared Verdict = "Cleared"
)

// IsOpen reports whether there is a move-back with no verdict yet.
func (m *MoveBack) IsOpen() bool { return m != nil && m.Verdict == "" }

// IsBad reports whether there is one that has found the update bad.
func (m *MoveBack) IsBad() bool { return m != nil && m.Verdict == VerdictBad }

// With returns a copy that has a verdict.
func (m *MoveBack) With(verdict Verdict) *MoveBack {
	judged := *m
	judged.Verdict, judged.Pods = verdict, nil
	return &judged
}

// Evidence says what has been seen of the pods on a node so far.
func (m *MoveBack) Evidence(node string) Evidence {
	what := "did not get a pod ready"
	if len(m.Workloads) > 0 {
		what = "did not get a pod of " + m.Workloads[0].String() + " ready"
	}
	if m.IsBad() {
		what += ", whose replacement then ran on a node without the update"
	}
	return Evidence{Node: node, What: what}
}
