package coordinator

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rota/rota/internal/program"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout/action"
)

// maxVersionLabels bounds the series: a version is whatever a node says it is.
const maxVersionLabels = 20

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	leaderGauge      = gauge("rota_leader", "1 on the coordinator that leads. Only that one has the series about nodes.", "version")
	stateGauge       = gauge("rota_state", "1 for the state that the cluster is in, and 0 for the others.", "state")
	pausedGauge      = gauge("rota_paused", "1 while a person or the policy pauses Rota.")
	nodesGauge       = gauge("rota_nodes", "Nodes by reason code and running version.", "reason", "os", "version")
	needingGauge     = gauge("rota_nodes_needing_person", "Nodes whose obstacle will not pass by itself.")
	lateGauge        = gauge("rota_nodes_late", "Nodes that, by the forecast, will miss patchWithin if they keep to the windows.")
	finishGauge      = gauge("rota_forecast_finish_timestamp_seconds", "When the turns that are wanted now will have ended. It is absent if that is not known.")
	historyGauge     = gauge("rota_history_failing", "1 while the history cannot be written, or part of it cannot be read.")
	behindGauge      = gauge("rota_node_behind", "1 for each node that runs an older version of its OS than the rest of the fleet.", "node", "os", "version", "fleet_version")
	checkGauge       = gauge("rota_node_last_update_check_timestamp_seconds", "When each node last checked for updates with success, to within 12 hours.", "node")
	notUpdatingGauge = gauge("rota_nodes_not_updating", "Nodes that are UpdatesFailing or NoUpdateSource, even if another reason comes first.", "reason")
	blockedGauge     = gauge("rota_blocked_versions", "Versions that no node is rebooted into.")
	waitingGauge     = gauge("rota_oldest_waiting_update_age_seconds", "How long the longest-waiting node has needed a reboot; 0 if none does.")
	failingGauge     = gauge("rota_notify_targets_failing", "Notification targets that cannot be used, or whose last message failed.")
	lastPassGauge    = gauge("rota_last_successful_pass_timestamp_seconds", "When the leader last decided, and acted, without error. It does so at least twice a minute.")
)

// metrics derives its gauges from the status at each scrape, so that none outlives its node.
type metrics struct {
	// latest is nil unless this coordinator leads.
	latest   atomic.Pointer[protocol.Status]
	lastPass atomic.Int64
	phases   *prometheus.HistogramVec
	turns    *prometheus.CounterVec
}

func newMetrics() *metrics {
	m := &metrics{
		phases: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rota_phase_duration_seconds", Help: "Time that turns spent in each phase.",
			Buckets: []float64{0.25, 1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600},
		}, []string{"phase"}),
		turns: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "rota_turns_total", Help: "Turns that have ended, by outcome."}, []string{"outcome"}),
	}
	// Series that start at 0, or increase() would miss each one's first turn.
	for _, outcome := range protocol.Outcomes() {
		m.turns.WithLabelValues(string(outcome))
	}
	for _, phase := range protocol.Phases() {
		if phase != protocol.Done {
			m.phases.WithLabelValues(string(phase))
		}
	}
	return m
}

func (m *metrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.phases, m.turns, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// count records an action that took effect.
func (m *metrics) count(act action.Action) {
	switch a := act.(type) {
	case action.WriteLease:
		if a.Step == action.Abandon {
			m.turns.WithLabelValues(string(a.Slot.OutcomeWithoutNode())).Inc()
		}
	case action.WriteNode:
		before, after := a.Before.Turn, a.After.Turn
		if before == nil || before.ID != after.ID || before.Phase == after.Phase {
			return
		}
		m.phases.WithLabelValues(string(before.Phase)).Observe(after.Since().Sub(before.Since()).Seconds())
		if after.Phase.Ended() && !before.Phase.Ended() {
			m.turns.WithLabelValues(string(after.Outcome)).Inc()
		}
	}
}

// Describe leaves the gauges undeclared, as most come and go with leadership.
func (m *metrics) Describe(chan<- *prometheus.Desc) {}

func (m *metrics) Collect(series chan<- prometheus.Metric) {
	set := func(gauge *prometheus.Desc, value float64, labels ...string) {
		series <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
	}
	status := m.latest.Load()
	set(leaderGauge, one(status != nil), program.Version())
	if status == nil {
		return
	}
	for _, state := range []protocol.State{protocol.StateIdle, protocol.StateRolling, protocol.StateWaiting, protocol.StateHalted} {
		set(stateGauge, one(status.State == state), string(state))
	}
	set(pausedGauge, one(status.Paused))
	set(blockedGauge, float64(len(status.Blocked)))
	set(lastPassGauge, float64(m.lastPass.Load()))

	set(historyGauge, one(status.HistoryProblem != ""))
	if forecast := status.Forecast; forecast != nil && !forecast.Finish.IsZero() {
		set(finishGauge, float64(forecast.Finish.Unix()))
	}

	var needing, late, failing, oldest float64
	for _, target := range status.Notify {
		failing += one(target.Problem != "")
	}
	label, counts := versionLabels(status.Nodes), map[[3]string]float64{}
	notUpdating := map[protocol.Reason]float64{protocol.UpdatesFailing: 0, protocol.NoUpdateSource: 0}
	for _, node := range status.Nodes {
		os, version := label(node)
		counts[[3]string{string(node.Reason), os, version}]++
		needing, late = needing+one(node.NeedsPerson), late+one(node.Late)
		if node.Behind != "" {
			set(behindGauge, 1, node.Name, os, version, string(node.Behind))
		}
		if !node.LastCheck.IsZero() {
			set(checkGauge, float64(node.LastCheck.Unix()), node.Name)
		}
		if obstacle, ok := node.NotUpdating(); ok {
			notUpdating[obstacle.Reason]++
		}
		if node.WantsTurn && !node.NeedSince.IsZero() {
			oldest = max(oldest, time.Since(node.NeedSince).Seconds())
		}
	}
	for labels, count := range counts {
		set(nodesGauge, count, labels[:]...)
	}
	for reason, count := range notUpdating {
		set(notUpdatingGauge, count, string(reason))
	}
	set(needingGauge, needing)
	set(lateGauge, late)
	set(failingGauge, failing)
	set(waitingGauge, oldest)
}

// versionLabels names the commonest versions, and calls the rest "other".
func versionLabels(nodes []protocol.NodeStatus) func(protocol.NodeStatus) (os, version string) {
	counts := map[protocol.Release]int{}
	for _, node := range nodes {
		counts[protocol.Release{OS: node.OS, Version: node.Version}]++
	}
	common := slices.SortedFunc(maps.Keys(counts), func(a, b protocol.Release) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a.String(), b.String()))
	})
	common = common[:min(len(common), maxVersionLabels)]
	return func(node protocol.NodeStatus) (string, string) {
		if slices.Contains(common, protocol.Release{OS: node.OS, Version: node.Version}) {
			return node.OS, string(node.Version)
		}
		return "other", "other"
	}
}

func one(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
