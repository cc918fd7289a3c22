package cli_test

import (
	"fmt"
	"testing"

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

// The roll starts at the first write, and no coordinator runs here to act on it.
func TestRequestWritesAFleetInThePolicysOrder(t *testing.T) {
	i := newInstall(t)
	for n := range 70 {
		i.addNode(fmt.Sprintf("n%02d", n), managed, nil)
	}
	i.addNode("z", pairs{protocol.KeyManaged: "true", "node-role.kubernetes.io/control-plane": ""}, nil)

	i.rota("request", "--all").prints("z: reboot requested; it waits for its agent, which has not reported yet\nn00: ").warns("no coordinator has run")
	nodes, err := i.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	for _, node := range nodes.Items {
		if node.Annotations[protocol.KeyRequest] == "" {
			t.Errorf("%s has no request", node.Name)
		}
	}
}
