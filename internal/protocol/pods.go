package protocol

import (
	"errors"
	"time"
)

// Surged is the value of rota/surged. It holds what is needed to put a pod back into its ReplicaSet.
type Surged struct {
	// Hash is the value of the label pod-template-hash. It must stay the first field, since the admission policy looks for it there.
	Hash       string `json:"hash"`
	ReplicaSet string `json:"replicaSet"`
	UID        string `json:"uid"`
}

// Encode gives the value of rota/surged.
func (s Surged) Encode() string { return encode(s) }

// DecodeSurged reads rota/surged, which whoever owns the pod can write too.
func DecodeSurged(value string) (Surged, error) {
	s, err := decode[Surged]([]byte(value), reportLimits)
	if err == nil && (s.Hash == "" || s.ReplicaSet == "" || s.UID == "") {
		return Surged{}, errors.New("no hash, or no ReplicaSet")
	}
	return s, err
}

// Waiting is the value of the annotation rota/waiting. It is kept on the Node, so that no change to a pod can start drain.maxWait again.
type Waiting struct {
	Since time.Time `json:"since"`
	// BootID is the boot whose end is put off. The value does not count in any other.
	BootID BootID `json:"bootID"`
}

// Encode gives the value of rota/waiting.
func (w Waiting) Encode() string { return encode(w) }

// DecodeWaiting reads rota/waiting.
func DecodeWaiting(value string) (Waiting, error) {
	return decode[Waiting]([]byte(value), reportLimits)
}
