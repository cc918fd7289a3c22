package agent_test

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rota/rota/internal/agent"
)

// loadBalancer hangs up on each request once it has no server behind it.
type loadBalancer struct {
	server  http.RoundTripper
	empty   atomic.Bool
	hangUps atomic.Int32
}

func (b *loadBalancer) RoundTrip(request *http.Request) (*http.Response, error) {
	if b.empty.Load() {
		b.hangUps.Add(1)
		return nil, io.EOF
	}
	return b.server.RoundTrip(request)
}

func TestALoadBalancerThatHangsUpIsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{t: t}
		events, send := io.Pipe()
		balancer := &loadBalancer{server: hangingAPI{events: events}}
		a, err := agent.New(buslessConfig(t, balancer))
		r.must(err)
		go func() { _ = a.Run(t.Context()) }() // an early end shows as not ready
		synctest.Wait()
		r.must(a.Ready())

		balancer.empty.Store(true)
		r.must(send.Close())
		time.Sleep(time.Minute)
		if tries := balancer.hangUps.Load(); tries > 12 || a.Ready() == nil {
			t.Errorf("%d tries in a minute, and readiness says %v", tries, a.Ready())
		}
	})
}
