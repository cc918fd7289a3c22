package coordinator

import (
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rota/rota/internal/protocol"
)

var nodeBehind = prometheus.NewDesc("rota_node_behind",
	"1 for each node that runs an older version of its OS than the rest of the fleet.",
	[]string{"node", "os", "version", "fleet_version"}, nil)

// statusMetrics derives its series at each scrape, so that none outlives its node.
type statusMetrics struct {
	// latest is nil unless this coordinator leads.
	latest atomic.Pointer[protocol.Status]
}

func (m *statusMetrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (m *statusMetrics) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- nodeBehind }

func (m *statusMetrics) Collect(series chan<- prometheus.Metric) {
	status := m.latest.Load()
	if status == nil {
		return
	}
	for _, node := range status.Nodes {
		if node.Behind != "" {
			series <- prometheus.MustNewConstMetric(nodeBehind, prometheus.GaugeValue, 1,
				node.Name, node.OS, string(node.Version), string(node.Behind))
		}
	}
}
