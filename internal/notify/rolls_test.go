package notify

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

func targetsNamed(names ...string) (targets []policy.Target) {
	for _, name := range names {
		targets = append(targets, policy.Target{Name: name})
	}
	return targets
}

// fleet has three nodes on version 1, and rolls them one at a time.
type fleet struct {
	status protocol.Status
	memory Memory
	now    time.Time
}

func newFleet() *fleet {
	f := &fleet{now: time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC), status: protocol.Status{ClusterName: "prod", Summary: "Summary"}}
	for _, name := range []string{"a", "b", "c"} {
		f.status.Nodes = append(f.status.Nodes, protocol.NodeStatus{Name: name, OS: "flatcar", Version: "1", Reason: protocol.UpToDate})
	}
	return f
}

// due passes the memory through its stored form, as a change of leader would.
func (f *fleet) due(t *testing.T) (texts []string) {
	notifications, next, _ := Due(f.memory, f.status, "", f.now)
	stored, err := protocol.DecodeNotified(next.Encode())
	assert.NoError(t, err)
	f.memory = Memory{Notified: stored}
	for _, n := range notifications {
		texts = append(texts, fmt.Sprintf("%s %s %v %s", n.Cluster, n.Kind, n.Nodes, n.Text))
	}
	return texts
}

func (f *fleet) roll(t *testing.T, node int, update protocol.RollUpdate) []string {
	f.now = f.now.Add(time.Hour)
	f.status.Roll = &protocol.Progress{Started: f.now, Remaining: 1, Updates: []protocol.RollUpdate{update}}
	texts := f.due(t)
	if update.Rebooted = 1; update.Version != "" {
		f.status.Nodes[node].Version = update.Version
	}
	f.status.Roll, f.status.LastRoll = nil, &protocol.Progress{Started: f.now, Finished: 1, Updates: []protocol.RollUpdate{update}}
	return append(texts, f.due(t)...)
}

func TestStragglersDoNotEachAnnounceARoll(t *testing.T) {
	f, version := newFleet(), protocol.RollUpdate{Release: protocol.Release{OS: "flatcar", Version: "2"}}
	assert.Equal(t, "the first", f.roll(t, 0, version), []string{
		"prod RollStarted [] Rota (prod): A roll has started. Nodes to reboot: 1. Summary",
		"prod RollFinished [b c] Rota (prod): The roll has ended, with 1 node rebooted (1 into flatcar/2). It has left b (still on 1), c (still on 1). Summary",
	})
	assert.Equal(t, "a straggler", f.roll(t, 1, version), nil)
	assert.Equal(t, "the last", f.roll(t, 2, version), []string{"prod RollFinished [] Rota (prod): The roll has ended, with 1 node rebooted (1 into flatcar/2). Summary"})

	request, library := protocol.RollUpdate{Release: protocol.Release{OS: "flatcar"}, Requested: true}, protocol.RollUpdate{Release: protocol.Release{OS: "flatcar"}}
	assert.Equal(t, "each request", len(append(f.roll(t, 0, request), f.roll(t, 1, request)...)), 4)
	assert.Equal(t, "an update with no version", len(append(f.roll(t, 0, library), f.roll(t, 1, library)...)), 2)
	f.now = f.now.Add(24 * time.Hour)
	assert.Equal(t, "the same a day later", len(f.roll(t, 2, library)), 2)
}

func TestLateNodesAreAnnouncedOnceForEachDay(t *testing.T) {
	f := newFleet()
	late := func(node, hours int) string {
		f.status.Nodes[node].Late, f.status.Nodes[node].Deadline = true, f.now.Add(time.Duration(hours)*time.Hour)
		return strings.Join(f.due(t), "\n")
	}
	if text := late(0, 1); !strings.Contains(text, "Late [a]") || !strings.Contains(text, "2027-01-09 13:00:00 UTC") {
		t.Errorf("got %q", text)
	}
	assert.Equal(t, "another on that day", late(1, 2), "")
	assert.Equal(t, "one on the next", strings.Contains(late(2, 24), "Late [c]"), true)
}

func TestATargetGetsOnlyItsKinds(t *testing.T) {
	chosen := &target{address: "pagerduty:///key", kinds: []protocol.NotificationKind{protocol.NotifyRollFinished}}
	for _, kind := range protocol.NotificationKinds() {
		assert.Equal(t, string(kind), chosen.wants(kind), kind == protocol.NotifyRollFinished || kind == protocol.NotifyTest)
	}
}
