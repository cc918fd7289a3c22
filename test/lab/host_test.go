package lab_test

import (
	"fmt"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
)

var (
	unitMasked  = standin.UnitState{Masked: true}
	unitRunning = standin.UnitState{Active: true}
	unitStopped = standin.UnitState{}
)

func setMode(s *labtest.Story, node *lab.Node, mode protocol.Mode) {
	editNode(s, node, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, protocol.KeyManaged, mode))
}

func awaitUnits(s *labtest.Story, node *lab.Node, locksmithd, engine standin.UnitState) {
	s.Await(func() error {
		if l, e := node.Host.Unit(standin.Locksmithd), node.Host.Unit(standin.UpdateEngine); l != locksmithd || e != engine {
			return fmt.Errorf("locksmithd is %+v and update-engine %+v, want %+v and %+v", l, e, locksmithd, engine)
		}
		return nil
	})
}

func TestFrozenOutlastsARequestedRebootAndIsRestored(t *testing.T) {
	s := startOn(t, standin.Config{UpdatedFrom: "4593.2.3", DelayedMark: true})
	node := s.Nodes[0]
	setMode(s, node, protocol.ModeFrozen)
	s.AwaitReason(node, protocol.Frozen, "mark this boot good")
	s.Must(node.Host.Check())
	awaitUnits(s, node, unitMasked, unitMasked)

	s.Run("request", node.Name)
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	s.AwaitReason(node, protocol.Frozen, "Updates are off")

	setMode(s, node, protocol.ModeRestore)
	s.AwaitReason(node, protocol.Restored)
	awaitUnits(s, node, unitRunning, unitRunning)
}

func TestAnInhibitedNodeIsRestoredOverItsStagedUpdate(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	node.Host.SetFaults(standin.Faults{Inhibitor: "backup"})
	s.Stage(node)
	s.AwaitReason(node, protocol.Inhibited, "backup")

	setMode(s, node, protocol.ModeRestore)
	s.AwaitReason(node, protocol.Restored)
	awaitUnits(s, node, unitStopped, unitRunning)
	s.ExpectNeverCordoned(node)
	s.ExpectNoReboot()
}

func TestAnInhibitorHoldsANodeUntilItEnds(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	node.Host.SetFaults(standin.Faults{Inhibitor: "backup"})
	s.Stage(node)
	s.AwaitReason(node, protocol.Inhibited, "backup", "Busy")
	s.ExpectNeverCordoned(node)

	node.Host.SetFaults(standin.Faults{})
	s.ExpectRolled(node)
}

func TestMinVersionMakesTheHostFetchIt(t *testing.T) {
	s := start(t, 1)
	node := s.Nodes[0]
	awaitUnits(s, node, unitMasked, unitRunning)
	node.Host.Offer("9000.0.0")
	s.Annotate(node, protocol.KeyMinVersion, "9000.0.0")
	s.Annotate(node, protocol.KeyRequest, "true")
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	assert.Equal(t, "version", node.Host.Version(), "9000.0.0")
}
