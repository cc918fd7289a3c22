package rollout_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

const storedTurns = "../protocol/testdata/format-1/turns/"

// storedTurn is what a release left in the API in the middle of turn t1.
type storedTurn struct {
	Now   time.Time             `json:"now"`
	Node  *corev1.Node          `json:"node"`
	Lease *coordinationv1.Lease `json:"lease"`
}

// load FIXTURE [--newer]: start afresh from a stored turn, maybe with fields that this release does not know.
func (w *world) load(a args) {
	var stored storedTurn
	if err := yaml.UnmarshalStrict(must(os.ReadFile(storedTurns+a.words[0]+".yaml")), &stored); err != nil {
		w.t.Fatal(err)
	}
	for _, annotations := range []map[string]string{stored.Node.Annotations, stored.Lease.Annotations} {
		for key, text := range annotations {
			var value map[string]any
			if a.has("newer") && json.Unmarshal([]byte(text), &value) == nil {
				addUnknownFields(value)
				annotations[key] = string(must(json.Marshal(value)))
			}
		}
	}
	node := cluster.NodeOf(stored.Node)
	if node.Report == nil || node.Turn == nil || !strings.HasPrefix(a.words[0], string(node.Turn.Phase)) {
		w.t.Fatalf("read the turn as %+v; errors: %v, %v", node.Turn, node.ReportErr, node.TurnErr)
	}
	for _, p := range w.coordinators {
		p.stop()
	}
	log := w.log
	*w = *newWorld(w.t)
	w.log, w.now, w.lease, w.nodes[node.Name] = log, stored.Now, stored.Lease, stored.Node
	w.turns, w.serial = 1, 1000 // past the ids in the fixture
	w.hosts[node.Name] = &host{report: *node.Report, goingDown: node.Report.AcceptStands(node.Turn.ID)}
	w.touch(stored.Node)
	w.touch(stored.Lease)
}

func addUnknownFields(value any) {
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			addUnknownFields(entry)
		}
	case map[string]any:
		for key, field := range value {
			// These are maps, whose keys are data.
			if !slices.Contains([]string{"times", "units", "autoscalers", "returners"}, key) {
				addUnknownFields(field)
			}
		}
		value["fromANewerRelease"] = []any{1, map[string]any{"phase": nil}}
	}
}

func TestEachPhaseHasAStoredTurnThatEndsAlikeWithNewerFields(t *testing.T) {
	plain := read(t, "testdata/stored/each-phase")
	for _, phase := range protocol.Phases() {
		if !strings.Contains(plain, "load "+string(phase)+"\n") {
			t.Errorf("no script finishes a stored turn in %s", phase)
		}
	}
	if strings.ReplaceAll(read(t, "testdata/stored/each-phase-with-newer-fields"), " --newer", "") != plain {
		t.Error("unknown fields change how a stored turn ends")
	}
}
