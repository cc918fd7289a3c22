package coordinator

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

func TestNodesCannotMultiplyOrForgeSeries(t *testing.T) {
	var status protocol.Status
	for i := range 1000 {
		version := protocol.Version(fmt.Sprintf(`%d"} 1 forged{a="`, i))
		status.Nodes = append(status.Nodes, protocol.NodeStatus{Name: fmt.Sprint("n", i), Reason: protocol.UpToDate, Version: version})
	}
	m := newMetrics()
	m.latest.Store(&status)

	response := httptest.NewRecorder()
	m.handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))

	text := response.Body.String()
	if got := strings.Count(text, "\nrota_nodes{"); got != maxVersionLabels+1 {
		t.Errorf("%d series of rota_nodes, want %d", got, maxVersionLabels+1)
	}
	if !strings.Contains(text, `version="other"} 980`) || !strings.Contains(text, `version="0\"} 1 forged{a=\""} 1`) {
		t.Errorf("the rest are not counted, or a version is not escaped:\n%s", text)
	}
}

func TestANodeDeletedBeforeItsCommitIsNotLost(t *testing.T) {
	m := newMetrics()
	m.count(action.WriteLease{Step: action.Abandon, Slot: protocol.Slot{Node: "a"}})

	response := httptest.NewRecorder()
	m.handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))

	if text := response.Body.String(); !strings.Contains(text, `{outcome="BackedOut"} 1`) || !strings.Contains(text, `{outcome="Lost"} 0`) {
		t.Errorf("the turn is not counted as backed out:\n%s", text)
	}
}
