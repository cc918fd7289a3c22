// Package fleetlock is a FleetLock server that never grants a reboot. That holds zincati, as the mask holds
// locksmithd: zincati goes on staging updates, and the node's agent reboots the host in its turn.
// The answers depend on no state and change none, so the server needs no credentials.
package fleetlock

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rota/rota/internal/cluster"
)

const (
	// A real body has under 100 bytes, and a real id has 32.
	maxBody, maxID = 16 << 10, 256
	// maxClients bounds the memory that anyone who can reach the endpoint can use. It is four times the largest cluster.
	maxClients = 20_000
)

// errorKind is a class of error. zincati makes it a metric's label, so there are few.
type errorKind string

const (
	lockHeld         errorKind = "lock_held"
	notFound         errorKind = "not_found"
	methodNotAllowed errorKind = "method_not_allowed"
	missingHeader    errorKind = "missing_header"
	decodeError      errorKind = "decode_error"
)

// Server answers the protocol's two requests, and remembers who has asked for a reboot. Its zero value is ready for use.
type Server struct {
	mu    sync.Mutex
	asked map[cluster.FleetLockID]time.Time
	// snapshot is the copy that Asked last gave. It is nil once a client has asked since.
	snapshot map[cluster.FleetLockID]time.Time
}

// Asked gives when each client last asked for a reboot. Callers share the map, and must not change it.
func (s *Server) Asked() map[cluster.FleetLockID]time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.snapshot == nil {
		s.snapshot = maps.Clone(s.asked)
	}
	return s.snapshot
}

var groupForm = regexp.MustCompile(`^[a-zA-Z0-9.-]+$`)

// ServeHTTP takes the two paths below any prefix, since clients differ in how they join them to a base URL.
// Its errors quote nothing from the request, because clients log them.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Each request gets a new connection, so that a client's requests reach the leader too, and not only one replica.
	w.Header().Set("Connection", "close")
	preReboot := strings.HasSuffix(r.URL.Path, "/v1/pre-reboot")
	switch {
	case !preReboot && !strings.HasSuffix(r.URL.Path, "/v1/steady-state"):
		refuse(w, http.StatusNotFound, notFound, "The paths are /v1/pre-reboot and /v1/steady-state.")
		return
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, methodNotAllowed, "The method must be POST.")
		return
	case r.Header.Get("Fleet-Lock-Protocol") != "true":
		refuse(w, http.StatusBadRequest, missingHeader, "The request must have the header fleet-lock-protocol: true.")
		return
	}
	var request struct {
		Client struct {
			ID    cluster.FleetLockID `json:"id"`
			Group string              `json:"group"`
		} `json:"client_params"`
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	switch client := request.Client; {
	case err != nil || client.ID == "" || len(client.ID) > maxID || !groupForm.MatchString(client.Group):
		refuse(w, http.StatusBadRequest, decodeError,
			`The body must be {"client_params":{"id":ID,"group":GROUP}}, with an id of 1 to 256 bytes, and a group of letters, digits, dots and hyphens.`)
	case preReboot: // never any 2xx, all of which zincati takes for a grant
		s.remember(client.ID)
		refuse(w, http.StatusLocked, lockHeld, "Rota reboots this host in its turn, if its Node has the label rota/managed; see kubectl rota status.")
	default:
		w.WriteHeader(http.StatusOK)
	}
}

// remember forgets all clients when it is full. Those that are real ask again within minutes.
func (s *Server) remember(id cluster.FleetLockID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked == nil || len(s.asked) >= maxClients {
		s.asked = map[cluster.FleetLockID]time.Time{}
	}
	s.asked[id], s.snapshot = time.Now(), nil
}

func refuse(w http.ResponseWriter, status int, kind errorKind, sentence string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // it fails only if the client has gone
		Kind  errorKind `json:"kind"`
		Value string    `json:"value"`
	}{kind, sentence})
}
