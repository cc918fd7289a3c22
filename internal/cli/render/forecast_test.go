package render

import (
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/internal/protocol"
)

func TestOnlyALargeClusterGetsAForecastBeforeItsPlan(t *testing.T) {
	for nodes, want := range map[int]string{
		500: "",
		501: "Reading the pods of 501 nodes, which takes a while. Meanwhile, the coordinator's last status says: All wait. Forecast: done by Sat 2027-01-09 14:00 UTC.",
	} {
		status := protocol.Status{
			Summary: "All wait.", Nodes: make([]protocol.NodeStatus, nodes), Forecast: &protocol.Forecast{Finish: time.Date(2027, 1, 9, 14, 0, 0, 0, time.UTC)},
		}
		var out strings.Builder
		if err := BeforePlan(Screen{}, status).Print(&out); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(strings.Fields(out.String()), " "); got != want {
			t.Errorf("with %d nodes, got %q, want %q", nodes, got, want)
		}
	}
}
