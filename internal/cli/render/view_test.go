package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/datadriven"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
)

var viewTime = time.Date(2027, 3, 6, 23, 0, 0, 0, time.UTC)

func rollingFleet(size int, nameFormat string) protocol.Status {
	status := protocol.Status{
		State: protocol.StateRolling, Summary: "A node is Draining; others are waiting.",
		Roll:     &protocol.Progress{Started: viewTime.Add(-time.Hour), Finished: size / 3, Remaining: size - size/3 - 1, TurnSeconds: 300},
		Forecast: &protocol.Forecast{Finish: viewTime.Add(time.Duration(size-size/3-1) * 5 * time.Minute)},
	}
	for i := range size {
		node := protocol.NodeStatus{
			Name: fmt.Sprintf(nameFormat, i+1), Phase: protocol.Idle, OS: "flatcar", Version: "4459.2.0", Staged: "4593.2.5",
			WantsTurn: true, NeedSince: viewTime.Add(-5 * time.Hour), Reason: protocol.Queued, Message: "Waiting for another turn to end.",
		}
		switch {
		case i < size/3:
			node = protocol.NodeStatus{Name: node.Name, Phase: protocol.Idle, OS: "flatcar", Version: "4593.2.5", Reason: protocol.UpToDate, Message: "No reboot is needed."}
		case i == size/3:
			node.Phase, node.Since, node.Turn = protocol.Draining, viewTime.Add(-40*time.Second), "k3x9"
			node.Reason, node.Message = protocol.InProgress, "Evicting 2 pods."
		case i == size-1:
			node.Reason, node.NeedsPerson = protocol.Held, true
			node.Message = "The node is held (a disk is to be swapped on Tuesday); run `kubectl rota unhold " + node.Name + "` to let it go."
			node.OtherReasons = []protocol.Condition{{Reason: protocol.BarePod, Message: "Pod shop/debug has no owner; delete it."}}
			node.Warnings, node.Unplanned = []string{"kured runs here too."}, viewTime.Add(-72*time.Hour)
		}
		status.Nodes = append(status.Nodes, node)
	}
	return status
}

func backedOutTurn() protocol.Turn {
	began := viewTime.Add(-time.Hour)
	return protocol.Turn{
		ID: "b7q2", Phase: protocol.Done, Outcome: protocol.OutcomeBackedOut, From: "4459.2.0", Target: "4593.2.5", Request: new("firmware"),
		Cause: &protocol.Condition{Reason: protocol.DisruptionBudget, Message: "Budget shop/web allows no eviction."},
		Times: map[protocol.Phase]time.Time{
			protocol.Preparing: began, protocol.Draining: began,
			protocol.BackingOut: began.Add(15 * time.Minute), protocol.Done: began.Add(15 * time.Minute),
		},
	}
}

func samplePlan(size int) PlanDocument {
	paused := protocol.Condition{Reason: protocol.Paused, Message: "Rota is paused; run `kubectl rota resume`."}
	document := PlanDocument{zone: time.UTC}
	for i := range size {
		turn := plannedTurn{i + 1, rollout.PlannedTurn{
			Node: fmt.Sprintf("node-%d", i+1), Role: protocol.Worker, Zone: "eu-1a", From: "4459.2.0", To: "4593.2.5", Phase: protocol.Idle,
			Goes: true, Alone: i == 0, NotBefore: viewTime, Conditions: []protocol.Condition{paused},
		}}
		if i == 0 {
			turn.Pods = []rollout.PlannedPod{{Namespace: "shop", Name: "a"}, {Namespace: "shop", Name: "b"}, {Namespace: "shop", Name: "c"}, {Namespace: "shop", Name: "db-0", Budget: "db"}}
		}
		if i == size-1 {
			turn.Goes, turn.Order = false, 0
			turn.Conditions = append(turn.Conditions, protocol.Condition{Reason: protocol.BarePod, Message: "Pod shop/debug has no owner; delete it."})
		}
		document.Turns = append(document.Turns, turn)
	}
	return document
}

// sampleForecast has turns of 25 minutes, of which three start in each nightly window of an hour.
func sampleForecast(size int) PlanDocument {
	plan := rollout.Planned{Assumptions: []string{"Every turn ends well."}}
	for i := range size {
		opens := viewTime.AddDate(0, 0, i/3)
		start := opens.Add(time.Duration(i%3) * 25 * time.Minute)
		plan.Finish = start.Add(25 * time.Minute)
		plan.Turns = append(plan.Turns, rollout.PlannedTurn{
			Node: fmt.Sprintf("node-%d", i+1), Role: protocol.Worker, From: "4459.2.0", To: "4593.2.5", Phase: protocol.Idle,
			Goes: true, Start: start, End: plan.Finish, Window: &rollout.PlannedWindow{Start: opens, End: opens.Add(time.Hour)},
		})
	}
	return NewPlanDocument(plan, func(string) bool { return true }, nil, time.FixedZone("CET", 60*60))
}

// To accept a change in a view: go test ./internal/cli/render -rewrite
func TestViews(t *testing.T) {
	datadriven.RunTest(t, "testdata/views", func(t *testing.T, d *datadriven.TestData) string {
		s, size, names, output := Screen{}, 6, "node-%d", ""
		d.MaybeScanArgs(t, "width", &s.width)
		d.MaybeScanArgs(t, "height", &s.height)
		d.MaybeScanArgs(t, "nodes", &size)
		d.MaybeScanArgs(t, "output", &output)
		if d.HasArg("long-names") {
			names = "ip-10-120-33-%d.ap-southeast-2.compute.internal"
		}
		document, options := NewStatusDocument(rollingFleet(size, names)), Options{Wide: Format(output) == Wide, All: d.HasArg("all")}
		if d.HasArg("stale") {
			document = document.AsStale(errors.New("no coordinator is running"))
		}

		var out strings.Builder
		switch d.Cmd {
		case "node":
			document.Nodes = document.Nodes[size-1:]
			document.Nodes[0].LastTurn = NewTurnDocument(backedOutTurn())
			out.WriteString(strings.ReplaceAll(NodeDetails(s, document, viewTime).frame(), clearLine, ""))
		case "status":
			out.WriteString(strings.ReplaceAll(Status(s, document, options, viewTime).frame(), clearLine, ""))
		case "plan":
			_ = Plan(s, samplePlan(size), options).Print(&out)
		case "forecast":
			_ = Plan(s, sampleForecast(size), options).Print(&out)
		case "changes":
			log, nodes := NewChangeLog(&out, options), document.NodeStatuses()
			log.Nodes(viewTime, nodes)
			nodes[size/3].Phase, nodes[size/3+1].Message = protocol.Rebooting, "Waiting for someone else."
			log.Nodes(viewTime.Add(time.Minute), nodes[1:])
		}
		for line := range strings.Lines(out.String()) {
			if s.width > 0 && utf8.RuneCountInString(line) > s.width+1 {
				t.Errorf("%s: wider than %d: %s", d.Pos, s.width, line)
			}
		}
		return out.String()
	})
}

func TestAHintKeepsItsCommandOnOneLine(t *testing.T) {
	p := Page{Screen: Screen{width: 30}}
	p.hint(uncoloured, "To opt a node in:", "kubectl rota opt-in NODE")
	if want := []string{"To opt a node in:", "kubectl rota opt-in NODE"}; !slices.Equal(p.lines, want) {
		t.Errorf("got %q, want %q", p.lines, want)
	}
}

func TestPlainCleansAsTheProtocolDoes(t *testing.T) {
	for _, text := range []string{"", " ", "a b", " a", "a ", "a  b", "a\tb", "a\x7f", "~!", "a\u009bb", "a → b", strings.Repeat("a", maxLine), strings.Repeat("a", maxLine+1)} {
		if got, want := Plain(text), protocol.CleanTo(text, maxLine); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}
