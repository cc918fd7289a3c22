package cli_test

import (
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rota/rota/internal/protocol"
)

func TestStatusAsATableAndAsJSON(t *testing.T) {
	want := protocol.Status{Summary: "1 of 2 nodes is up to date.", Nodes: []protocol.NodeStatus{
		{Name: "a", Phase: protocol.Idle, Reason: protocol.UpToDate, Message: "No reboot is needed.", Version: "2.0.0"},
		{
			Name: "worker-b", Phase: protocol.Draining, Reason: protocol.DisruptionBudget, Message: "100% of <web> must stay.",
			Version: "1.0.0", Staged: "2.0.0", Since: time.Now().Add(-20 * time.Hour).Truncate(time.Second),
		},
	}}
	i := newInstall(t)
	i.lead("coordinator", time.Now())
	i.publish(want.Encode())

	i.rota("status").prints(`1 of 2 nodes is up to date.

NODE       VERSION   STAGED   PHASE      FOR   REASON             MESSAGE
a          2.0.0     -        Idle       -     UpToDate           No reboot is needed.
worker-b   1.0.0     2.0.0    Draining   20h   DisruptionBudget   100% of <web> must stay.
`).doesNotWarn()

	result := i.rota("status", "-o", "json").prints(
		`"paused": false`, `"nodes": [`, `"name": "a"`, `"phase": "Idle"`, `"reason": "UpToDate"`, `"message": "No`, `"version": "2.0.0"`)
	var got protocol.Status
	must(t, json.Unmarshal([]byte(result.stdout), &got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestStatusWithNoNodes(t *testing.T) {
	i := newInstall(t)
	i.publish(protocol.Status{}.Encode())
	i.rota("status").prints("kubectl label --overwrite node NAME rota/managed=true")
	i.rota("status", "-o", "json").prints(`"nodes": []`)
}

func TestStatusKeepsControlCharactersFromTheTerminal(t *testing.T) {
	i := newInstall(t)
	i.publish(protocol.Status{Summary: hostile, Nodes: []protocol.NodeStatus{
		{Name: hostile, Phase: hostile, Reason: hostile, Message: hostile, Version: hostile, Staged: hostile, Turn: hostile},
	}}.Encode())
	i.rota("status").prints("a ]0;x b 2J c")
	i.rota("status", "-o", "json").prints("a ]0;x b 2J c")
}

func TestStatusSaysWhyThereIsNone(t *testing.T) {
	i := newInstall(t)
	i.rota("status").fails("no status yet: no coordinator has run in namespace " + i.Namespace)
	i.rota("status", "--as", "has-no-role").fails(`"has-no-role" cannot get resource "configmaps"`)
	i.lead("coordinator", time.Now())
	i.rota("status").fails("no status yet: the coordinator is running")
	i.publish([]byte("edited by hand"))
	i.rota("status").fails("cannot read ConfigMap "+i.Namespace+"/rota-status", "delete it")
}

func TestStatusWarnsWhenNoCoordinatorKeepsItFresh(t *testing.T) {
	for want, holder := range map[string]string{"no coordinator has been heard from for 20h": "crashed", "no coordinator is running": ""} {
		t.Run(want, func(t *testing.T) {
			i := newInstall(t)
			i.publish(protocol.Status{Summary: "All is well."}.Encode())
			i.lead(holder, time.Now().Add(-20*time.Hour))
			i.rota("status").prints("All is well.").warns("may be out of date", want)
		})
	}
}

func TestTheContextsNamespaceIsNotRotas(t *testing.T) {
	i := newInstall(t)
	config, err := clientcmd.LoadFromFile(i.Kubeconfig)
	must(t, err)
	config.Contexts[config.CurrentContext].Namespace = "shop"
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*config, path))

	run(t, "status", "--kubeconfig", path).fails("in namespace rota-system")
}
