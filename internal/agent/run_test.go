package agent_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/rota/rota/internal/agent"
	"github.com/rota/rota/internal/host"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// rig is an agent's loop between a real API server and a real bus. The test
// plays the coordinator, and can tamper with the agent's requests.
type rig struct {
	t       *testing.T
	cluster *lab.Cluster
	host    *standin.Host
	config  agent.Config

	mu      sync.Mutex
	answers map[string]int // by kind of request and status
	tamper  tamperer
}

// A tamperer stands between the agent and the API server, which next leads to.
type tamperer func(request *http.Request, next http.RoundTripper) (*http.Response, error)

type transport struct {
	rig  *rig
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	kind := request.Method
	if query := request.URL.Query(); query.Has("watch") {
		kind = "WATCH " + query.Get("fieldSelector")
	}
	t.rig.mu.Lock()
	tamper := t.rig.tamper
	t.rig.mu.Unlock()
	if tamper != nil {
		response, err = tamper(request, t.next)
	} else {
		response, err = t.next.RoundTrip(request)
	}
	if err == nil {
		t.rig.mu.Lock()
		defer t.rig.mu.Unlock()
		t.rig.answers[fmt.Sprint(kind, " ", response.StatusCode)]++
	}
	return response, err
}

func newRig(t *testing.T) *rig { return newRigOn(t, standin.Config{}) }

func newRigOn(t *testing.T, machine standin.Config) *rig {
	machine.Dir = t.TempDir()
	r := &rig{t: t, cluster: labtest.Cluster(t), answers: map[string]int{}}
	var err error
	r.host, err = standin.Start(machine)
	r.must(err)
	t.Cleanup(func() { r.must(r.host.Close()) })
	r.config = agent.Config{
		NodeName: "a",
		Cluster:  rest.CopyConfig(r.cluster.Config),
		Root:     host.Root(r.host.Root()),
		Bus:      host.Bus(r.host.BusAddress()),
	}
	r.config.Cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{r, next} })
	r.createNode()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) createNode() {
	r.must(r.cluster.Client.CoreV1().RESTClient().Post().Resource("nodes").SetHeader("Content-Type", "application/json").
		Body([]byte(`{"metadata":{"name":"a","labels":{"rota/managed":"true"}}}`)).Do(r.t.Context()).Error())
}

func (r *rig) start() *agent.Agent {
	a, err := agent.New(r.config)
	r.must(err)
	done := make(chan error)
	go func() { done <- a.Run(r.t.Context()) }()
	r.t.Cleanup(func() { r.must(<-done) })
	return a
}

func (r *rig) setTamper(tamper tamperer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tamper = tamper
}

func (r *rig) answered() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.answers)
}

func (r *rig) patch(format string, args ...any) error {
	_, err := r.cluster.Client.CoreV1().Nodes().Patch(r.t.Context(), "a", types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	return err
}

func (r *rig) enter(phase protocol.Phase) {
	turn := protocol.Turn{ID: "t1", Phase: phase, BootID: protocol.BootID(r.host.BootID())}
	if turn.Target = protocol.Version(r.host.Staged()); turn.Target != "" {
		turn.Need = protocol.NeedUpdate
	}
	r.must(r.patch(`{"metadata":{"annotations":{"rota/turn":%q}},"spec":{"unschedulable":%t}}`, turn.Encode(), phase == protocol.Rebooting))
}

// awaitReport waits for a report whose JSON holds all the fragments.
func (r *rig) awaitReport(fragments ...string) (report string) {
	r.t.Helper()
	labtest.Await(r.t, func() error {
		node, err := r.cluster.Client.CoreV1().Nodes().Get(r.t.Context(), "a", metav1.GetOptions{})
		if err != nil {
			return err
		}
		report = node.Annotations[protocol.KeyReport]
		for _, fragment := range fragments {
			if !strings.Contains(report, fragment) {
				return fmt.Errorf("no %s in the report %s", fragment, report)
			}
		}
		return nil
	})
	return report
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	labtest.Await(r.t, func() error {
		if !holds() {
			return errors.New("still waiting for " + what)
		}
		return nil
	})
}

func (r *rig) startAndAcknowledge() {
	r.start()
	r.awaitReport(`"mode":"true"`)
	r.enter(protocol.Preparing)
	r.awaitReport(`"acknowledged":"t1"`)
	r.await("the agent to hear of its write", func() bool { return r.answered()["PATCH 200"] == 2 })
}

func TestATurnTakesOneWatchAndOneWritePerChange(t *testing.T) {
	r := newRig(t)
	r.startAndAcknowledge()
	r.must(r.host.Stage("9999.0.0"))
	r.awaitReport(`"staged":"9999.0.0"`)
	r.enter(protocol.Rebooting)
	r.await("the shutdown", r.host.ShuttingDown)

	// The control plane's own taints may cause conflicts, each of which costs a new read.
	got := r.answered()
	conflicts := got["PATCH 409"]
	delete(got, "PATCH 409")
	want := map[string]int{"GET 200": 1 + conflicts, "WATCH metadata.name=a 200": 1 + conflicts, "PATCH 200": 4}
	if !maps.Equal(got, want) || r.host.RebootCalls() != 1 {
		t.Errorf("%d reboot calls after the requests %v, want one after %v", r.host.RebootCalls(), got, want)
	}
}

func TestAHoldThatLandsJustBeforeTheAcceptWins(t *testing.T) {
	r := newRig(t)
	r.startAndAcknowledge()
	held := make(chan error, 1)
	r.setTamper(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		r.setTamper(nil)
		held <- r.patch(`{"metadata":{"annotations":{"rota/hold":"backup"}}}`)
		return next.RoundTrip(request)
	})
	r.enter(protocol.Rebooting)
	r.must(<-held)

	r.must(r.host.Stage("9999.0.0")) // its report shows that the agent has read again
	if report := r.awaitReport(`"staged":"9999.0.0"`); strings.Contains(report, "accept") || r.host.RebootCalls() != 0 {
		t.Errorf("%d reboot calls, with the report %s", r.host.RebootCalls(), report)
	}
}

func TestAnAcceptWhoseAnswerIsLostIsRepeatedAndStands(t *testing.T) {
	r := newRig(t)
	r.startAndAcknowledge()
	r.host.SetFaults(standin.Faults{RebootRefused: true})
	r.setTamper(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil || request.Method != http.MethodPatch || response.StatusCode != http.StatusOK {
			return response, err
		}
		r.setTamper(nil)
		return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
	})
	r.enter(protocol.Rebooting)
	if report := r.awaitReport("logind refused"); strings.Contains(report, `"refused":true`) || strings.Contains(report, `"accepts":1`) {
		t.Errorf("want a second accept that is not given back, got %s", report)
	}
}

func TestARefusedRebootGivesTheAcceptBack(t *testing.T) {
	r := newRig(t)
	r.startAndAcknowledge()
	r.host.SetFaults(standin.Faults{RebootRefused: true})
	r.enter(protocol.Rebooting)
	r.awaitReport(`"refused":true`, "Access denied")
}

func TestTheAgentOutlastsOutages(t *testing.T) {
	r := newRig(t)
	r.host.StopBus()
	r.setTamper(func(*http.Request, http.RoundTripper) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
	})
	a := r.start()
	r.await("a retry after the 401", func() bool { return r.answered()["GET 401"] > 1 })
	if a.Ready() == nil {
		t.Error("ready, though the API turns every request away")
	}

	r.setTamper(nil)
	r.awaitReport(`"source":"dbus"`, `"updater":"unknown"`)
	r.await("readiness", func() bool { return a.Ready() == nil })
	r.must(r.host.RestartBus())
	r.awaitReport(`"mode":"true"`, `"updater":"idle"`)

	r.must(r.cluster.Client.CoreV1().Nodes().Delete(t.Context(), "a", metav1.DeleteOptions{}))
	r.createNode()
	r.awaitReport(r.host.BootID())
}

func TestBadInputEndsTheAgent(t *testing.T) {
	r := newRig(t)
	for want, spoil := range map[string]func(*agent.Config){
		`no Node named "b"`:    func(c *agent.Config) { c.NodeName = "b" },
		"is not a Node's name": func(c *agent.Config) { c.NodeName = "a,metadata.name=b" },
		"--host-root":          func(c *agent.Config) { c.Root = host.Root(t.TempDir()) },
	} {
		config := r.config
		spoil(&config)
		a, err := agent.New(config)
		if err == nil {
			err = a.Run(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
	if !r.host.Unit(standin.Locksmithd).Active {
		t.Error("an agent that could not start has stopped locksmithd")
	}
}
