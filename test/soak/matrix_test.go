//go:build soak

// Package soak_test strikes Rota with faults on real servers, for longer than
// `make test` allows. Its tests run one at a time, since some fill the machine.
package soak_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

var (
	idle   = flag.Duration("idle", 10*time.Minute, "how long the idle cluster is watched")
	outage = flag.Duration("outage", 5*time.Minute, "how long the API refuses the agents, with each answer")
	agents = flag.Int("agents", 200, "how many agents it refuses")
)

var refusals = []lab.Fault{lab.Unauthorized, lab.TooManyRequests, lab.InternalError}

// pastRenewal is an outage that costs the leader its term.
const pastRenewal = 11 * time.Second

func TestMain(m *testing.M) { labtest.Main(m) }

func TestEachFaultInEachPhase(t *testing.T) {
	// With no proxy, the programs meet a dead server's own refusals and silences.
	for _, server := range []lab.Server{lab.APIServer, lab.Etcd} {
		strikeEachPhase(t, string(server)+" killed", false, func(s *labtest.Story) { s.CrashServer(server, pastRenewal) })
	}
	for _, fault := range refusals {
		strikeEachPhase(t, string(fault), true, func(s *labtest.Story) { s.Refuse(fault) })
	}
	strikeEachPhase(t, "replies dropped", true, func(s *labtest.Story) { s.Proxy.Inject(labtest.DropWriteReplies()) })
	strikeEachPhase(t, "watches cut", true, (*labtest.Story).CutWatches)
	strikeEachPhase(t, "watches expired", true, (*labtest.Story).ExpireWatches)

	// Each frozen leader wakes a phase later, but for the last.
	frozen := map[*labtest.Story]*lab.Process{}
	strikeEachPhase(t, "leader frozen", true, func(s *labtest.Story) {
		if last := frozen[s]; last != nil {
			s.Must(last.Thaw())
		} else {
			_, err := s.StartCoordinator(s.Context())
			s.Must(err)
		}
		frozen[s] = s.FreezeLeader()
	})
}

func strikeEachPhase(t *testing.T, name string, proxied bool, strike func(*labtest.Story)) {
	t.Run(name+"/turn", func(t *testing.T) {
		s := labtest.Start(t, lab.Options{Nodes: 2, Proxied: proxied})
		s.StrikeRoll(func(moment labtest.Moment) {
			t.Log(moment)
			strike(s)
		})
	})
	t.Run(name+"/back-out", func(t *testing.T) {
		strikeBackOut(labtest.Start(t, lab.Options{Nodes: 2, Proxied: proxied}), strike)
	})
}

// strikeBackOut holds a turn in BackingOut, by a pod that it evicted and that has nowhere to go.
func strikeBackOut(s *labtest.Story, strike func(*labtest.Story)) {
	node := s.Nodes[0]
	taintAll := func(taints string) {
		for _, n := range s.Nodes {
			_, err := s.Client.CoreV1().Nodes().Patch(s.Context(), n.Name, types.MergePatchType,
				fmt.Appendf(nil, `{"spec":{"taints":%s}}`, taints), metav1.PatchOptions{})
			s.Must(err)
		}
	}
	s.Deploy(workload.App{Name: "web", Replicas: 1, Prefers: []string{node.Name}})
	unblock := s.DeployStubborn(workload.App{Name: "db", Replicas: 1, Prefers: []string{node.Name}})
	taintAll(fmt.Sprintf(`[{"key":"full","effect":%q}]`, corev1.TaintEffectNoSchedule))
	s.Stage(node)
	s.AwaitReason(node, protocol.DisruptionBudget, "1 pod left")
	s.Annotate(node, protocol.KeyHold, "true")
	s.AwaitPhase(node, protocol.BackingOut)

	strike(s)

	taintAll("null")
	s.AwaitOutcome(node, protocol.OutcomeBackedOut)
	s.ExpectCordoned(node, false)
	s.ExpectNoReboot()
	unblock()
	s.Stage(s.Nodes[1])
	s.Annotate(node, protocol.KeyHold, "")
	s.ExpectCleanRolls(1, s.Nodes...)
}

func TestThousandIdleNodesCostOnlyWatchesAndTheLeadersLease(t *testing.T) {
	const withAgent, renewEvery = 5, 2 * time.Second
	s := labtest.Start(t, lab.Options{Nodes: withAgent, Proxied: true})
	s.ExpectIdle(1000-withAgent, int(*idle/renewEvery))
}

func TestManyAgentsBackOffQuietlyWhileRefusedAndRecover(t *testing.T) {
	s := labtest.Start(t, lab.Options{Nodes: 1, Proxied: true})
	for len(s.Nodes) < *agents {
		_, err := s.Join(s.Context(), fmt.Sprintf("node-%d", len(s.Nodes)+1))
		s.Must(err)
	}
	s.AwaitAll(protocol.UpToDate, *agents)

	for _, fault := range refusals {
		s.ExpectCalmOutage(*outage, fault)
	}

	// Every agent shows that it works again by reporting an update.
	s.Must(s.SetPolicy(s.Context(), lab.QuickPolicyWith("paused: true")))
	s.AwaitSummary("aused")
	s.Stage(s.Nodes...)
	s.AwaitAll(protocol.Paused, *agents)
	s.ExpectNoReboot()
}
