package agent_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/host"
)

// hangingAPI serves an unlabelled Node, and events as they are sent. A write
// hangs, past any deadline, until release is closed. Having no socket, it lets
// the test run on a virtual clock.
type hangingAPI struct {
	events  *io.PipeReader
	release chan struct{}
}

func (api hangingAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	body := io.NopCloser(strings.NewReader(`{"metadata":{"resourceVersion":"1"}}`))
	switch {
	case request.Method == http.MethodPatch:
		<-api.release
		return nil, context.Canceled
	case request.URL.Query().Has("watch"):
		body = api.events
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, nil
}

// buslessConfig is for an agent on a host that has only a boot id, and so opens no socket.
func buslessConfig(t *testing.T, api http.RoundTripper) agent.Config {
	root := t.TempDir()
	r := rig{t: t}
	bootID := filepath.Join(root, "proc/sys/kernel/random/boot_id")
	r.must(os.MkdirAll(filepath.Dir(bootID), 0o755))
	r.must(os.WriteFile(bootID, []byte("b1"), 0o644))
	return agent.Config{
		NodeName: "a", Cluster: &rest.Config{Host: "http://127.0.0.1:1", Transport: api},
		Root: host.Root(root), Bus: host.Bus("unix:path=" + filepath.Join(root, "no-bus")),
	}
}

func TestOnlyAHungAgentStopsFeedingTheWatchdog(t *testing.T) {
	const watchdog = 3 * time.Minute // as in the unit file
	synctest.Test(t, func(t *testing.T) {
		r := rig{t: t}
		events, send := io.Pipe()
		api := hangingAPI{events, make(chan struct{})}
		var heartbeats atomic.Int32
		config := buslessConfig(t, api)
		config.Heartbeat = func(string) { heartbeats.Add(1) }
		a, err := agent.New(config)
		r.must(err)
		go func() { _ = a.Run(t.Context()) }() // an early end shows as silence
		t.Cleanup(func() { close(api.release); r.must(send.Close()) })
		fed := func() bool {
			synctest.Wait()
			heartbeats.Store(0)
			time.Sleep(watchdog / 2)
			return heartbeats.Load() > 0
		}

		if !fed() {
			t.Error("an idle agent does not feed the watchdog")
		}
		_, err = io.WriteString(send, `{"type":"MODIFIED","object":{"metadata":{"resourceVersion":"2","labels":{"rota/managed":"true"}}}}`)
		r.must(err)
		if fed() {
			t.Error("an agent that hangs in its first write feeds the watchdog")
		}
	})
}
