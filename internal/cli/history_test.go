package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rota/rota/internal/cli"
	"github.com/rota/rota/internal/history"
	"github.com/rota/rota/internal/protocol"
)

// weeklyPatches is a full history, in which each of 500 nodes has a request and a turn every week.
func weeklyPatches() *corev1.ConfigMapList {
	const nodes, turns = 500, history.PageRecords / 2
	began, list := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), &corev1.ConfigMapList{}
	for index := range history.Pages {
		page := protocol.HistoryPage{Sequence: index + 1}
		for i := index * turns; i < (index+1)*turns; i++ {
			at, node, week := began.Add(time.Duration(i)*7*24*(time.Hour/nodes)), fmt.Sprint("node-", i%nodes), i/nodes
			id, reason := fmt.Sprintf("%010x", i*7919), fmt.Sprint("weekly patches, change ", 4000+week)
			page.Actions = append(page.Actions, protocol.ActionRecord{
				ID: "a-" + id, Cluster: "shop", Action: protocol.CommandRequest, Target: node, Reason: reason, By: "alice@example.com", At: at,
			})
			page.Turns = append(page.Turns, protocol.TurnRecord{
				ID: protocol.TurnID("t-" + id), Cluster: "shop", Node: node, Outcome: protocol.OutcomeRebooted, Need: protocol.NeedUpdate, OS: "flatcar",
				From: protocol.Version(fmt.Sprintf("4593.%d.0", week)), To: protocol.Version(fmt.Sprintf("4593.%d.0", week+1)),
				NeededAt: at, StartedAt: at.Add(time.Minute), EndedAt: at.Add(6 * time.Minute), Request: reason, By: "alice@example.com",
			})
		}
		list.Items = append(list.Items, corev1.ConfigMap{BinaryData: map[string][]byte{protocol.HistoryKey: page.Encode()}})
	}
	return list
}

// BenchmarkFullHistory leaves out the API server's own time, which `make bench RUN=history` includes.
func BenchmarkFullHistory(b *testing.B) {
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	body, err := runtime.Encode(encoder, weeklyPatches())
	if err != nil {
		b.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/configmaps") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		_, _ = w.Write(body) // The plugin reports a short answer.
	}))
	defer server.Close()
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	content := fmt.Appendf(nil, "{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)
	if err := os.WriteFile(kubeconfig, content, 0o600); err != nil {
		b.Fatal(err)
	}
	for _, command := range []string{"history", "history --summary", "history -o csv", "history -o json", "history -o yaml"} {
		b.Run(command, func(b *testing.B) {
			for b.Loop() {
				var stderr strings.Builder
				if code := cli.Run(b.Context(), "1.2.3", append(strings.Fields(command), "--kubeconfig="+kubeconfig), io.Discard, &stderr); code != 0 || stderr.Len() > 0 {
					b.Fatalf("exit %d: %s", code, &stderr)
				}
			}
		})
	}
}
