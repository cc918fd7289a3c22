package lab_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
	"github.com/rota/rota/test/workload"
)

// start begins a story that runs beside the others, with this many managed nodes.
func start(t *testing.T, nodes int) *labtest.Story {
	t.Helper()
	t.Parallel()
	return labtest.Start(t, lab.Options{Nodes: nodes})
}

func TestFiveStagedNodesRebootOnceEachInTurn(t *testing.T) {
	s := start(t, 5)
	// Five pods and a floor of four: the budget has to hold each drain back.
	app := s.Deploy(workload.App{Name: "web", Replicas: 5, MinAvailable: 4, WarmUpSeconds: 1})
	s.Must(s.Nodes[0].Kubelet.AddStaticPod(t.Context(), s.Namespace, "proxy"))

	s.Stage(s.Nodes...)

	s.ExpectRolled(s.Nodes...)
	seen := s.History()
	assert.Equal(t, "fewest ready pods", seen.FewestReady(app), 4)
	for _, node := range s.Nodes {
		s.AwaitReason(node, protocol.UpToDate)
		assert.Equal(t, "new boot ids of "+node.Name, seen.Reboots()[node.Name], 1)
		assert.Equal(t, "version of "+node.Name, node.Host.Version(), lab.NextVersion)
		assert.Equal(t, "locksmithd on "+node.Name, node.Host.Unit(standin.Locksmithd), standin.UnitState{Masked: true})
	}
}

func TestUnlabelledNodeIsNeverTouched(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 1, Unmanaged: 1})
	managed, stranger := s.Nodes[0], s.Nodes[1]
	s.Annotate(stranger, protocol.KeyRequest, "even on request")
	before := s.Object(stranger).Annotations

	s.Stage(managed)

	s.ExpectRolled(managed)
	s.ExpectNeverCordoned(stranger)
	assert.Equal(t, "annotations", s.Object(stranger).Annotations, before)
	assert.Equal(t, "locksmithd", stranger.Host.Unit(standin.Locksmithd), standin.UnitState{Active: true})
}

func TestRequestGivesOneRebootAndIsRemoved(t *testing.T) {
	s := start(t, 2)
	node, witness := s.Nodes[0], s.Nodes[1]

	s.Run("request", node.Name)

	s.ExpectRolled(node)
	assert.Equal(t, "request", s.Object(node).Annotations[protocol.KeyRequest], "")
	// A second reboot would have had its chance by the end of another node's turn.
	s.Stage(witness)
	s.ExpectRolled(node, witness)
	s.AwaitReason(node, protocol.UpToDate)
}

func TestSomeoneElsesCordonSurvives(t *testing.T) {
	s := start(t, 2)
	node := s.Nodes[0]
	s.Deploy(workload.App{Name: "web", Replicas: 2})
	s.Cordon(node)

	s.Stage(node)
	s.AwaitReason(node, protocol.Cordoned)
	s.ExpectNoReboot()

	s.Run("request", node.Name)
	s.AwaitOutcome(node, protocol.OutcomeRebooted)
	s.ExpectRebooted(node)
	s.ExpectCordoned(node, true)
}

func TestStatusShowsWhyEachNodeWaits(t *testing.T) {
	s := start(t, 2)
	s.Annotate(s.Nodes[0], protocol.KeyHold, "disk swap")
	s.Stage(s.Nodes[0])
	s.AwaitReason(s.Nodes[0], protocol.Held, "disk swap")

	if table := s.Run("status"); !strings.Contains(table, "disk swap") || !strings.Contains(table, "node-2") {
		t.Errorf("status lacks the hold or a node:\n%s", table)
	}
	type row struct{ Name, Reason, Version string }
	var status struct{ Nodes []row }
	s.Must(json.Unmarshal([]byte(s.Run("status", "-o", "json")), &status))
	assert.Equal(t, "nodes", status.Nodes, []row{
		{"node-1", "Held", standin.DefaultVersion},
		{"node-2", "UpToDate", standin.DefaultVersion},
	})
}
