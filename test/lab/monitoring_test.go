package lab_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/notify"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
	"github.com/rota/rota/test/lab/labtest"
	"github.com/rota/rota/test/standin"
)

func TestPrometheusFiresTheHaltAlertAndFillsTheDashboard(t *testing.T) {
	t.Parallel()
	s := labtest.Start(t, lab.Options{Nodes: 2, Policy: "{approval: first-node, settleTime: 0s, minUptime: 0s, drain: {postDelay: 0s}}"})
	manifest, err := os.ReadFile("../../deploy/monitoring/rules.yaml")
	s.Must(err)
	_, rules, _ := strings.Cut(string(manifest), "\nspec:\n")
	address, err := s.Coordinators[0].ListensOn()
	s.Must(err)
	server, err := lab.StartPrometheus(t.Context(), t.TempDir(), map[string]string{
		"rules.yml": regexp.MustCompile(`for: \w+`).ReplaceAllString(rules, "for: 0s"), // `make rules` tests the waits
		"prometheus.yml": fmt.Sprintf(`{global: {scrape_interval: 500ms, evaluation_interval: 500ms}, rule_files: [rules.yml],
			scrape_configs: [{job_name: rota, static_configs: [{targets: [%q]}]}]}`, address),
	})
	s.Must(err)
	t.Cleanup(server.Kill)
	client, err := api.NewClient(api.Config{Address: "http://" + server.Address})
	s.Must(err)
	awaitData := func(query string) {
		t.Helper()
		s.Await(func() error {
			value, _, _, err := prometheusv1.NewAPI(client).Query(t.Context(), query, time.Time{})
			if samples, _ := value.(model.Vector); err == nil && len(samples) == 0 {
				return errors.New("no data for " + query)
			}
			return err
		})
	}
	awaitData(`rota_state{state="Idle"} == 1 unless on () ALERTS`)

	for _, node := range s.Nodes {
		failDownloads(s, node)
	}
	awaitData(`ALERTS{alertname="RotaUpdatesFailing", alertstate="firing"}`)
	for _, node := range s.Nodes {
		node.Host.FailChecks(standin.NoFailure)
	}
	s.Stage(s.Nodes...)

	awaitData(`time() - rota_node_last_update_check_timestamp_seconds{node="node-1"} < 3600`)
	awaitData(`ALERTS{alertname="RotaRollHalted", alertstate="firing"}`)
	awaitData(`rota_turns_total{outcome="Rebooted"} == 1`)
	awaitData(`rota_oldest_waiting_update_age_seconds > 0`)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile("../../deploy/monitoring/dashboard.json")
	s.Must(errors.Join(err, json.Unmarshal(text, &dashboard)))
	assert.Equal(t, "the dashboard has panels", len(dashboard.Panels) > 0, true)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			awaitData(target.Expr)
		}
	}
}

func TestNotificationsAndEventsTellEachThingOnce(t *testing.T) {
	t.Parallel()
	const policy = "{approval: first-node, settleTime: 0s, minUptime: 0s, drain: {postDelay: 0s}, notify: [%s]}"
	s := labtest.Start(t, lab.Options{Nodes: 2})
	var mu sync.Mutex
	var heard []protocol.NotificationKind
	hang := make(chan struct{})
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notice notify.Notification
		if r.URL.Path == "/hung" {
			<-hang
		} else if json.NewDecoder(r.Body).Decode(&notice) == nil {
			mu.Lock()
			defer mu.Unlock()
			heard = append(heard, notice.Kind)
		}
	}))
	t.Cleanup(func() { close(hang); webhook.Close() })
	awaitHeard := func(want ...protocol.NotificationKind) {
		t.Helper()
		s.Await(func() error {
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(heard, want) {
				return fmt.Errorf("heard %v, want %v", heard, want)
			}
			return nil
		})
	}
	awaitTargets := func(count int, failing bool) {
		t.Helper()
		s.Await(func() error {
			status, err := s.Status(t.Context())
			if err == nil && (len(status.Notify) != count || strings.Contains(status.Summary, "Notifications to ops fail") != failing) {
				return fmt.Errorf("status has %v: %s", status.Notify, status.Summary)
			}
			return err
		})
	}

	s.Must(s.SetPolicy(t.Context(), fmt.Sprintf(policy, "ops")))
	awaitTargets(1, true)
	if out, err := s.Rota(t.Context(), "test-notify"); err == nil || !strings.Contains(out, "has no key") {
		t.Errorf("test-notify with no Secret gave %v: %s", err, out)
	}
	secrets := s.Client.CoreV1().Secrets(protocol.DefaultNamespace)
	_, err := secrets.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: protocol.NotifySecret},
		StringData: map[string]string{"ops": webhook.URL + "/hunter2", "hung": webhook.URL + "/hung"},
	}, metav1.CreateOptions{})
	s.Must(err)
	t.Cleanup(func() { s.Must(secrets.Delete(s.Context(), protocol.NotifySecret, metav1.DeleteOptions{})) })
	awaitTargets(1, false)
	assert.Equal(t, "test-notify", s.Run("test-notify"), "ops: sent\n")

	// A target that never answers holds up neither the roll nor the other target.
	s.Must(s.SetPolicy(t.Context(), fmt.Sprintf(policy, "hung, ops")))
	awaitTargets(2, false)
	s.Stage(s.Nodes...)
	awaitHeard(protocol.NotifyTest, protocol.NotifyRollStarted, protocol.NotifyApprovalWanted)
	var first string
	s.Await(func() error {
		status, err := s.Status(t.Context())
		if err != nil || status.Checkpoint == nil {
			return errors.Join(err, errors.New("no checkpoint"))
		}
		first = status.Checkpoint.After
		return nil
	})
	node, err := s.Client.CoreV1().Nodes().Get(t.Context(), first, metav1.GetOptions{})
	s.Must(err)
	s.Await(func() error {
		events, err := s.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{
			FieldSelector: "source=rota-coordinator,involvedObject.uid=" + string(node.UID),
		})
		if err != nil {
			return err
		}
		var reasons []string
		for _, event := range events.Items { // named by time, and so in order
			reasons = append(reasons, fmt.Sprint(event.Reason, event.Count))
		}
		if want := "Preparing1 Draining1 Rebooting1 Verifying1 Settling1 Done1"; strings.Join(reasons, " ") != want {
			return fmt.Errorf("events are %v, want %s", reasons, want)
		}
		return nil
	})

	s.CrashCoordinator()
	s.Run("approve")
	awaitHeard(protocol.NotifyTest, protocol.NotifyRollStarted, protocol.NotifyApprovalWanted, protocol.NotifyRollFinished)
	if strings.Contains(s.Logs()+s.Run("status", "-o", "json"), "hunter2") {
		t.Error("a target's URL is in a log or in status")
	}
}
