package cluster

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// FleetLockID is the name that a host gives itself in the FleetLock protocol.
type FleetLockID string

// zincatiAppID is the application id from which zincati derives a host's name, as systemd's sd_id128_get_machine_app_specific does.
const zincatiAppID = "\xde\x35\x10\x6b\x6e\xc2\x46\x88\xb6\x3a\xfd\xda\xa1\x56\x67\x9b"

// FleetLockIDs gives the names that the node's host may use: the one that zincati derives from
// the machine id, and the machine id itself or the node's name, which other clients are given.
func (n *Node) FleetLockIDs() []FleetLockID {
	ids := []FleetLockID{FleetLockID(n.Name)}
	machineID := strings.ToLower(strings.ReplaceAll(n.MachineID, "-", ""))
	key, err := hex.DecodeString(machineID)
	if err != nil || len(key) == 0 {
		return ids
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(zincatiAppID))
	id := mac.Sum(nil)[:16]
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // these bits mark a random UUID
	return append(ids, FleetLockID(machineID), FleetLockID(hex.EncodeToString(id)))
}
