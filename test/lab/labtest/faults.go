package labtest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/test/lab"
)

// CrashServer kills a server, and returns once it is back.
func (s *Story) CrashServer(server lab.Server, down time.Duration) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), down+patience)
	defer cancel()
	s.Must(s.Crash(ctx, server, down))
}

// The steps below need lab.Options.Proxied.

// DropWriteReplies returns a rule for the proxy: none of a coordinator's writes
// that move a turn is answered, and only every second one of an agent's. An agent
// reboots only after an accept that was answered.
func DropWriteReplies() func(lab.Request) lab.Fault {
	writes := map[string]int{}
	return func(r lab.Request) lab.Fault {
		moves := r.Method == http.MethodPatch && !strings.Contains(r.Path, "/events/") || strings.HasSuffix(r.Path, "/eviction")
		if !moves {
			return ""
		}
		if writes[r.Client]++; r.Path == nodesPath+"/"+r.Client && writes[r.Client]%2 == 0 {
			return ""
		}
		return lab.DroppedReply
	}
}

// AwaitRequests waits until a number of the requests since a moment match, and returns those.
func (s *Story) AwaitRequests(since time.Time, count int, what string, match func(lab.Request) bool) (matching []lab.Request) {
	s.t.Helper()
	s.Await(func() error {
		matching = slices.DeleteFunc(s.Proxy.Requests(since), func(r lab.Request) bool { return !match(r) })
		if len(matching) < count {
			return fmt.Errorf("%s: the proxy has seen %d, want %d", what, len(matching), count)
		}
		return nil
	})
	return matching
}

// Leader waits for the next renewal of the leader's Lease, and returns who made it.
func (s *Story) Leader() *lab.Process {
	s.t.Helper()
	var number int
	_, err := fmt.Sscanf(s.AwaitRequests(time.Now(), 1, "renewals", lab.Request.Renews)[0].Client, "coordinator-%d", &number)
	s.Must(err)
	return s.Coordinators[number-1]
}

// FreezeLeader stops the leader until its Lease has run out and another
// coordinator has taken over. It returns the frozen one.
func (s *Story) FreezeLeader() *lab.Process {
	s.t.Helper()
	frozen := s.Leader()
	s.Must(frozen.Freeze())
	s.Await(func() error {
		if s.Leader() == frozen {
			return fmt.Errorf("process %d still leads", frozen.PID())
		}
		return nil
	})
	return frozen
}

// Refuse cuts the watches and answers every request with a fault, until the
// leader has been refused a read of the Nodes.
func (s *Story) Refuse(fault lab.Fault) {
	s.t.Helper()
	s.awaitNodeWatch()
	since := time.Now()
	s.Proxy.Inject(func(lab.Request) lab.Fault { return fault })
	defer s.Proxy.Inject(nil)
	s.Proxy.CutWatches()
	s.AwaitRequests(since, 1, "refused reads of the Nodes", func(r lab.Request) bool { return r.Fault == fault && followsNodes(r) })
}

// CutWatches breaks every watch, and waits for the leader to watch the Nodes again.
func (s *Story) CutWatches() {
	s.t.Helper()
	s.awaitNodeWatch()
	s.Proxy.CutWatches()
	s.awaitNodeWatch()
}

// ExpireWatches expires every watch, and waits for the leader to have been told so.
func (s *Story) ExpireWatches() {
	s.t.Helper()
	s.awaitNodeWatch()
	since := time.Now()
	s.Proxy.ExpireWatches()
	s.AwaitRequests(since, 1, "expired watches of the Nodes", func(r lab.Request) bool { return r.Fault == lab.Expired && followsNodes(r) })
}

func (s *Story) awaitNodeWatch() {
	s.t.Helper()
	s.Await(func() error {
		open := s.Proxy.Watches()
		for _, watches := range open {
			if slices.ContainsFunc(watches, followsNodes) {
				return nil
			}
		}
		return fmt.Errorf("no coordinator watches the Nodes: %v", open)
	})
}

const nodesPath = "/api/v1/nodes"

func followsNodes(r lab.Request) bool { return r.Path == nodesPath && r.Selector == "" }
