package lab_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/lab"
)

func TestGateThatTheDrainTripsHoldsOnlyTheNextNode(t *testing.T) {
	var degraded atomic.Int32
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "degraded", degraded.Load())
	}))
	t.Cleanup(storage.Close)
	s := start(t, 2)
	first, next := s.Nodes[0], s.Nodes[1]
	prometheus, err := lab.StartPrometheus(t.Context(), t.TempDir(), map[string]string{"prometheus.yml": fmt.Sprintf(
		"{global: {scrape_interval: 200ms}, scrape_configs: [{job_name: storage, static_configs: [{targets: [%q]}]}]}", storage.Listener.Addr())})
	s.Must(err)
	t.Cleanup(prometheus.Kill)
	s.Must(s.SetPolicy(t.Context(), lab.QuickPolicyWith(`gates: {prometheus: {url: "http://`+prometheus.Address+`", queries: ["degraded > 0", "absent(degraded)"]}}`)))
	secrets := s.Client.CoreV1().Secrets(protocol.DefaultNamespace)
	_, err = secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: protocol.PrometheusSecret}}, metav1.CreateOptions{})
	s.Must(err)
	unblock := s.BlockDrains()

	stageInOrder(s, first, next)
	s.AwaitReason(first, protocol.GateFailing, protocol.PrometheusSecret, "none of the keys")
	s.Must(secrets.Delete(t.Context(), protocol.PrometheusSecret, metav1.DeleteOptions{}))

	s.AwaitPhase(first, protocol.Draining)
	degraded.Store(1)
	s.Await(func() error { return checkServes("http://"+prometheus.Address+"/api/v1/query?query=degraded", `"1"]`) })
	unblock()
	s.ExpectRolled(first)
	s.AwaitReason(next, protocol.GateFailing, "degraded > 0")
	s.ExpectNeverCordoned(next)

	degraded.Store(0)
	s.ExpectRolled(first, next)
}

func TestMetricsNameTheNodeThatIsBehind(t *testing.T) {
	s := start(t, 2)
	ahead, behind := s.Nodes[0], s.Nodes[1]
	address, err := s.Coordinators[0].ListensOn()
	s.Must(err)
	metrics := "http://" + address + "/metrics"
	s.Must(errors.Join(checkServes(metrics, "go_goroutines"), checkServes(metrics, "process_open_fds")))

	s.Stage(ahead)
	s.Await(func() error {
		return checkServes(metrics, fmt.Sprintf("gauge\nrota_node_behind{fleet_version=%q,node=%q,os=\"flatcar\",version=%q} 1\n",
			lab.NextVersion, behind.Name, behind.Host.Version()))
	})
	s.Stage(behind)
	s.Await(func() error {
		if checkServes(metrics, "rota_node_behind") == nil {
			return errors.New("a node is still behind")
		}
		return checkServes(metrics, "go_goroutines")
	})
}

func checkServes(url, text string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(body), text) {
		return fmt.Errorf("%s lacks %q:\n%s", url, text, body)
	}
	return err
}
