package protocol

import (
	"errors"
	"strings"
	"time"
)

// Slot is one turn's place in the reboot Lease.
type Slot struct {
	Turn       TurnID    `json:"turn"`
	Node       string    `json:"node"`
	UID        string    `json:"uid"`
	MachineID  string    `json:"machineID,omitempty"`
	SystemUUID string    `json:"systemUUID,omitempty"`
	Zone       string    `json:"zone,omitempty"`
	Role       Role      `json:"role"`
	Admitted   time.Time `json:"admitted,omitzero"`
	Group      string    `json:"group,omitempty"`
	// Alone keeps every other node out until this slot is freed.
	Alone bool `json:"alone,omitempty"`
	// Committed means that a grant may have been written.
	Committed bool `json:"committed,omitempty"`
	// Maintenance means that the turn is for a repair, and leads to no grant.
	Maintenance bool `json:"maintenance,omitempty"`
	// Late means that the node was admitted under onLate: ignore-windows, so that no window ends its turn.
	Late bool `json:"late,omitempty"`
	// Rebuilt slots come from Node records, and lead to no new cordon or grant.
	Rebuilt bool `json:"rebuilt,omitempty"`
}

// OutcomeWithoutNode is how the slot's turn ends if its Node is deleted. The node is lost if it may have been
// rebooted, or if it is a member of the control plane under repair, which the quorum may still count on.
func (s Slot) OutcomeWithoutNode() Outcome {
	if s.Committed || s.Maintenance && s.Role == ControlPlane {
		return OutcomeLost
	}
	return OutcomeBackedOut
}

// Role is a node's part in the cluster.
type Role string

// The roles of a node.
const (
	Worker       Role = "worker"
	ControlPlane Role = "control-plane"
)

// Slots are the holders of the reboot Lease.
type Slots []Slot

type storedSlots struct {
	Slots Slots `json:"slots"`
}

// Encode gives the value of rota/slots.
func (s Slots) Encode() string { return encode(storedSlots{append(Slots{}, s...)}) }

// Holders gives the Lease's holderIdentity.
func (s Slots) Holders() string {
	names := make([]string, len(s))
	for i, slot := range s {
		names[i] = slot.Node
	}
	return strings.Join(names, ",")
}

// DecodeSlots reads rota/slots.
func DecodeSlots(value string) (Slots, error) {
	stored, err := decode[storedSlots]([]byte(value), annotationLimits)
	if err != nil {
		return nil, err
	}
	for _, slot := range stored.Slots {
		if slot.Turn == "" || slot.Node == "" {
			return nil, errors.New("a slot names no turn or no node")
		}
	}
	return stored.Slots, nil
}
