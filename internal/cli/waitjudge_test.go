package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	state "github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
)

func TestWhenANodeIsDone(t *testing.T) {
	type edit func(*state.Node)
	type edits []edit
	var (
		request    edit = func(n *state.Node) { n.Annotations[protocol.KeyRequest] = "firmware" }
		minVersion edit = func(n *state.Node) { n.Annotations[protocol.KeyMinVersion] = "2.0.0" }
		need       edit = func(n *state.Node) { n.Report.Need = protocol.NeedUpdate }
		frozen     edit = func(n *state.Node) { n.Labels[protocol.KeyManaged] = string(protocol.ModeFrozen) }
		optedOut   edit = func(n *state.Node) { clear(n.Labels) }
		unreported edit = func(n *state.Node) { n.BootID = "second" }
		rebooted   edit = func(n *state.Node) { n.BootID, n.Report.BootID = "second", "second" }
		updated    edit = func(n *state.Node) { n.Report.Version = "2.0.0" }
		settling   edit = func(n *state.Node) { n.Turn = &protocol.Turn{Phase: protocol.Settling, BootID: "first"} }
		rolledBack edit = func(n *state.Node) {
			n.Turn = &protocol.Turn{Phase: protocol.Done, Need: protocol.NeedUpdate, From: "1.0.0", Target: "2.0.0", Booted: new(protocol.Version("1.0.0"))}
		}
	)
	node := func(changes edits) *state.Node {
		n := &state.Node{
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
		done, got := judgeNode(node(c.began), node(c.now))
		if done {
			got = "done"
		} else if got == "" {
			got = "pending"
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
		if got := (awaited{name: {}}).tallyStatus(status); len(got.snags) != want || len(got.pending) != want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestASnagCountsOnlyIfItLasts(t *testing.T) {
	var clock snagClock
	held := []snag{{"a", "held", 10 * time.Second}}
	for _, look := range []struct {
		second int64
		snags  []snag
		want   []string
	}{{0, held, nil}, {9, held, nil}, {10, nil, nil}, {11, held, nil}, {20, held, nil}, {21, held, []string{"held"}}} {
		if got := clock.lasting(look.snags, time.Unix(look.second, 0)); !slices.Equal(got, look.want) {
			t.Errorf("at %d s: got %v, want %v", look.second, got, look.want)
		}
	}
}

func TestARenewalProvesLifeWhateverItsClock(t *testing.T) {
	var p pulse
	renewed := func(ago time.Duration) leader {
		return p.judge(coordinationv1.LeaseSpec{
			HolderIdentity: new("pod_id"), LeaseDurationSeconds: new(int32(600)), RenewTime: new(metav1.NewMicroTime(time.Now().Add(-ago))),
		})
	}
	if first, second := renewed(2*time.Hour), renewed(time.Hour); first.absence == "" || second != (leader{pod: "pod"}) {
		t.Errorf("got %+v, then %+v", first, second)
	}
}
