package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rota/rota/internal/protocol"
)

// forecast is an end of the roll that status has given.
type forecast struct{ made, at time.Time }

// RunSteady simulates a cluster with no faults, whose hosts and pods always take the same time. A first roll lets Rota measure
// its turns. Every end that status gives for a second roll must then be right to within a tenth of the time to go, or one turn.
func RunSteady(seed uint64, trace bool) Result {
	w := newWorld(seed, trace)
	w.calm, w.settings.quorumLabel = true, "node-role.kubernetes.io/control-plane"
	zones, controlPlane := oneOf(w, 1, 1, 2, 3), oneOf(w, 0, 0, 1, 3)
	for i := range 2 + w.rand.IntN(14) {
		w.addMachine(fmt.Sprintf("n%d", i+1), fmt.Sprintf("z%d", w.rand.IntN(zones)), i < controlPlane)
	}
	w.addApp(&app{name: "cni", kind: daemonSet})
	for i := range oneOf(w, 0, 1, 2) {
		w.addApp(&app{name: fmt.Sprintf("app%d", i+1), kind: deployment, replicas: 1 + w.rand.IntN(4)})
	}
	w.steady = true
	w.describe()
	w.coordinators = append(w.coordinators, w.newProcess("c1"))
	defer w.stopCoordinators()

	groups := oneOf(w, "", "", "groups: [{name: first, selector: pool=a}]", "groups: [{name: first, selector: pool=a, maxUnavailable: 1, settleTime: 5m}]")
	w.setPolicy(groups)
	w.rollTo(newVersion)
	w.runUntil(w.now.Add(time.Duration(w.rand.IntN(24*60)) * time.Minute))
	w.setPolicy(strings.Join([]string{
		groups,
		"maxUnavailable: " + oneOf(w, "1", "1", "2", "3", "50%"),
		"order: " + oneOf(w, "control-plane-first", "workers-first"),
		"settleTime: " + oneOf(w, "0s", "30s", "10m"),
		oneOf(w, "", "windows: [02:00-02:20]", "windows: ['Mon 02:00-03:00', 'Thu 22:00-01:00']", "windows: ['2nd Tue 02:00-04:00']"),
		oneOf(w, "", "", "timeZone: America/New_York"),
		oneOf(w, "", "", "blackouts: [2027-01-11]"),
		oneOf(w, "", "", "canary.soakTime: 1h"),
		oneOf(w, "", "", "minVersionAge: 2h"),
	}, "\n"))
	w.rollTo("4.0.0")
	w.judgeForecasts()
	return w.Result
}

// rollTo stages a version on every host at once, and keeps the forecasts that were made once all had said so.
func (w *world) rollTo(target version) {
	w.annotateLease(protocol.KeyPaused, "true")
	for _, m := range w.machines {
		m.wantReboot(target)
	}
	w.runUntil(w.now.Add(time.Minute))
	w.annotateLease(protocol.KeyPaused, "")
	w.forecasts = nil
	for deadline := w.now.AddDate(1, 0, 0); w.Violation == "" && !w.rollIsOver(); w.runUntil(w.now.Add(6 * time.Hour)) {
		if w.now.After(deadline) {
			w.violate("Ending: the roll never ends: %s", w.coordinators[0].status.Summary)
		}
	}
}

func (w *world) noteForecast(status protocol.Status) {
	if !w.steady || status.Forecast == nil {
		return
	}
	w.logf("forecast: %s %s", status.Forecast.Finish.Format(time.DateTime), status.Forecast.Unknown)
	if !status.Forecast.Finish.IsZero() {
		w.forecasts = append(w.forecasts, forecast{made: w.now, at: status.Forecast.Finish})
	}
}

func (w *world) judgeForecasts() {
	var finish time.Time
	var longestTurn time.Duration
	for _, m := range w.machines {
		record := m.node.Turn
		longestTurn = max(longestTurn, record.Since().Sub(record.Times[protocol.Preparing]))
		finish = slices.MaxFunc([]time.Time{finish, record.Since()}, time.Time.Compare)
	}
	if len(w.forecasts) == 0 {
		w.violate("True: status gave no end for the roll")
	}
	for _, f := range w.forecasts {
		// These are the starts of the last turn, since a turn may end after its window.
		given, actual := f.at.Add(-longestTurn), finish.Add(-longestTurn)
		if w.openBetween(given, actual)+w.openBetween(actual, given) > max(longestTurn, w.openBetween(f.made, finish)/10) {
			w.violate("True: at %s, status gave %s as the end of the roll, which ended at %s; a turn takes %s",
				f.made.Format(time.DateTime), f.at.Format(time.DateTime), finish.Format(time.DateTime), longestTurn)
		}
	}
}

// openBetween leaves out the time in which no window is open. Otherwise one turn more or less could count as a week.
func (w *world) openBetween(from, to time.Time) (open time.Duration) {
	schedule := w.settings.policy.Schedule(nil)
	for from.Before(to) {
		span, _ := schedule.Next(from)
		if span.End.IsZero() || span.End.After(to) {
			span.End = to
		}
		open, from = open+max(0, min(span.End.Sub(span.Start), span.End.Sub(from))), span.End
	}
	return open
}
