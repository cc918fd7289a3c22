package labtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
)

// ExpectIdle adds idle Nodes, and then expects Rota to ask for nothing but
// watches and the leader's Lease while that is renewed a number of times.
func (s *Story) ExpectIdle(idleNodes, renewals int) {
	s.t.Helper()
	s.Must(s.AddIdleNodes(s.Context(), idleNodes))
	s.AwaitAll(protocol.UpToDate, len(s.Nodes)+idleNodes)
	s.AwaitQuiet()

	since := time.Now()
	for range renewals {
		s.Leader()
	}
	requests, span := s.Proxy.Requests(since), time.Since(since)
	reopened := map[string]int{}
	for _, r := range requests {
		// The server ends the coordinator's watches after 5 to 10 minutes, and an
		// agent's, which then reads its Node too, after 30 to 60.
		switch reopened[r.Target()]++; {
		case r.Elects():
		case r.Watch && reopened[r.Target()] <= 1+int(span/(5*time.Minute)):
		case r.Method == http.MethodGet && r.Path == nodesPath+"/"+r.Client && reopened[r.Target()] <= int(span/(25*time.Minute)):
		default:
			s.t.Fatalf("while idle: %s %s", r.Method, r.Target())
		}
	}
	s.awaitAgentWatches()
	s.awaitNodeWatch()
	watches := s.Proxy.Watches()["coordinator-1"]
	targets := map[string]bool{}
	for _, watch := range watches {
		if targets[watch.Target()] || watch.Path == nodesPath && !followsNodes(watch) {
			s.t.Fatalf("a watch too many: %s", watch.Target())
		}
		targets[watch.Target()] = true
	}
	s.t.Logf("%d Nodes, %d with an agent, for %s: %d requests, of which %d renewals; the coordinator has %d watches",
		len(s.Nodes)+idleNodes, len(s.Nodes), span.Round(time.Second), len(requests), renewals, len(watches))
}

// AwaitQuiet waits for three renewals of the leader's Lease with no other request between them.
func (s *Story) AwaitQuiet() {
	s.t.Helper()
	s.Await(func() error {
		all := s.Proxy.Requests(time.Time{})
		if last := all[len(all)-3:]; slices.ContainsFunc(last, func(r lab.Request) bool { return !r.Renews() }) {
			return fmt.Errorf("the last requests are %v", last)
		}
		return nil
	})
}

// AwaitAll waits for status to give this reason for a number of nodes.
func (s *Story) AwaitAll(reason protocol.Reason, count int) {
	s.t.Helper()
	s.Await(func() error {
		status, err := s.Status(s.Context())
		reasons := map[protocol.Reason]int{}
		for _, node := range status.Nodes {
			reasons[node.Reason]++
		}
		if err == nil && reasons[reason] != count {
			return fmt.Errorf("the nodes are %v, want %d %s", reasons, count, reason)
		}
		return err
	})
}

// awaitAgentWatches waits for each agent to have one watch, of its own Node alone.
func (s *Story) awaitAgentWatches() {
	s.t.Helper()
	s.Await(func() error {
		open := s.Proxy.Watches()
		for _, node := range s.Nodes {
			if own := open[node.Name]; len(own) != 1 || own[0].Path != nodesPath || own[0].Selector != "metadata.name="+node.Name {
				return fmt.Errorf("%s watches %v", node.Name, own)
			}
		}
		return nil
	})
}

// ExpectCalmOutage cuts the watches and refuses every request, for a span and
// until each agent has tried three times. Each client gets the faults in rotation.
// The programs must back off, log little, and be in touch again with no restart.
func (s *Story) ExpectCalmOutage(span time.Duration, faults ...lab.Fault) {
	s.t.Helper()
	s.awaitAgentWatches()
	programs := map[string]*lab.Process{"coordinator-1": s.Coordinators[0]}
	for _, node := range s.Nodes {
		programs[node.Name] = node.Agent()
	}
	logged := map[string]int{}
	for name, program := range programs {
		logged[name] = len(s.logOf(program))
	}

	since, tries := time.Now(), map[string]int{}
	s.Proxy.Inject(func(r lab.Request) lab.Fault {
		tries[r.Client]++
		return faults[(tries[r.Client]-1)%len(faults)]
	})
	s.Proxy.CutWatches()
	time.Sleep(span)
	for _, node := range s.Nodes {
		s.AwaitRequests(since, 3, "tries of "+node.Name, func(r lab.Request) bool { return r.Client == node.Name && r.Fault != "" })
	}
	s.Proxy.Inject(nil)
	span = time.Since(since)
	refused := map[string][]lab.Request{}
	for _, r := range s.Proxy.Requests(since) {
		if r.Fault != "" {
			refused[r.Client] = append(refused[r.Client], r)
		}
	}
	s.awaitAgentWatches()
	s.Leader()
	s.awaitNodeWatch()
	recovery := time.Since(since) - span

	s.expectBackOff(refused)
	var mostTries, mostLines int
	for _, node := range s.Nodes {
		// One line for the cut, one for each kind of refusal, one for the end, and a reminder.
		lines := s.expectQuiet(programs[node.Name], logged[node.Name], 2+len(faults)+int(span/(5*time.Minute))+1)
		mostTries, mostLines = max(mostTries, len(refused[node.Name])), max(mostLines, lines)
	}
	// Each of its watches tries and complains until it stops leading. Then it only stands for election.
	lines := s.expectQuiet(s.Coordinators[0], logged["coordinator-1"], 10+20*len(faults)+int(span/time.Minute))
	if got, ceiling := len(refused["coordinator-1"]), 250+int(span/time.Second); got > ceiling {
		s.t.Errorf("the coordinator made %d requests in %s, want at most %d", got, span, ceiling)
	}
	s.t.Logf("%v for %s: each of %d agents made at most %d requests and logged %d lines, the coordinator %d and %d; all back in %s",
		faults, span.Round(time.Second), len(s.Nodes), mostTries, mostLines, len(refused["coordinator-1"]), lines, recovery.Round(time.Second))
}

// expectBackOff sets only floors to the waits, which a slow machine cannot break.
func (s *Story) expectBackOff(refused map[string][]lab.Request) {
	s.t.Helper()
	fewest := len(refused[s.Nodes[0].Name])
	for _, node := range s.Nodes {
		tries, floor := refused[node.Name], 200*time.Millisecond
		fewest = min(fewest, len(tries))
		for i, try := range tries[1:] {
			want := floor
			if tries[i].Fault == lab.TooManyRequests {
				want = max(want, lab.RetryAfter)
			}
			if waited := try.At.Sub(tries[i].At); waited < want {
				s.t.Fatalf("%s waited %s after refusal %d, a %s; want at least %s", node.Name, waited, i+1, tries[i].Fault, want)
			}
			floor = min(2*floor, 10*time.Second)
		}
	}
	for _, try := range []int{fewest - 1, fewest - 2} {
		var waits []time.Duration
		for _, node := range s.Nodes {
			waits = append(waits, refused[node.Name][try].At.Sub(refused[node.Name][try-1].At))
		}
		if slices.Max(waits) > slices.Min(waits)*21/20 {
			return
		}
	}
	s.t.Error("the agents wait in step, with no jitter")
}

// expectQuiet expects the program to run, and to have added few lines to its log. It returns how many.
func (s *Story) expectQuiet(program *lab.Process, before, most int) int {
	s.t.Helper()
	lines := s.logOf(program)[before:]
	if len(lines) > most || !program.Running() {
		s.t.Fatalf("running is %t after %d lines, want at most %d:\n%s", program.Running(), len(lines), most, strings.Join(lines, "\n"))
	}
	return len(lines)
}

func (s *Story) logOf(program *lab.Process) []string {
	s.t.Helper()
	lines, err := program.LogLines()
	s.Must(err)
	return lines
}
