// Package gate asks Prometheus whether a node may be admitted.
//
// Its errors go into the status, which is written whenever it changes. So they
// hold nothing that differs from one try to the next, and no secret.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/rota/rota/internal/phrase"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
)

const (
	// firingAlerts queries the ALERTS series instead of /api/v1/alerts. Any server that speaks
	// PromQL has the series, and the result stays small even when very many alerts fire.
	firingAlerts = `count by (alertname) (ALERTS{alertstate="firing"})`

	concurrency   = 8
	maxAlertNames = 5
	maxName       = 100
	maxQuery      = 200
)

// rotaAlert matches the names of Rota's own alerts, such as RotaStalled but not RotationFailed.
// They never close the gate: RotaStalled would stop the roll, and so keep itself firing.
var rotaAlert = regexp.MustCompile(`^Rota(\P{Ll}|$)`)

// Check returns nil if every gate is open. Otherwise it names the first that is
// closed, or was not evaluated before ctx ended.
func Check(ctx context.Context, gates policy.Prometheus, credentials Credentials) error {
	client, err := api.NewClient(api.Config{Address: gates.URL, Client: credentials.client()})
	if err != nil {
		return fmt.Errorf("gates.prometheus.url: %w", err)
	}
	server := server{prometheusv1.NewAPI(wholeAnswers{client}), credentials}

	results := make([]error, 1+len(gates.Queries))
	var checks errgroup.Group
	checks.SetLimit(concurrency)
	if gates.WatchesAlerts() {
		checks.Go(func() error {
			results[0] = server.checkAlerts(ctx, gates)
			return nil
		})
	}
	for i, query := range gates.Queries {
		checks.Go(func() error {
			results[1+i] = server.checkQuery(ctx, query)
			return nil
		})
	}
	_ = checks.Wait() // the errors are in results
	return cmp.Or(results...)
}

type server struct {
	api         prometheusv1.API
	credentials Credentials
}

func (s server) query(ctx context.Context, query string) (model.Value, error) {
	// With no time given Prometheus uses its own clock, so skew does not matter.
	value, warnings, _, err := s.api.Query(ctx, query, time.Time{})
	switch {
	case err != nil:
		return nil, s.describe(err)
	case value == nil:
		return nil, errNotPrometheus
	case slices.ContainsFunc(warnings, castsDoubt):
		return nil, errWarnings
	}
	return value, nil
}

func (s server) checkAlerts(ctx context.Context, gates policy.Prometheus) error {
	value, err := s.query(ctx, firingAlerts)
	alerts, isVector := value.(model.Vector)
	if err != nil || !isVector {
		return fmt.Errorf("the alerts cannot be read, as %w", cmp.Or(err, errNotPrometheus))
	}
	var names []string
	for _, alert := range alerts {
		if name := string(alert.Metric[model.AlertNameLabel]); closesGate(gates, name) {
			names = append(names, protocol.CleanTo(name, maxName))
		}
	}
	slices.Sort(names)
	switch len(names) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("alert %s is firing", names[0])
	}
	return fmt.Errorf("alerts %s are firing", phrase.FirstFew(names, maxAlertNames))
}

// closesGate reports whether a firing alert with this name keeps nodes from being admitted.
func closesGate(gates policy.Prometheus, alert string) bool {
	return !rotaAlert.MatchString(alert) &&
		(gates.Alerts == nil || gates.Alerts.MatchString(alert)) &&
		(gates.IgnoreAlerts == nil || !gates.IgnoreAlerts.MatchString(alert))
}

func (s server) checkQuery(ctx context.Context, query string) error {
	shown := protocol.CleanTo(query, maxQuery)
	value, err := s.query(ctx, query)
	if err != nil {
		return fmt.Errorf("query `%s` cannot be evaluated, as %w", shown, err)
	}
	var samples int
	switch series := value.(type) {
	case model.Vector:
		samples = len(series)
	case model.Matrix:
		samples = len(series)
	default:
		return fmt.Errorf("query `%s` returns a %s, which is never empty; it must return a vector that is empty when nodes may reboot", shown, value.Type())
	}
	if samples > 0 {
		return fmt.Errorf("query `%s` returns a sample", shown)
	}
	return nil
}
