package lab_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/workload"
)

// These are one short story for each kind of fault. Package soak has each in every phase, and at full size.

func startProxied(t *testing.T, nodes int) *labtest.Story {
	t.Helper()
	t.Parallel()
	return labtest.Start(t, lab.Options{Nodes: nodes, Proxied: true})
}

func TestAPIServerAndEtcdKilledInMidTurn(t *testing.T) {
	s := start(t, 2)
	s.StrikeRoll(func(moment labtest.Moment) {
		if moment == labtest.Draining {
			s.CrashServer(lab.APIServer, 0)
		}
		if moment == labtest.Down {
			s.CrashServer(lab.Etcd, 0)
		}
	})
}

func TestWritesLandAndLoseTheirReplies(t *testing.T) {
	s := startProxied(t, 2)
	app := s.Deploy(workload.App{Name: "web", Replicas: 2, MinAvailable: 1})
	s.Proxy.Inject(labtest.DropWriteReplies())

	s.Stage(s.Nodes...)

	s.ExpectCleanRolls(1, s.Nodes...)
	assert.Equal(t, "fewest ready pods", s.History().FewestReady(app), 1)
	for _, target := range []string{"node-1 /api/v1/nodes/", "coordinator-1 /api/v1/nodes/", "/leases/", "/eviction"} {
		s.AwaitRequests(time.Time{}, 1, "unanswered writes of "+target, func(r lab.Request) bool {
			return r.Fault == lab.DroppedReply && r.Status/100 == 2 && strings.Contains(r.Target(), target)
		})
	}
}

func TestWatchesCutExpiredAndRefusedInMidTurn(t *testing.T) {
	s := startProxied(t, 2)
	s.StrikeRoll(func(moment labtest.Moment) {
		switch moment {
		case labtest.Draining:
			s.ExpireWatches()
		case labtest.Granted:
			s.CutWatches()
		case labtest.Verifying:
			s.Refuse(lab.InternalError)
		default:
		}
	})
}

// The old leader wakes believing that the first node still drains, and leads on for ten seconds.
func TestLeaderFrozenPastItsLeaseWakesInAnotherTurn(t *testing.T) {
	s := startProxied(t, 3)
	_, err := s.StartCoordinator(t.Context())
	s.Must(err)
	var frozen *lab.Process
	s.StrikeRoll(func(moment labtest.Moment) {
		if moment == labtest.Draining {
			frozen = s.FreezeLeader()
		}
		if moment == labtest.NextDown {
			since := time.Now()
			s.Must(frozen.Thaw())
			s.AwaitRequests(since, 1, "requests of the old leader", func(r lab.Request) bool { return r.Client == "coordinator-1" })
		}
	})
}

func TestIdleClusterCostsOnlyWatchesAndTheLeadersLease(t *testing.T) {
	startProxied(t, 2).ExpectIdle(30, 2)
}

func TestAgentsBackOffQuietlyWhileRefusedAndRecover(t *testing.T) {
	startProxied(t, 4).ExpectCalmOutage(0, lab.Unauthorized, lab.TooManyRequests, lab.InternalError)
}
