package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// auditLog is the file in which the API server records Rota's requests.
type auditLog string

type request struct {
	Stage     string
	Verb      string
	User      struct{ Username string }
	ObjectRef struct{ Resource, Subresource, Name string }
	At        time.Time `json:"requestReceivedTimestamp"`
	Answered  time.Time `json:"stageTimestamp"`
}

func (r request) String() string {
	account := r.User.Username[strings.LastIndex(r.User.Username, "-")+1:]
	return strings.TrimSuffix(fmt.Sprintf("%s %s %s/%s", account, r.Verb, r.ObjectRef.Resource, r.ObjectRef.Subresource), "/")
}

type requests []request

// between gives the requests that came in a span of time, bar those for the leader's lease.
func (a auditLog) between(from, to time.Time) (found requests, _ error) {
	file, err := os.Open(string(a))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var r request
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // the server is still writing
			return found, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		closing := r.Verb == "watch" && r.Stage != "ResponseStarted"
		if !closing && r.ObjectRef.Name != protocol.LeaderLease && !r.At.Before(from) && r.At.Before(to) {
			found = append(found, r)
		}
	}
}

func (rs requests) withoutWatches() requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r request) bool { return r.Verb == "watch" })
}

func (rs requests) withoutEvents() requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r request) bool { return r.ObjectRef.Resource == "events" })
}

// awaited gives the times in which the API server worked on a request that a turn may wait for. No turn waits for an Event, the status or the history.
func (rs requests) awaited() (waits spans) {
	for _, r := range rs.withoutWatches().withoutEvents() {
		if r.ObjectRef.Resource != "configmaps" {
			waits = append(waits, span{r.At, r.Answered})
		}
	}
	return waits
}

// timesOf says how long the server took over each request of one kind.
func (rs requests) timesOf(kind string) (times samples) {
	for _, r := range rs {
		if r.String() == kind {
			times.addTime(r.Answered.Sub(r.At))
		}
	}
	return times
}

// busiestSecond is the most that came in any one second of the clock.
func (rs requests) busiestSecond() (most int) {
	counts := map[int64]int{}
	for _, r := range rs {
		counts[r.At.Unix()]++
		most = max(most, counts[r.At.Unix()])
	}
	return most
}

func (rs requests) printByKind() {
	counts := map[string]int{}
	for _, r := range rs {
		counts[r.String()]++
	}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("    %5d %s\n", counts[kind], kind)
	}
}
