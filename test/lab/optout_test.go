package lab_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/workload"
)

func TestOptOutInEveryPhaseLeavesNoTrace(t *testing.T) {
	s := stopInEveryPhase(t)
	optedOut := make(chan error, 1)
	go func() {
		_, err := s.Rota(t.Context(), "opt-out", "--all", "--timeout=90s")
		optedOut <- err
	}()

	for _, node := range []*lab.Node{s.draining, s.granted} {
		s.Await(func() error {
			if s.Object(node).Spec.Unschedulable {
				return fmt.Errorf("%s is cordoned", node.Name)
			}
			return nil
		})
	}
	s.Must(s.granted.Agent().Thaw())
	s.Must(s.down.Boot(t.Context()))
	s.Must(s.released.Boot(t.Context()))
	setUnready(s.Story, s.verifying, s.daemon, "null")
	warmUp(s.Story, s.evicted)
	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicy))
	s.Must(<-optedOut)

	for _, node := range s.Nodes {
		assert.Equal(t, "traces on "+node.Name, s.traces(node), nil)
		// Over a staged update it would reboot the host at once.
		assert.Equal(t, "locksmithd on "+node.Name, node.Host.Unit(string(protocol.Locksmithd)), standin.UnitState{Active: node != s.queued})
	}
	s.ExpectRebooted(s.queued, s.released, s.verifying, s.down, s.settling)
}

func TestOptOutInEveryPhaseAfterRotaIsDeleted(t *testing.T) {
	s := stopInEveryPhase(t)
	s.Terminate(s.Coordinators[0])
	for _, node := range s.Nodes {
		node.Agent().Kill()
	}

	printed := s.Run("opt-out", "--all")

	for _, node := range s.Nodes {
		var want []string
		goingDown := node == s.down || node == s.released
		if goingDown {
			want = []string{"cordon"}
		}
		assert.Equal(t, "traces on "+node.Name, s.traces(node), want)
		assert.Equal(t, "told to uncordon "+node.Name, strings.Contains(printed, "kubectl uncordon "+node.Name), goingDown)
	}
	assert.Equal(t, "hosts said to be masked", strings.Count(printed, "still masked on its host"), len(s.Nodes))
}

// everyPhase is a cluster with a node stopped at each point of a turn.
type everyPhase struct {
	*labtest.Story
	queued, preparing, draining, granted, down, verifying, settling, backingOut, released *lab.Node

	daemon  workload.Daemon // unready on verifying
	evicted workload.App    // short of the pod that backingOut gave up
}

func stopInEveryPhase(t *testing.T) everyPhase {
	s := everyPhase{Story: startUnder(t, 9, "maxUnavailable: 5")}
	for i, node := range []**lab.Node{&s.queued, &s.preparing, &s.draining, &s.granted, &s.down, &s.verifying, &s.settling, &s.backingOut, &s.released} {
		*node = s.Nodes[i]
	}
	request := func(node *lab.Node) { s.Annotate(node, protocol.KeyRequest, "true") }
	takeDown := func(node *lab.Node) {
		node.KeepDown()
		request(node)
		s.AwaitDown(node)
	}
	s.daemon = workload.Daemon{Namespace: s.Namespace, Name: "network"}
	s.Must(s.daemon.Create(t.Context(), s.Client))
	s.Await(func() error { return s.daemon.CheckReady(t.Context(), s.Client) })
	s.DeployStubborn(on(s.draining, "db", 1))
	unblock := s.DeployStubborn(on(s.granted, "queue", 1))
	s.evicted = deploySlow(s.Story, on(s.backingOut, "web", 2))

	// The first turn of a roll goes alone, so one has to end before the rest can overlap.
	takeDown(s.queued)
	request(s.draining)
	s.Must(s.queued.Boot(t.Context()))
	s.AwaitReason(s.draining, protocol.DisruptionBudget)

	takeDown(s.released)
	s.Run("release", s.released.Name)
	s.AwaitPhase(s.released, protocol.Released)

	takeDown(s.verifying)
	setUnready(s.Story, s.verifying, s.daemon, `"true"`)
	s.Must(s.verifying.Boot(t.Context()))
	s.AwaitPhase(s.verifying, protocol.Verifying)

	takeDown(s.down)

	request(s.granted)
	s.AwaitPhase(s.granted, protocol.Draining)
	s.Must(s.granted.Agent().Freeze()) // so that it cannot accept
	unblock()
	s.AwaitPhase(s.granted, protocol.Rebooting)

	request(s.backingOut)
	s.AwaitReason(s.backingOut, protocol.LastReadyPod)
	s.Annotate(s.backingOut, protocol.KeyHold, "true")
	s.AwaitPhase(s.backingOut, protocol.BackingOut)

	// The edit that makes room for these two also gives them something to wait for.
	const hook = "example.com/checked"
	request(s.preparing)
	request(s.settling)
	s.Must(s.SetPolicy(t.Context(), "{maxUnavailable: 7, settleTime: 1h, minUptime: 0s, drain.postDelay: 0s, hooks.beforeDrain: "+hook+"}"))
	s.AwaitReason(s.preparing, protocol.AwaitingHook)
	s.AwaitReason(s.settling, protocol.AwaitingHook)
	s.Annotate(s.settling, hook, "true")
	s.AwaitPhase(s.settling, protocol.Settling)

	s.Stage(s.queued)
	awaitPendingTaint(s.Story, s.queued, true)
	return s
}

// traces lists all that Rota may have put on a Node.
func (s everyPhase) traces(node *lab.Node) []string {
	object := s.Object(node)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(object.Labels)), maps.Keys(object.Annotations))
	for _, taint := range object.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	found := slices.Collect(maps.Keys(marksOf(object)))
	for _, key := range keys {
		if strings.HasPrefix(key, "rota/") {
			found = append(found, key)
		}
	}
	if object.Spec.Unschedulable {
		found = append(found, "cordon")
	}
	return found
}
