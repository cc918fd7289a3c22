package coordinator

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/clustercache"
	"github.com/rota/rota/internal/protocol"
)

func TestANewerRecordOfNoticesIsKeptAndNoticesStillGoOnce(t *testing.T) {
	for record, wantWrites := range map[string]int32{`{"format":1}`: 1, `{"format":2}`: 0} {
		var writes atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				writes.Add(1)
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"annotations":{%q:%q}}}`, protocol.KeyNotified, record)
		}))
		t.Cleanup(server.Close)
		client, err := clustercache.NewClients(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		a := notifier{client: client, namespace: protocol.DefaultNamespace}
		for _, want := range []int{1, 0} {
			if notices, _, err := a.due(t.Context(), notifierInput{test: "1"}); err != nil || len(notices) != want {
				t.Errorf("%s: got %v, %v, want %d notices", record, notices, err, want)
			}
		}
		if got := writes.Load(); got != wantWrites {
			t.Errorf("%s: %d writes, want %d", record, got, wantWrites)
		}
	}
}
