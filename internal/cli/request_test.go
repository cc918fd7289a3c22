package cli_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
)

type pairs = map[string]string

var managed = pairs{protocol.KeyManaged: "true"}

func (i install) addNode(name string, labels, annotations pairs) {
	i.t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: annotations}}
	_, err := i.Client.CoreV1().Nodes().Create(i.t.Context(), node, metav1.CreateOptions{})
	must(i.t, err)
}

func (i install) assertRequests(want pairs) {
	i.t.Helper()
	nodes, err := i.Client.CoreV1().Nodes().List(i.t.Context(), metav1.ListOptions{})
	must(i.t, err)
	got := pairs{}
	for _, node := range nodes.Items {
		if reason, ok := node.Annotations[protocol.KeyRequest]; ok {
			got[node.Name] = reason
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		i.t.Errorf("requests (-want +got):\n%s", diff)
	}
}

func TestRequestIsSafeToRepeat(t *testing.T) {
	i := newInstall(t)
	i.lead("coordinator", time.Now())
	for _, name := range []string{"a", "b", "c", "d"} {
		i.addNode(name, managed, pairs{protocol.KeyReport: "{}"})
	}
	const reason = `50% "faster", $(they say)`

	i.rota("request", "a", "node/b", "a", "--reason", reason).
		prints("a: reboot requested\nb: reboot requested\nEach node is drained", "kubectl rota status").doesNotWarn()
	i.rota("request", "a", "c").prints("a: already requested (" + reason + "), so nothing changed\nc: reboot requested\n")
	i.assertRequests(pairs{"a": reason, "b": reason, "c": "requested with kubectl rota"})
}

func TestRequestReplacesAValueThatMeansNotSet(t *testing.T) {
	i := newInstall(t)
	i.addNode("a", managed, pairs{protocol.KeyRequest: "false"})
	i.rota("request", "a", "--reason", "firmware").prints("a: reboot requested")
	i.assertRequests(pairs{"a": "firmware"})
}

func TestRequestChangesNoNodeIfOneIsWrong(t *testing.T) {
	i := newInstall(t)
	i.addNode("a", managed, nil)
	i.addNode("unlabelled", nil, nil)
	i.addNode("mislabelled", pairs{protocol.KeyManaged: "ture"}, nil)

	i.rota("request", "a", "missing", "unlabelled", "mislabelled", "a,b", "").fails(
		"error: there is no node missing",
		"error: node unlabelled is not managed by Rota; to opt it in: kubectl label --overwrite node unlabelled rota/managed=true\n",
		"error: node mislabelled is not managed",
		`error: "a,b" is not a node name`,
		`error: "" is not a node name`,
		"no node was changed",
	)
	i.rota("request", "a", "--as", "has-no-role").fails(`"has-no-role" cannot get resource "nodes"`)
	i.assertRequests(pairs{})
}

func TestRequestSaysWhatItWillWaitFor(t *testing.T) {
	i := newInstall(t)
	i.publish(protocol.Status{Paused: true}.Encode())
	i.addNode("a", managed, pairs{protocol.KeyHold: hostile})

	i.rota("request", "a").
		prints("it is held (a ]0;x b 2J c)", "its agent, which has not reported", "Rota is paused").
		warns("no coordinator has run")
	i.assertRequests(pairs{"a": "requested with kubectl rota"})
}
