package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func TestWhenANodeIsDone(t *testing.T) {
	type edit func(*cluster.Node)
	type edits []edit
	var (
		request    edit = func(n *cluster.Node) { n.Annotations[protocol.KeyRequest] = "firmware" }
		minVersion edit = func(n *cluster.Node) { n.Annotations[protocol.KeyMinVersion] = "2.0.0" }
		need       edit = func(n *cluster.Node) { n.Report.Need = protocol.NeedUpdate }
		frozen     edit = func(n *cluster.Node) { n.Labels[protocol.KeyManaged] = string(protocol.ModeFrozen) }
		optedOut   edit = func(n *cluster.Node) { clear(n.Labels) }
		unreported edit = func(n *cluster.Node) { n.BootID = "second" }
		rebooted   edit = func(n *cluster.Node) { n.BootID, n.Report.BootID = "second", "second" }
		updated    edit = func(n *cluster.Node) { n.Report.Version = "2.0.0" }
		settling   edit = func(n *cluster.Node) { n.Turn = &protocol.Turn{Phase: protocol.Settling, BootID: "first"} }
		rolledBack edit = func(n *cluster.Node) {
			n.Turn = &protocol.Turn{Phase: protocol.Done, Need: protocol.NeedUpdate, From: "1.0.0", Target: "2.0.0", Booted: new(protocol.Version("1.0.0"))}
		}
	)
	node := func(changes edits) *cluster.Node {
		n := &cluster.Node{
			BootID: "first", Report: &protocol.Report{BootID: "first", Version: "1.0.0"},
			Labels: map[string]string{protocol.KeyManaged: "true"}, Annotations: map[string]string{},
		}
		for _, change := range changes {
			change(n)
		}
		return n
	}
	for name, c := range map[string]struct {
		began, now edits
		want       string
	}{
		"nothing wanted":            {nil, nil, "done"},
		"requested":                 {nil, edits{request}, "pending"},
		"in need":                   {nil, edits{need}, "pending"},
		"in a turn":                 {nil, edits{rebooted, settling}, "pending"},
		"boot not yet reported":     {nil, edits{unreported}, "pending"},
		"frozen in need":            {nil, edits{frozen, need}, "frozen"},
		"opted out in need":         {nil, edits{optedOut, need}, "opted out"},
		"rolled back":               {nil, edits{rolledBack}, "rolled back"},
		"updated since a rollback":  {nil, edits{rolledBack, updated}, "done"},
		"request served":            {edits{request}, edits{rebooted}, "done"},
		"request withdrawn":         {edits{request}, nil, "withdrawn"},
		"began after the reboot":    {edits{request, rebooted, settling}, edits{rebooted}, "done"},
		"rebooted, but not patched": {edits{request, minVersion}, edits{rebooted}, "runs 1.0.0"},
		"patched without a turn":    {edits{request, minVersion, updated}, edits{updated}, "done"},
	} {
		done, problem := checkNode(node(c.began), node(c.now))
		got := "pending"
		if done {
			got = "done"
		} else if problem != nil {
			got = problem.Error()
		}
		if !strings.Contains(got, c.want) || (c.want == "done") != done {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAHaltElsewhereCountsOnlyForNodesThatWait(t *testing.T) {
	status := protocol.Status{State: protocol.StateHalted, Nodes: []protocol.NodeStatus{
		{Name: "lost", NeedsPerson: true}, {Name: "queued", WantsTurn: true}, {Name: "patched"},
	}}
	for name, want := range map[string]int{"lost": 1, "queued": 1, "patched": 0} {
		if got := (awaitedNodes{name: {}}).checkStatus(status, rebootsDone); len(got.blockers) != want || len(got.pending) != want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestABlockerCountsOnlyIfItLasts(t *testing.T) {
	var timer blockerTimer
	held := []blocker{{blockerID{nodeNeedsPerson, "a"}, "held"}}
	for _, poll := range []struct {
		second   int64
		blockers []blocker
		want     []string
	}{{0, held, nil}, {9, held, nil}, {10, nil, nil}, {11, held, nil}, {20, held, nil}, {21, held, []string{"held"}}} {
		if got := timer.expired(poll.blockers, time.Unix(poll.second, 0)); !slices.Equal(got, poll.want) {
			t.Errorf("at %d s: got %v, want %v", poll.second, got, poll.want)
		}
	}
}

func TestARepairEndsAWaitOnlyIfItIsInTheWay(t *testing.T) {
	repair := protocol.NodeStatus{Name: "repaired", Phase: protocol.Draining, Reason: protocol.InMaintenance, NeedsPerson: true}
	awaited := func(phase protocol.Phase, reason protocol.Reason) protocol.NodeStatus {
		return protocol.NodeStatus{Name: "awaited", Phase: phase, Reason: reason, WantsTurn: true}
	}
	running := protocol.NodeStatus{Name: "other", Phase: protocol.Settling, Reason: protocol.InProgress}
	stuck := protocol.NodeStatus{Name: "other", Phase: protocol.Rebooting, Reason: protocol.NodeLost, NeedsPerson: true}
	for name, c := range map[string]struct {
		beside  []protocol.NodeStatus
		blocked bool
	}{
		"queued behind it":           {[]protocol.NodeStatus{awaited(protocol.Idle, protocol.Queued)}, true},
		"in a turn beside it":        {[]protocol.NodeStatus{awaited(protocol.Draining, protocol.InProgress)}, false},
		"queued behind another turn": {[]protocol.NodeStatus{awaited(protocol.Idle, protocol.Queued), running}, false},
		"waiting for a window":       {[]protocol.NodeStatus{awaited(protocol.Idle, protocol.OutsideWindow)}, false},
		"another turn is stuck":      {[]protocol.NodeStatus{awaited(protocol.Idle, protocol.OutsideWindow), stuck}, true},
	} {
		status := protocol.Status{State: protocol.StateHalted, Nodes: append(c.beside, repair)}
		if state := (awaitedNodes{"awaited": {}}).checkStatus(status, rebootsDone); (len(state.blockers) > 0) != c.blocked {
			t.Errorf("%s: the blockers are %v", name, state.blockers)
		}
	}
}
