package notify

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

// standIn is an HTTPS server that accepts everything, and that default clients trust until the
// test ends. It gives its host and port, and the URL and body of each request.
func standIn(t *testing.T) (string, chan string) {
	requests := make(chan string, 16)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- r.URL.String() + " " + string(body)
		w.WriteHeader(http.StatusAccepted)
	}))
	shipped := http.DefaultTransport
	http.DefaultTransport = server.Client().Transport
	t.Cleanup(func() {
		http.DefaultTransport = shipped
		server.Close()
	})
	return server.Listener.Addr().String(), requests
}

func sendTo(t *testing.T, address string, notification Notification) {
	t.Helper()
	send, err := newSender(address)
	assert.NoError(t, err)
	assert.NoError(t, validateAddress(address))
	assert.NoError(t, send(t.Context(), notification))
}

func TestATeamsWorkflowGetsAnAdaptiveCard(t *testing.T) {
	host, requests := standIn(t)
	const (
		trigger = "/workflows/0a1b/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sig=hunter2"
		card    = `{"type":"message","attachments":[{"contentType":"application/vnd.microsoft.card.adaptive",` +
			`"content":{"$schema":"http://adaptivecards.io/schemas/adaptive-card.json",` +
			`"type":"AdaptiveCard","version":"1.2","body":[{"type":"TextBlock","wrap":true,"text":"say \"hello\""}]}}]}`
	)
	for scheme, path := range map[string]string{"teams://": trigger, "teams+https://": "/powerautomate/automations/direct" + trigger} {
		sendTo(t, scheme+host+path, Notification{Kind: protocol.NotifyHalted, Text: `say "hello"`})
		if got, want := <-requests, path+" "+card; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPagerIsCalledOnlyWhenAPersonIsNeeded(t *testing.T) {
	for _, scheme := range []string{"pagerduty", "opsgenie"} {
		t.Run(scheme, func(t *testing.T) {
			host, requests := standIn(t)
			dispatcher := Dispatcher{Changed: func() {}}
			dispatcher.Configure(t.Context(), targetsNamed("pager"), map[string][]byte{"pager": []byte(scheme + "://" + host + "/" + strings.Repeat("a", 32))})
			paged := []protocol.NotificationKind{protocol.NotifyApprovalWanted, protocol.NotifyHalted, protocol.NotifyNotUpdating, protocol.NotifyTest}
			for _, kind := range append([]protocol.NotificationKind{protocol.NotifyRollStarted, protocol.NotifyRollFinished}, paged...) {
				dispatcher.Send(Notification{Kind: kind, Text: string(kind)})
			}
			for _, want := range paged {
				select {
				case got := <-requests:
					if !strings.Contains(got, string(want)) {
						t.Fatalf("got %s, want %s", got, want)
					}
				case <-time.After(sendTimeout):
					t.Fatalf("%s did not arrive, and the status is %+v", want, dispatcher.Status())
				}
			}
		})
	}
}

// receiveMail speaks just enough SMTP to take one message, and gives its subject.
func receiveMail(listener net.Listener) (subject string) {
	connection, err := listener.Accept()
	if err != nil {
		return ""
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(sendTimeout))
	client := textproto.NewConn(connection)
	_ = client.PrintfLine("220 ready")
	for {
		switch line, err := client.ReadLine(); {
		case err != nil || line == "QUIT":
			_ = client.PrintfLine("221 bye")
			return subject
		case line == "DATA":
			_ = client.PrintfLine("354 go on")
			if message, err := mail.ReadMessage(client.DotReader()); err == nil {
				subject = message.Header.Get("Subject")
				_, _ = io.Copy(io.Discard, message.Body)
			}
		}
		_ = client.PrintfLine("250 ok")
	}
}

func TestMailHasASubject(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	defer listener.Close()
	address := "smtp://" + listener.Addr().String() + "/?from=rota@example.com&to=ops@example.com"
	for option, want := range map[string]string{"": "Rota: Halted (Overdue)", "&subject=": "Rota: Halted (Overdue)", "&Subject=Mine": "Mine", "&title=Mine": "Mine"} {
		subject := make(chan string, 1)
		go func() { subject <- receiveMail(listener) }()
		sendTo(t, address+option, Notification{Kind: protocol.NotifyHalted, Reason: protocol.Overdue, Text: "hello"})
		if got := <-subject; got != want {
			t.Errorf("with %q the subject is %q, want %q", option, got, want)
		}
	}
}

func TestACommandCanBePastedAndStillCannotLink(t *testing.T) {
	for _, arguments := range []string{
		"rota release ip-10-0-0-1.ec2.internal", "rota unhold 10.0.0.1", "rota unblock 6.8.0-1~22.04.el9+x",
		"annotate node a.b.example rota/hold-", "label --overwrite node a.example rota/managed=true",
	} {
		text := escapeChatMarkup("Run `kubectl " + arguments + "` on www.example.com.")
		if hostName.MatchString(text) || strings.Contains(text, "~2") {
			t.Errorf("a link is left in %q", text)
		}
		pasted := strings.Split(text, "`")[1]
		got, err := exec.CommandContext(t.Context(), "sh", "-c", `kubectl() { printf %s "$*"; }; `+pasted).Output()
		if err != nil || string(got) != arguments {
			t.Errorf("a shell reads %q as %q (%v), want %q", pasted, got, err, arguments)
		}
	}
	if text := escapeChatMarkup("`kubectl @everyone <!here>` `kubectl https://a.example ~general`"); strings.ContainsAny(text, "@<") ||
		strings.Contains(text, "://") || strings.Contains(text, "~g") || hostName.MatchString(text) {
		t.Errorf("text that poses as a command is live in %q", text)
	}
}
