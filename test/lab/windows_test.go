//go:build soak

package lab_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/internal/cli/render"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/test/assert"
	"github.com/rota/rota/test/lab"
)

// This takes five or six minutes, because a window has whole minutes. `make windows` runs it.
func TestRollEndsInTheWindowThatWasForecast(t *testing.T) {
	// Two turns start in a window of one minute, and never a third. That leaves a slow machine the most room.
	const settleTime = 31 * time.Second
	s := start(t, 5)
	s.Run("request", s.Nodes[0].Name, "--wait") // The forecast goes by the time of this turn.

	var windows []rollout.PlannedWindow
	var typed []string
	first := time.Now().UTC().Add(15*time.Second + time.Minute).Truncate(time.Minute)
	for i := range 4 { // The last is there so that a roll which overruns does end.
		opens := first.Add(time.Duration(i) * 2 * time.Minute)
		window := rollout.PlannedWindow{Start: opens, End: opens.Add(time.Minute)}
		windows, typed = append(windows, window), append(typed, window.Start.Format("15:04")+"-"+window.End.Format("15:04"))
	}
	s.Must(s.SetPolicy(t.Context(), fmt.Sprintf("{settleTime: %s, minUptime: 0s, drain: {postDelay: 0s}, windows: [%s]}", settleTime, strings.Join(typed, ", "))))
	s.Stage(s.Nodes...)
	for _, node := range s.Nodes {
		s.AwaitReason(node, protocol.OutsideWindow)
	}
	var plan render.PlanDocument
	s.Must(json.Unmarshal([]byte(s.Run("plan", "-o", "json")), &plan))

	windowOf := func(at time.Time) int {
		for i, window := range windows {
			if !at.Before(window.Start) && at.Before(window.End) {
				return i + 1
			}
		}
		return 0
	}
	var forecast []int
	for _, turn := range plan.Turns {
		forecast = append(forecast, windowOf(turn.Start))
	}
	assert.Equal(t, "the forecast window of each turn", forecast, []int{1, 1, 2, 2, 3})
	assert.Equal(t, "the forecast window of the end", windowOf(plan.Finish), 3)

	ctx, cancel := context.WithDeadline(s.Context(), windows[3].End)
	defer cancel()
	_, err := s.Rota(ctx, "wait")
	s.Must(err)
	turns := awaitHistory(s, 1+len(s.Nodes), 1).Turns[1:]
	var started []int
	for _, turn := range turns {
		started = append(started, windowOf(turn.StartedAt))
	}
	end := turns[len(turns)-1].EndedAt
	t.Logf("the roll ended at %s, and the forecast was %s", end.Format(time.TimeOnly), plan.Finish.Format(time.TimeOnly))
	assert.Equal(t, "the window of each turn", started, forecast)
	assert.Equal(t, "the window of the end", windowOf(end), windowOf(plan.Finish))
	s.ExpectRebooted(append([]*lab.Node{s.Nodes[0]}, s.Nodes...)...)
}
