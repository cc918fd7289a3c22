//go:build soak

package soak_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

var (
	seed     = flag.Uint64("seed", 1, "fixes the series of faults, though not where in a turn each lands")
	duration = flag.Duration("duration", 30*time.Minute, "no roll starts after this long")
)

// mostFaultsPerRoll lets every roll end.
const mostFaultsPerRoll = 6

// mix is a cluster in which one coordinator and one agent are never killed.
type mix struct {
	*labtest.Story
	rolling []*lab.Node
	// witness is held, so its agent reports every update and outlives every roll.
	witness *lab.Node
	elder   *lab.Process
}

// A fault strikes, lasts for about a span, and is mended.
type fault struct {
	name    string
	longest time.Duration
	strike  func(m mix, span time.Duration, node *lab.Node)
}

var faults = []fault{
	{"API server killed", 15 * time.Second, func(m mix, span time.Duration, _ *lab.Node) { m.CrashServer(lab.APIServer, span) }},
	{"etcd killed", 15 * time.Second, func(m mix, span time.Duration, _ *lab.Node) { m.CrashServer(lab.Etcd, span) }},
	{"replies to writes dropped", 6 * time.Second, inject(labtest.DropWriteReplies(), false)},
	{"all replies dropped", 6 * time.Second, inject(always(lab.DroppedReply), false)},
	{"401", 15 * time.Second, inject(always(lab.Unauthorized), true)},
	{"429", 15 * time.Second, inject(always(lab.TooManyRequests), true)},
	{"500", 15 * time.Second, inject(always(lab.InternalError), true)},
	{"watches cut", 0, func(m mix, _ time.Duration, _ *lab.Node) { m.CutWatches() }},
	{"watches expired", 0, func(m mix, _ time.Duration, _ *lab.Node) { m.ExpireWatches() }},
	{"leader frozen", 5 * time.Second, func(m mix, span time.Duration, _ *lab.Node) {
		frozen := m.FreezeLeader()
		time.Sleep(span)
		m.Must(frozen.Thaw())
	}},
	{"coordinator killed", 0, func(m mix, _ time.Duration, _ *lab.Node) {
		m.junior().Kill()
		m.startJunior()
	}},
	{"agent killed", 0, func(m mix, _ time.Duration, node *lab.Node) { m.Must(node.RestartAgent(m.Context())) }},
}

func always(f lab.Fault) func(lab.Request) lab.Fault { return func(lab.Request) lab.Fault { return f } }

func inject(rule func(lab.Request) lab.Fault, cut bool) func(mix, time.Duration, *lab.Node) {
	return func(m mix, span time.Duration, _ *lab.Node) {
		m.Proxy.Inject(rule)
		if cut {
			m.Proxy.CutWatches()
		}
		time.Sleep(span)
		m.Proxy.Inject(nil)
	}
}

func TestMixedFaultsOverManyRolls(t *testing.T) {
	s := labtest.Start(t, lab.Options{Nodes: 4, Proxied: true, Downtime: 500 * time.Millisecond})
	m := mix{Story: s, rolling: s.Nodes[:3], witness: s.Nodes[3], elder: s.Coordinators[0]}
	s.Annotate(m.witness, protocol.KeyHold, "true")
	app := s.Deploy(workload.App{Name: "web", Replicas: 4, MinAvailable: 3})
	random, struck, began := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}, time.Now()

	var early footprint
	rolls := 0
	for rolls < 2 || time.Since(began) < *duration {
		rolls++
		m.startJunior()
		if rolls > 1 {
			s.Must(m.witness.Host.Unstage()) // it never rebooted, and update-engine replaces no staged version
		}
		for _, node := range s.Nodes {
			s.Must(node.Host.Stage(fmt.Sprintf("%d.0.0", 5000+rolls)))
		}
		unrolled := func(node *lab.Node) bool { return s.CheckRolled(node, rolls) != nil }
		for i := 0; i < mostFaultsPerRoll && slices.ContainsFunc(m.rolling, unrolled); i++ {
			f, node := faults[random.IntN(len(faults))], m.rolling[random.IntN(len(m.rolling))]
			// Mostly short, and now and then past the leader's Lease.
			span := time.Duration(random.Float64() * random.Float64() * float64(f.longest))
			time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second))))
			t.Logf("roll %d: %s, %s", rolls, f.name, span.Round(100*time.Millisecond))
			f.strike(m, span, node)
			struck[f.name]++
		}
		m.awaitBudget(t, app)
		s.ExpectCleanRolls(rolls, m.rolling...)
		if fewest := s.History().FewestReady(app); fewest < int(app.MinAvailable) {
			t.Fatalf("%d pods were ready at one moment, under a budget of %d", fewest, app.MinAvailable)
		}
		if m.quieten(); rolls == 1 {
			early = m.measure()
		}
	}

	t.Logf("seed %d: %d rolls and %d turns in %s", *seed, rolls, rolls*len(m.rolling), time.Since(began).Round(time.Second))
	for _, f := range faults {
		t.Logf("%4d %s", struck[f.name], f.name)
	}
	m.expectNoLeak(t, early)
}

// awaitBudget outlasts an eviction that a kill has cut short. The API server charges the budget before it
// deletes the pod, and Kubernetes takes two minutes to give the charge for a pod that stayed back.
func (m mix) awaitBudget(t *testing.T, app workload.App) {
	t.Helper()
	ctx, cancel := context.WithTimeout(m.Context(), 3*time.Minute)
	defer cancel()
	began := time.Now()
	m.Must(lab.Await(ctx, func() error {
		budget, err := m.Client.PolicyV1().PodDisruptionBudgets(m.Namespace).Get(ctx, app.Name, metav1.GetOptions{})
		if err == nil && len(budget.Status.DisruptedPods) > 0 {
			return fmt.Errorf("the budget is still charged for %v", budget.Status.DisruptedPods)
		}
		return err
	}))
	if waited := time.Since(began); waited > time.Minute {
		t.Logf("an eviction that was cut short held the budget for %s", waited.Round(time.Second))
	}
}

// junior is the coordinator that may be killed.
func (m mix) junior() *lab.Process { return m.Coordinators[len(m.Coordinators)-1] }

func (m mix) startJunior() {
	_, err := m.StartCoordinator(m.Context())
	m.Must(err)
}

// quieten leaves the elder as the only coordinator, leading, so that quiet moments are alike.
func (m mix) quieten() {
	m.junior().Kill()
	m.Await(func() error {
		if leader := m.Leader(); leader != m.elder {
			return fmt.Errorf("process %d leads", leader.PID())
		}
		return nil
	})
	m.AwaitReason(m.witness, protocol.Held)
	m.AwaitAll(protocol.UpToDate, len(m.rolling))
	m.AwaitQuiet()
}
