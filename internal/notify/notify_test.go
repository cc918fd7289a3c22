package notify

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rota/rota/internal/protocol"
)

func TestEachEventIsNotifiedOnce(t *testing.T) {
	start := time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)
	roll := &protocol.Progress{Started: start, Remaining: 2}
	stuck := func(reason protocol.Reason, names ...string) (nodes []protocol.NodeStatus) {
		for _, name := range names {
			nodes = append(nodes, protocol.NodeStatus{Name: name, Phase: protocol.Idle, Reason: reason, NeedsPerson: true, WantsTurn: true})
		}
		return nodes
	}
	approval := func(after string) protocol.Status {
		return protocol.Status{Roll: roll, Checkpoint: &protocol.Checkpoint{After: after}, Nodes: stuck(protocol.AwaitingApproval, "c")}
	}
	unhealthy := protocol.Status{Roll: roll, Nodes: stuck(protocol.ClusterUnhealthy, "b", "c")}
	blocked := protocol.Status{Blocked: protocol.ParseBlocked("2.0.0"), Nodes: stuck(protocol.VersionBlocked, "c")}
	failing := func(count int) (status protocol.Status) {
		for n := range 5 {
			status.Nodes = append(status.Nodes, protocol.NodeStatus{Name: fmt.Sprint("n", n), Reason: protocol.Held})
			if n < count {
				status.Nodes[n].OtherReasons = []protocol.Condition{{Reason: protocol.UpdatesFailing}}
			}
		}
		return status
	}

	var memory Memory
	now := start
	for _, step := range []struct {
		name    string
		status  protocol.Status
		restart bool
		wait    bool // until the last step's wake
		want    []string
	}{
		{name: "idle"},
		{name: "start", status: protocol.Status{Roll: roll}, want: []string{"RollStarted  []"}},
		{name: "restart", status: protocol.Status{Roll: roll}, restart: true},
		{name: "a blind coordinator says nothing", status: protocol.Status{Blockers: []protocol.Condition{{Reason: protocol.APIUnavailable}}}},
		{name: "an unreadable Lease ends no roll", status: protocol.Status{Blockers: []protocol.Condition{{Reason: protocol.InvalidState}}}},
		{name: "a halt that may pass", status: unhealthy},
		{name: "has lasted", status: unhealthy, wait: true, want: []string{"Halted ClusterUnhealthy [b c]"}},
		{name: "and is not repeated", status: unhealthy, restart: true},
		{name: "checkpoint", status: approval("a"), want: []string{"ApprovalWanted AwaitingApproval [c]"}},
		{name: "the next", status: approval("b"), want: []string{"ApprovalWanted AwaitingApproval [c]"}},
		{name: "a node that is not back", status: protocol.Status{Roll: roll, Nodes: stuck(protocol.Overdue, "a")}, want: []string{"Halted Overdue [a]"}},
		{name: "and is then deleted", status: protocol.Status{Roll: roll, Nodes: stuck(protocol.NodeLost, "a", "c")}, want: []string{"Halted NodeLost [a c]"}},
		{name: "rollback", status: blocked, want: []string{"RollFinished  [c]", "Halted VersionBlocked []"}},
		{name: "still blocked", status: blocked, restart: true},
		{name: "updates fail on one node", status: failing(1)},
		{name: "and go on failing", status: failing(1), wait: true, want: []string{"NotUpdating UpdatesFailing [n0]"}},
		{name: "and on another", status: failing(2), restart: true},
		{name: "and then on the whole fleet", status: failing(5)},
		{name: "which lasts", status: failing(5), wait: true, want: []string{"NotUpdating UpdatesFailing [n0 n1 n2 n3 n4]"}},
	} {
		if step.restart {
			stored, err := protocol.DecodeNotified(memory.Encode())
			if err != nil {
				t.Fatal(err)
			}
			memory = Memory{Notified: stored}
		}
		if step.wait {
			_, _, now = Due(memory, step.status, "", now)
		}
		var notifications []Notification
		var got []string
		notifications, memory, _ = Due(memory, step.status, "", now)
		for _, notification := range notifications {
			got = append(got, fmt.Sprintf("%s %s %v", notification.Kind, notification.Reason, notification.Nodes))
		}
		if diff := cmp.Diff(step.want, got); diff != "" {
			t.Errorf("%s:\n%s", step.name, diff)
		}
	}
}

// A coordinator that may not watch something is blind too, and stays so until a person acts.
func TestABlindCoordinatorStillNamesAMissingPermission(t *testing.T) {
	now := time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)
	memory := Memory{Notified: protocol.Notified{Roll: now, Halts: []string{"blocked 2.0.0"}}}
	status := protocol.Status{
		Blockers: []protocol.Condition{{Reason: protocol.MissingPermission}, {Reason: protocol.APIUnavailable}},
		Nodes:    []protocol.NodeStatus{{Name: "a", Reason: protocol.Overdue, NeedsPerson: true, WantsTurn: true}},
	}
	var got []string
	for range 3 {
		var notifications []Notification
		notifications, memory, _ = Due(memory, status, "1", now)
		for _, notification := range notifications {
			got = append(got, fmt.Sprint(notification.Kind, " ", notification.Reason))
		}
		now = now.Add(announceDelay)
	}
	if diff := cmp.Diff([]string{"Test ", "Halted MissingPermission"}, got); diff != "" {
		t.Error(diff)
	}
	if want := []string{"MissingPermission", "blocked 2.0.0"}; memory.Roll.IsZero() || !cmp.Equal(memory.Halts, want) {
		t.Errorf("what was announced before is now %+v", memory.Notified)
	}
}

func TestNodesThatWaitForALostOneAreNotCalledLost(t *testing.T) {
	lost := protocol.Condition{Reason: protocol.NodeLost, Message: "Node c was deleted."}
	status := protocol.Status{Blockers: []protocol.Condition{lost}}
	for _, name := range []string{"a", "b", "c"} {
		status.Nodes = append(status.Nodes, protocol.NodeStatus{
			Name: name, Phase: protocol.Idle, Reason: lost.Reason, Message: lost.Message, NeedsPerson: true, WantsTurn: true,
		})
	}
	notifications, _, _ := Due(Memory{}, status, "", time.Now())
	if want := "Rota: Node c was deleted."; len(notifications) != 1 || notifications[0].Text != want {
		t.Errorf("got %+v, want only %q", notifications, want)
	}
}

func TestTextCannotMentionOrLink(t *testing.T) {
	hostile := "@everyone <!channel> <@U1> [x](https://a.b.example/p) www.example.com 10.0.0.1/x #general &lt;!here&gt;"
	status := protocol.Status{Blockers: []protocol.Condition{{Reason: protocol.NodeLost, Message: hostile + " on 4593.2.5."}}}
	notifications, _, _ := Due(Memory{}, status, "", time.Now())
	if live := regexp.MustCompile(`[@<>\[\]#&]|://|\.[a-z]|10\.0`).FindString(notifications[0].Text); live != "" {
		t.Errorf("%q is left in %q", live, notifications[0].Text)
	}
	if !strings.HasSuffix(notifications[0].Text, " on 4593.2.5.") {
		t.Errorf("a version was changed in %q", notifications[0].Text)
	}
}

func TestDelivery(t *testing.T) {
	shipped := retryDelays
	retryDelays = make([]time.Duration, len(shipped))
	t.Cleanup(func() { retryDelays = shipped })

	var deadTries, flakyTries atomic.Int32
	bodies := make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/dead/hunter2":
			deadTries.Add(1)
			http.Error(w, "hunter2", http.StatusBadGateway)
		case r.URL.Path == "/flaky" && flakyTries.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case !strings.Contains(string(body), "the test"):
			bodies <- r.URL.Path + " " + string(body)
		}
	}))
	defer server.Close()
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()

	changed := make(chan struct{}, 1000)
	dispatcher := Dispatcher{Changed: func() { changed <- struct{}{} }}
	names := []string{"flaky", "chat", "dead", "dead-chat", "untrusted", "absent", "odd", "no-url"}
	dispatcher.Configure(t.Context(), targetsNamed(names...), map[string][]byte{
		"flaky":     []byte(`"` + server.URL + "/flaky\"\n"),
		"chat":      []byte("generic+" + server.URL + "/chat"),
		"dead":      []byte(server.URL + "/dead/hunter2"),
		"dead-chat": []byte("slack://hunter2"),
		"untrusted": []byte(untrusted.URL + "/hunter2"),
		"odd":       []byte("pigeon://hunter2"),
		"no-url":    []byte("hunter2"),
	})
	dispatcher.Send(Notification{Kind: protocol.NotifyRollStarted, Text: "hello"})
	dispatcher.Send(Notification{Kind: protocol.NotifyTest, Text: "the test", test: "1"})

	got := map[string]string{}
	for len(got) < len(names) {
		<-changed
		for _, target := range dispatcher.Status() {
			if target.Tested == "1" {
				got[target.Name] = target.Problem
			}
		}
	}
	if diff := cmp.Diff(map[string]string{
		"flaky": "", "chat": "",
		"dead":      "it answers with status 502",
		"dead-chat": "shoutrrr cannot use its slack URL",
		"untrusted": "its certificate is not trusted",
		"absent":    "Secret rota-notify has no key of that name",
		"odd":       "its URL has an unknown scheme; use https://, or a service that shoutrrr supports",
		"no-url":    "its value in the Secret is not a URL",
	}, got); diff != "" {
		t.Error(diff)
	}
	if want := int32(len(retryDelays) + 2); deadTries.Load() != want {
		t.Errorf("the dead target was tried %d times, want %d", deadTries.Load(), want)
	}
	delivered := map[string]bool{<-bodies: true, <-bodies: true}
	if !delivered["/chat hello"] || !delivered[`/flaky {"kind":"RollStarted","time":"0001-01-01T00:00:00Z","text":"hello"}`] {
		t.Errorf("delivered %v", delivered)
	}
}

func TestABadTargetShowsBeforeAnyNotification(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dispatcher := Dispatcher{Changed: func() {}}
		dispatcher.Configure(t.Context(), targetsNamed("saved-on-windows", "no-token"), map[string][]byte{
			"saved-on-windows": []byte("\ufeffhttps://127.0.0.1:1/hook\r\n"),
			"no-token":         []byte("slack://hunter2"),
		})
		synctest.Wait()
		want := []protocol.TargetStatus{{Name: "saved-on-windows"}, {Name: "no-token", Problem: "shoutrrr cannot use its slack URL"}}
		if diff := cmp.Diff(want, dispatcher.Status()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAnOrdinaryHTTPSWebhookGetsJSON(t *testing.T) {
	var got atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got.Store(r.Method + " " + r.URL.String() + " " + r.Header.Get("Content-Type"))
	}))
	defer server.Close()
	webhooks.Transport = server.Client().Transport // which trusts its certificate
	t.Cleanup(func() { webhooks.Transport = nil })

	send, err := newSender(server.URL + "/hook?token=a")
	if err == nil {
		err = send(t.Context(), Notification{Kind: protocol.NotifyTest})
	}
	if want := "POST /hook?token=a application/json"; err != nil || got.Load() != want {
		t.Errorf("got %v, %v, want %s", got.Load(), err, want)
	}
}

func TestTheEndOfARollAndABlockGiveTheFacts(t *testing.T) {
	started := time.Date(2027, 1, 9, 12, 0, 0, 0, time.UTC)
	bad := protocol.Release{OS: "flatcar", Version: "2"}
	for want, status := range map[string]protocol.Status{
		"with 3 nodes rebooted":    {LastRoll: &protocol.Progress{Started: started, Finished: 3}},
		"no turn in it ended well": {LastRoll: &protocol.Progress{Started: started}},
		"[a] Rota: Version flatcar/2 is blocked, because node a rolled back": {
			Blocked: protocol.Versions{bad}, BlockedByRota: []protocol.VersionRecord{{Release: bad, Evidence: &protocol.Evidence{Node: "a", What: "rolled back"}}},
		},
	} {
		due, _, _ := Due(Memory{Notified: protocol.Notified{Roll: started}}, status, "", started)
		if last := due[len(due)-1]; !strings.Contains(fmt.Sprint(last.Nodes, " ", last.Text), want) {
			t.Errorf("got %v %q, want %q", last.Nodes, last.Text, want)
		}
	}
}
