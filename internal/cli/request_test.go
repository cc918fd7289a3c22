package cli_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/test/assert"
)

type pairs = map[string]string

var managed = pairs{protocol.KeyManaged: "true"}

func (i install) addNode(name string, labels, annotations pairs) {
	i.t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: annotations}}
	_, err := i.Client.CoreV1().Nodes().Create(i.t.Context(), node, metav1.CreateOptions{})
	assert.NoError(i.t, err)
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
	assert.NoError(t, err)
	for _, node := range nodes.Items {
		if node.Annotations[protocol.KeyRequest] == "" {
			t.Errorf("%s has no request", node.Name)
		}
	}
}

// addHost adds a managed node whose agent has reported that it runs OS/VERSION.
func (i install) addHost(name, release string) {
	i.t.Helper()
	running := protocol.ParseRelease(release)
	report := protocol.Report{BootID: "b1", OS: running.OS, Version: running.Version}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: managed, Annotations: pairs{protocol.KeyReport: report.Encode()}}}
	node.Status.NodeInfo.BootID = "b1"
	_, err := i.Client.CoreV1().Nodes().Create(i.t.Context(), node, metav1.CreateOptions{})
	assert.NoError(i.t, err)
}

func TestTheRecordOfARequestHasItsOptions(t *testing.T) {
	i := newInstall(t)
	i.addHost("a", "flatcar/1.0.0")
	i.rota("request", "a", "--urgent", "--skip-drain", "--min-version", "flatcar/2.0.0").prints("reboot requested")
	i.rota("request", "a", "--urgent=false").prints("request updated")
	i.rota("drain", "a", "--urgent", "--reason", "a fan").prints("to be drained")
	node, err := i.Client.CoreV1().Nodes().Get(t.Context(), "a", metav1.GetOptions{})
	assert.NoError(t, err)
	actions, err := protocol.DecodeActions(node.Annotations[protocol.KeyActions])
	assert.NoError(t, err)
	var options []string
	for _, action := range actions {
		options = append(options, action.Options)
	}
	assert.Equal(t, "options", options, []string{"urgent, skip-drain, min-version=flatcar/2.0.0", "", "urgent"})
}

func TestMinVersionGoesByEachDistributionsOrder(t *testing.T) {
	i := newInstall(t)
	for n, test := range []struct{ older, newer string }{
		{"ubuntu/6.8.0-90-generic", "ubuntu/6.8.0-101-generic"},
		{"ubuntu/5.15.0-105-generic", "ubuntu/5.15.0-130"},
		{"debian/6.1.0-9-amd64", "debian/6.1.0-28-amd64"},
		{"debian/6.12.90+deb13-amd64", "debian/6.12.90+deb13.1-amd64"},
		{"rhel/4.18.0-553.el8_10.x86_64", "rhel/4.18.0-553.157.1.el8_10.x86_64"},
	} {
		behind, patched := fmt.Sprint("behind", n), fmt.Sprint("patched", n)
		i.addHost(behind, test.older)
		i.addHost(patched, test.newer)
		i.rota("request", behind, patched, "--min-version", string(protocol.ParseRelease(test.newer).Version)).
			prints(behind+": reboot requested", patched+": already runs")
	}
}

func TestMinVersionBelongsToOneOS(t *testing.T) {
	i := newInstall(t)
	i.addHost("f", "flatcar/4593.2.5")
	i.addHost("u", "ubuntu/6.8.0-90-generic")
	i.addHost("d", "debian/6.12.90+deb13-amd64")
	for version, want := range map[string][]string{
		"4593.2.6":          {"f: reboot requested", "d (debian), u (ubuntu)"},
		"Flatcar/4593.2.6":  {"f: reboot requested", "d (debian), u (ubuntu)"},
		"6.8.0-101-generic": {"u: reboot requested", "d (debian), f (flatcar)"},
		"ubuntu/6.8.0-101":  {"u: reboot requested", "d (debian), f (flatcar)"},
	} {
		got := i.rota("request", "--all", "--dry-run", "--min-version", version).prints(want[0])
		if all := got.stdout + got.stderr; !strings.Contains(all, want[1]) || strings.Count(all, "reboot requested") != 1 || strings.Contains(all, "already runs") {
			t.Errorf("%s: want only %q, and the others named, got\n%s", version, want[0], all)
		}
	}
	i.rota("request", "--all", "--min-version", "6.8.0-101").fails("could be a version of debian or ubuntu", "debian/6.8.0-101")
	i.rota("request", "--all", "--min-version", "flatcat/4593.2.6").fails("none of these nodes runs flatcat")
	i.rota("request", "u", "--min-version", "flatcar/4593.2.6").fails("cannot be compared")
	i.rota("request", "u", "--min-version", "6.8.0-1021-aws").fails("cannot be compared", "flavour generic")
}
