//go:build soak

package soak_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/rota/rota/test/lab"
)

// figure is something that a leak would raise.
type figure struct {
	name  string
	value float64
	// slack is how far it may rise with no leak.
	slack float64
}

type footprint []figure

const mebibyte = 1 << 20

func (m mix) measure() footprint {
	metric, agent := m.scrape(m.elder), m.witness.Agent()
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", agent.PID()))
	m.Must(err)
	return footprint{
		{"coordinator: goroutines", metric("go_goroutines"), 5},
		// Twice the live heap. The heap in use swings with each collection.
		{"coordinator: heap goal, MiB", metric("go_memstats_next_gc_bytes") / mebibyte, 6},
		{"coordinator: descriptors", metric("process_open_fds"), 3},
		{"agent: threads", m.procStatus(agent, "Threads"), 6},
		{"agent: descriptors", float64(len(descriptors)), 3},
		// Without the pages of its executable, which come and go.
		{"agent: anonymous RSS, MiB", m.procStatus(agent, "RssAnon") / 1024, 6},
	}
}

// expectNoLeak ends the agents that it compares.
func (m mix) expectNoLeak(t *testing.T, early footprint) {
	m.Await(func() (err error) { // what the last faults left may take a moment to go
		for i, late := range m.measure() {
			if late.value > early[i].value+late.slack {
				err = errors.Join(err, fmt.Errorf("leak: %s rose from %.1f to %.1f", late.name, early[i].value, late.value))
			}
		}
		return err
	})
	for i, late := range m.measure() {
		t.Logf("%-30s %6.1f after the first roll, %6.1f after the last", late.name, early[i].value, late.value)
	}

	// An agent serves no metrics, and tells its goroutines only as it dies.
	old, errOld := m.witness.Agent().CountGoroutines()
	young, errYoung := m.rolling[0].Agent().CountGoroutines()
	m.Must(errors.Join(errOld, errYoung))
	t.Logf("%-30s %6d in a young agent,    %6d in the oldest", "agent: goroutines", young, old)
	if young == 0 || old > young+5 {
		t.Errorf("leak: the oldest agent has %d goroutines, and a young one %d", old, young)
	}
}

func (m mix) scrape(program *lab.Process) func(gauge string) float64 {
	address, err := program.ListensOn()
	m.Must(err)
	response, err := http.Get("http://" + address + "/metrics")
	m.Must(err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	m.Must(err)
	return func(gauge string) float64 { return families[gauge].GetMetric()[0].GetGauge().GetValue() }
}

func (m mix) procStatus(program *lab.Process, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", program.PID()))
	m.Must(err)
	value, err := strconv.ParseFloat(regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(string(status))[1], 64)
	m.Must(err)
	return value
}
