package rollout_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rota/rota/internal/cluster"
	"github.com/rota/rota/internal/policy"
	"github.com/rota/rota/internal/protocol"
	"github.com/rota/rota/internal/rollout"
	"github.com/rota/rota/internal/rollout/action"
	"github.com/rota/rota/internal/rollout/view"
)

// large describes a cluster of 5,000 nodes with 30 pods each.
type large struct {
	need protocol.Need
	// notReady is how many of the first nodes are not Ready.
	notReady int
	// serving makes the pods ready, which has each decision ask whether their 10,000 Deployments can spare them.
	serving bool
}

func (l large) snapshot() view.Snapshot {
	const nodes, pods, replicas = 5000, 150_000, 15
	s := view.Snapshot{State: cluster.NewState(), Policy: policy.Default(), NextTurn: "t1"}
	s.Lease = new(cluster.Lease).Edit()
	report := protocol.Report{BootID: "boot", OS: "flatcar", Version: "1.0.0", Need: l.need}
	if l.need != "" {
		report.Staged = "2.0.0"
	}
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name:        fmt.Sprintf("node-%04d", i),
			UID:         types.UID(fmt.Sprintf("%036d", i)),
			Labels:      map[string]string{protocol.KeyManaged: "true", corev1.LabelTopologyZone: fmt.Sprint(i % 3)},
			Annotations: map[string]string{protocol.KeyReport: report.Encode()},
		}}
		if node.Status.NodeInfo.BootID = "boot"; i >= l.notReady {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		}
		s.Nodes.Put(cluster.NodeOf(node))
	}
	named := func(name string, owner cluster.Kind, of string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, UID: types.UID(name), OwnerReferences: []metav1.OwnerReference{{Kind: string(owner), Name: of, UID: types.UID(of), Controller: new(true)}}}
	}
	reduce := cluster.SharingPodOf()
	for i := range pods {
		app, set := fmt.Sprint("app-", i/replicas), fmt.Sprint("set-", i/replicas)
		if i%replicas == 0 {
			s.Deployments.Put(cluster.DeploymentOf(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: app, UID: types.UID(app)}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas))}}))
			s.ReplicaSets.Put(cluster.ReplicaSetOf(&appsv1.ReplicaSet{ObjectMeta: named(set, cluster.KindDeployment, app), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(replicas))}}))
		}
		pod := &corev1.Pod{ObjectMeta: named(fmt.Sprint(i), cluster.KindReplicaSet, set), Spec: corev1.PodSpec{NodeName: fmt.Sprintf("node-%04d", i%nodes)}}
		if l.serving {
			pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		}
		s.Pods.Put(reduce(pod))
	}
	return s
}

func BenchmarkDecide(b *testing.B) {
	for _, c := range []struct {
		name string
		large
	}{
		{"idle", large{serving: true}},
		{"all queued", large{need: protocol.NeedUpdate}},
		{"all queued, pods ready", large{need: protocol.NeedUpdate, serving: true}},
		{"a zone down", large{need: protocol.NeedUpdate, notReady: 1500}},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := c.snapshot()
			for b.Loop() {
				rollout.Decide(s, rollout.Memory{}, time.Now())
			}
		})
	}
}

// BenchmarkBatch makes the decisions that start 500 turns at once, with writes that take no time, and then forecasts the rest of the roll.
func BenchmarkBatch(b *testing.B) {
	const size = 500
	for b.Loop() {
		b.StopTimer()
		s := large{need: protocol.NeedUpdate, serving: true}.snapshot()
		s.Policy.MaxUnavailable.Value = size
		s.Lease.Roll.Versions = []protocol.VersionRecord{{Release: protocol.Release{OS: "flatcar", Version: "2.0.0"}, Proven: true}}
		b.StartTimer()
		var memory rollout.Memory
		for started, pass := 0, 0; started < size; pass++ {
			decide := rollout.DecideTurns
			if s.NextTurn = protocol.TurnID(fmt.Sprint("t", pass)); pass%4 == 0 {
				decide = rollout.Decide
			}
			decision := decide(s, memory, time.Now())
			memory = decision.Memory
			for _, act := range decision.Actions {
				switch write := act.(type) {
				case action.WriteLease:
					s.Lease = write.After
				case action.WriteNode:
					if s.Nodes.Put(write.After); write.Step == action.Prepare {
						started++
					}
				}
			}
		}
		if rollout.Plan(s, time.Now()).Finish.IsZero() {
			b.Fatal("the forecast has no end")
		}
	}
}
