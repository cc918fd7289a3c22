package rollout_test

import (
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/pkg/drain"
)

func TestOnlyWhatATurnAwaitsHasHighPriority(t *testing.T) {
	s := cluster.NewState()
	s.Lease = &cluster.Lease{Slots: protocol.Slots{{Node: "holder"}}}
	s.Nodes.Put(&cluster.Node{Name: "holder", Turn: &protocol.Turn{Baseline: protocol.Baseline{Workloads: []protocol.Workload{{UID: "web"}}}}})
	s.Nodes.Put(&cluster.Node{Name: "other", ResourceVersion: "1", Ready: true})
	s.Pods.Put(&cluster.Pod{Pod: drain.Pod{Namespace: "shop", Name: "web-1"}, Node: "holder", Owner: &cluster.Owner{}})
	budgetIn := func(namespace string) *cluster.Budget {
		return cluster.BudgetOf(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		})
	}
	for name, c := range map[string]struct {
		changed cluster.Object
		want    rollout.Priority
	}{
		"the holder":                {&cluster.Node{Name: "holder"}, rollout.High},
		"a pod on the holder":       {&cluster.Pod{Node: "holder"}, rollout.High},
		"a displaced pod":           {&cluster.Pod{Node: "other", Owner: &cluster.Owner{UID: "web"}}, rollout.High},
		"its pod's budget":          {budgetIn("shop"), rollout.High},
		"its volume":                {&cluster.Attachment{Node: "holder"}, rollout.High},
		"the Lease":                 {&cluster.Lease{}, rollout.High},
		"another node's report":     {&cluster.Node{Name: "other", ResourceVersion: "2", Ready: true, Report: &protocol.Report{}}, rollout.Normal},
		"a new node":                {&cluster.Node{Name: "new"}, rollout.Normal},
		"another node's heartbeat":  {&cluster.Node{Name: "other", ResourceVersion: "2", Ready: true}, rollout.Low},
		"another workload's pod":    {&cluster.Pod{Node: "other", Owner: &cluster.Owner{UID: "db"}}, rollout.Low},
		"another workload's budget": {budgetIn("bank"), rollout.Low},
	} {
		if got := rollout.PriorityOf(s, c.changed); got != c.want {
			t.Errorf("%s: priority %d, want %d", name, got, c.want)
		}
	}
}
