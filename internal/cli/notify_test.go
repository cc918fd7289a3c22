package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/cli/client"
	"github.com/rota/rota/internal/protocol"
)

// changingLeader answers three reads of the status: before the test message is
// asked for, from a new leader that knows no target yet, and once it is sent.
type changingLeader struct {
	reads int
	lease coordinationv1.Lease
}

func (c *changingLeader) RoundTrip(request *http.Request) (*http.Response, error) {
	var answer runtime.Object = &c.lease
	switch {
	case request.Method == http.MethodPatch:
		if err := json.NewDecoder(request.Body).Decode(&c.lease); err != nil {
			return nil, err
		}
	case strings.HasSuffix(request.URL.Path, protocol.StatusMapName):
		var status protocol.Status
		if c.reads++; c.reads != 2 {
			status.Notify = []protocol.TargetStatus{{Name: "ops", Tested: c.lease.Annotations[protocol.KeyTestNotify]}}
		}
		answer = &corev1.ConfigMap{BinaryData: map[string][]byte{protocol.StatusKey: status.Encode()}}
	}
	body, err := json.Marshal(answer)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func TestATestMessageIsAwaitedThroughAChangeOfLeader(t *testing.T) {
	for _, timeout := range []time.Duration{time.Minute, 0} {
		synctest.Test(t, func(t *testing.T) {
			c, err := client.New(&rest.Config{Host: "http://127.0.0.1:1", Transport: &changingLeader{lease: coordinationv1.Lease{
				Spec: coordinationv1.LeaseSpec{HolderIdentity: new("pod_id"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NowMicro())},
			}}}, "rota")
			if err != nil {
				t.Fatal(err)
			}
			var out strings.Builder
			if err := testNotify(t.Context(), c, &out, timeout); err != nil || out.String() != "ops: sent\n" {
				t.Errorf("--timeout %s: got %q and %v", timeout, &out, err)
			}
		})
	}
}
