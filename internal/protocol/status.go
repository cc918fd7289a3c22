package protocol

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"time"
)

// maxStatusBytes bounds the unpacked status. 5,000 nodes take about 2 MiB.
const maxStatusBytes = 64 << 20

// Status is the coordinator's view of the cluster. It is derived, so losing it
// loses nothing.
type Status struct {
	Paused bool `json:"paused"`
	// Summary is the state of the whole cluster in one line.
	Summary string `json:"summary"`
	// Obstacles keep every node from a turn.
	Obstacles []Obstacle `json:"obstacles,omitempty"`
	Blocked   Blocked    `json:"blockedVersions,omitempty"`
	// Checkpoint is the one that awaits approval.
	Checkpoint *Checkpoint  `json:"checkpoint,omitempty"`
	Nodes      []NodeStatus `json:"nodes"` // by name
}

// NodeStatus says where one node stands, and why.
type NodeStatus struct {
	Name    string  `json:"name"`
	Phase   Phase   `json:"phase"`
	Reason  Reason  `json:"reason"`
	Message string  `json:"message"`
	Version Version `json:"version"`
	Staged  Version `json:"staged,omitempty"`
	OS      string  `json:"os,omitempty"`
	// Behind is the newer version that the rest of the fleet runs.
	Behind Version `json:"behind,omitempty"`
	// WantsTurn is set from a need or a request until the turn has ended.
	WantsTurn bool      `json:"wantsTurn,omitempty"`
	Turn      TurnID    `json:"turn,omitempty"`
	Since     time.Time `json:"since,omitzero"` // when the turn entered its phase
}

// Encode gives the value of status.json.gz. Packed, 5,000 nodes fit in a ConfigMap.
func (s Status) Encode() []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, encode(s)) // a Buffer cannot fail
	_ = w.Close()
	return packed.Bytes()
}

// DecodeStatus reads status.json.gz.
func DecodeStatus(packed []byte) (Status, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return Status{}, fmt.Errorf("unpacking: %w", err)
	}
	data, err := io.ReadAll(io.LimitReader(r, maxStatusBytes+1))
	if err != nil {
		return Status{}, fmt.Errorf("unpacking: %w", err)
	}
	return decode[Status](data, maxStatusBytes)
}
